use opbench::prelude::*;

#[derive(Debug)]
enum Kind {
    A,
    B,
}

#[op_bench(configs = { kind in [Kind::A, Kind::B] })]
fn first(kind: Kind) -> u8 {
    kind as u8
}

opbench::main!();
