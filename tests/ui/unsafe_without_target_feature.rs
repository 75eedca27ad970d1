use opbench::prelude::*;

#[op_bench]
unsafe fn first(#[dense(4)] x: &[f32]) -> f32 {
    x[0]
}

opbench::main!();
