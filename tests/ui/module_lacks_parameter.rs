use opbench::prelude::*;

#[op_bench(configs = { m in [4] })]
mod copy {
    #[op_bench]
    fn first(n: usize, #[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        y[..n].copy_from_slice(x);
    }

    #[op_bench]
    fn second(n: usize, x: &[f32]) -> f32 {
        x[n - 1]
    }
}

opbench::main!();
