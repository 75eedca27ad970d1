use opbench::prelude::*;

#[op_bench(check = |x: Vec<f64>| x[0])]
fn first(#[dense(4)] x: &[f32]) -> f32 {
    x[0]
}

opbench::main!();
