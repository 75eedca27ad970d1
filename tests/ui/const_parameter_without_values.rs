use opbench::prelude::*;

#[op_bench]
fn lanes<const LANES: usize>() -> usize {
    LANES
}

opbench::main!();
