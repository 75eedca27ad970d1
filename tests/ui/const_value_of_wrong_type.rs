use opbench::prelude::*;

#[op_bench(tune = { LANES in [4, 0.5] })]
fn lanes<const LANES: usize>() -> usize {
    LANES
}

opbench::main!();
