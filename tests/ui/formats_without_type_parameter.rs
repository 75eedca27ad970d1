use opbench::prelude::*;

#[op_bench(formats = [Csr<f32>])]
fn rows(#[sparse(4, 4, nnz = 2)] a: &Csr<f32>) -> usize {
    a.rows()
}

opbench::main!();
