use opbench::prelude::*;

const ALL: [usize; 2] = [4, 8];

#[op_bench(tune = { LANES in ALL })]
fn lanes<const LANES: usize>() -> usize {
    LANES + ALL[0]
}

opbench::main!();
