//! The linear layers of a model that decodes, for `--workload`. `plain_loop.rs` makes the same calls with no harness.

mod kernels;

use opbench::prelude::*;

#[op_bench(configs = { tokens in [1], (k, n) in [(576, 1536), (1536, 576)] })]
#[op_bench(#[dense(tokens, k)] x, #[dense(n, k)] w, #[out(tokens, n)] y)]
mod linear {
    use crate::kernels::{self, Quantized};

    #[op_bench(baseline)]
    fn floats(x: &[f32], w: &[f32], y: &mut [f32]) {
        kernels::floats(x, w, y);
    }

    #[op_bench(norm_rtol = 0.01, bytes = w.len() + 4 * (x.len() + y.len()))]
    fn bytes(x: &[f32], w: &[f32], y: &mut [f32]) -> impl FnMut() {
        let w = Quantized::new(w);
        move || w.times(x, y)
    }
}

opbench::main!();
