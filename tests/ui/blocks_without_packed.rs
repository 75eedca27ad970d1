use opbench::prelude::*;

struct Block(f32);

#[op_bench]
fn first(#[dense(32)] w: &[Block]) -> f32 {
    w[0].0
}

opbench::main!();
