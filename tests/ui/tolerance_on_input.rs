use opbench::prelude::*;

#[op_bench]
fn first(#[dense(4, atol = 1)] x: &[f32]) -> f32 {
    x[0]
}

opbench::main!();
