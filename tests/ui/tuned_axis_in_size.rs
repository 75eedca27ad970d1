use opbench::prelude::*;

#[op_bench(tune = { block in [1, 2] })]
fn last(block: usize, #[dense(block)] x: &[f32]) -> f32 {
    x[block - 1]
}

opbench::main!();
