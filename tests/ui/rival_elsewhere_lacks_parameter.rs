use opbench::prelude::*;

#[op_bench(configs = { n in [4] })]
mod copy {
    #[op_bench]
    fn first(n: usize, #[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        y[..n].copy_from_slice(x);
    }

    #[op_bench]
    fn second(x: &[f32], y: &mut [f32]) {
        y.copy_from_slice(x);
    }
}

#[op_bench(op = copy)]
fn third(at: usize, x: &[f32]) -> f32 {
    x[at]
}

opbench::main!();
