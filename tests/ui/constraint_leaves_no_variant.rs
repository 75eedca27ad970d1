use opbench::prelude::*;

#[op_bench(tune = { LANES in [4, 8], where LANES > 8 })]
fn lanes<const LANES: usize>() -> usize {
    LANES
}

opbench::main!();
