use opbench::prelude::*;

#[op_bench]
fn first(#[scratch(4)] room: &[f32]) -> f32 {
    room[0]
}

opbench::main!();
