use opbench::prelude::*;

#[op_bench(tune = { block in [4, 8], where block < size })]
fn blocks(block: usize) -> usize {
    block
}

opbench::main!();
