use opbench::prelude::*;

#[op_bench(configs = { n in [4] }, types = [f32])]
mod copy {
    #[op_bench]
    fn first(n: usize, #[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        y[..n].copy_from_slice(x);
    }

    #[op_bench(types = [f64])]
    fn second<T: Element>(x: &[T]) -> T {
        x[0]
    }
}

opbench::main!();
