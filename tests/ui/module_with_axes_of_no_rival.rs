use opbench::prelude::*;

#[op_bench(tune = { blok in [1, 2] })]
mod blocks {
    #[op_bench]
    fn first(block: usize) -> usize {
        block
    }
}

opbench::main!();
