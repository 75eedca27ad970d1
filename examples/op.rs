//! An op is a module. Its configs, its reference and each of its tensors are described once.

use opbench::kernels::ndarray::{Array2, linalg::general_mat_mul};
use opbench::prelude::*;

configs! {
    DECODE { (m, k, n) in [(1, 576, 1536), (1, 1536, 576)] }
    PREFILL { (m, k, n) in [(128, 576, 1536)] }
}

#[op_bench(check = exact, flops = 2 * m * k * n)]
#[op_bench(configs = DECODE, tags = ["short"])]
#[op_bench(configs = PREFILL, tags = ["long"])]
mod linear {
    use super::*;

    fn exact(x: ArrayView2<f64>, w: ArrayView2<f64>) -> Array2<f64> {
        x.dot(&w.t())
    }

    /// A function with no attribute is a helper.
    fn each_pair<W>(
        k: usize,
        x: &[f32],
        w: &[W],
        y: &mut [f32],
        dot: impl Fn(&[f32], &[W]) -> f32,
    ) {
        let pairs = x.chunks(k).flat_map(|x| w.chunks(k).map(move |w| (x, w)));
        y.iter_mut().zip(pairs).for_each(|(y, (x, w))| *y = dot(x, w));
    }

    #[op_bench(baseline)]
    fn plain(
        k: usize,
        #[dense(m, k)] x: &[f32],
        #[dense(n, k)] w: &[f32],
        #[out(m, n)] y: &mut [f32],
    ) {
        each_pair(k, x, w, y, |x, w| x.iter().zip(w).map(|(x, w)| x * w).sum());
    }

    /// A rival names the tensors, and takes them as any type.
    #[op_bench]
    fn library(x: ArrayView2<f32>, w: ArrayView2<f32>, mut y: ArrayViewMut2<f32>) {
        general_mat_mul(1.0, &x, &w.t(), 0.0, &mut y);
    }

    /// Three rivals in the same group.
    #[op_bench(tune = { LANES in [4, 8, 16] })]
    fn lanes<const LANES: usize>(k: usize, x: &[f32], w: &[f32], y: &mut [f32]) {
        each_pair(k, x, w, y, |x, w| {
            let mut sums = [0.0; LANES];
            for (x, w) in x.chunks_exact(LANES).zip(w.chunks_exact(LANES)) {
                (0..LANES).for_each(|lane| sums[lane] += x[lane] * w[lane]);
            }
            sums.iter().sum()
        });
    }

    /// The same weights, rounded. What that costs in accuracy is shown beside its time.
    #[op_bench]
    fn half_weights(k: usize, x: &[f32], w: &[bf16], y: &mut [f32]) {
        each_pair(k, x, w, y, |x, w| x.iter().zip(w).map(|(x, w)| x * w.to_f32()).sum());
    }
}

opbench::main!();
