use opbench::prelude::*;

#[op_bench(tune = { blok in [1, 2] })]
fn blocks(block: usize) -> usize {
    block
}

opbench::main!();
