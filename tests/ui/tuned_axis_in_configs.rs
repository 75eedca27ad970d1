use opbench::prelude::*;

#[op_bench(configs = { block in [1] }, tune = { block in [1, 2] })]
fn blocks(block: usize) -> usize {
    block
}

opbench::main!();
