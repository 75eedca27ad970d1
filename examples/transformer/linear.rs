//! `y = x · wᵀ`, with weights of 32, 16 and 8 bits.

use opbench::kernels::ndarray::Array2;
use opbench::prelude::*;
use rayon::prelude::*;

use crate::{STEPS, vectors::dots};

#[op_bench(configs = STEPS * { (k, n) in [(576, 1536), (1536, 576)] })]
#[op_bench(check = exact, flops = 2 * tokens * k * n)]
#[op_bench(#[dense(tokens, k)] x, #[dense(n, k)] w, #[out(tokens, n)] y)]
#[op_bench(tune = {
    ROWS in [1, 2, 4], LANES in [8, 16, 32], where n % ROWS == 0 && k % LANES == 0,
})]
mod linear {
    fn exact(x: ArrayView2<f64>, w: ArrayView2<f64>) -> Array2<f64> {
        x.dot(&w.t())
    }

    #[op_bench(baseline)]
    fn plain(k: usize, x: &[f32], w: &[f32], y: &mut [f32]) {
        let pairs = x.chunks(k).flat_map(|x| w.chunks(k).map(move |w| (x, w)));
        for (y, (x, w)) in y.iter_mut().zip(pairs) {
            *y = x.iter().zip(w).map(|(x, w)| x * w).sum();
        }
    }

    #[op_bench]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn tiled<const ROWS: usize, const LANES: usize>(k: usize, x: &[f32], w: &[f32], y: &mut [f32]) {
        tiles::<_, ROWS, LANES>(k, x, w, y, |w| w);
    }

    /// It gets the same weights, rounded.
    #[op_bench]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn brain<const ROWS: usize, const LANES: usize>(
        k: usize,
        x: &[f32],
        w: &[bf16],
        y: &mut [f32],
    ) {
        tiles::<_, ROWS, LANES>(k, x, w, y, |w| f32::from_bits(u32::from(w.to_bits()) << 16));
    }

    /// Each row of weights has one scale. Finding those is set-up, so only the closure is timed.
    #[op_bench(norm_rtol = 0.01, bytes = w.len() + 4 * (x.len() + y.len() + n))]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn bytes<const ROWS: usize, const LANES: usize>(
        k: usize,
        x: &[f32],
        w: &[f32],
        y: &mut [f32],
    ) -> impl FnMut() {
        let scale =
            |row: &[f32]| row.iter().fold(f32::MIN_POSITIVE, |top, w| w.abs().max(top)) / 127.0;
        let scales = Vec::from_iter(w.chunks(k).map(scale));
        let w = Vec::from_iter((0..w.len()).map(|at| (w[at] / scales[at / k]).round() as i8));
        move || {
            tiles::<_, ROWS, LANES>(k, x, &w, y, f32::from);
            for y in y.chunks_mut(scales.len()) {
                y.iter_mut().zip(&scales).for_each(|(y, scale)| *y *= scale);
            }
        }
    }

    /// Each task takes `ROWS` rows of weights, so that a load of `x` serves them all.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn tiles<W: Copy + Sync, const ROWS: usize, const LANES: usize>(
        k: usize,
        x: &[f32],
        w: &[W],
        y: &mut [f32],
        widen: impl Fn(W) -> f32 + Sync,
    ) {
        let n = w.len() / k;
        let tiles = y.as_chunks_mut::<ROWS>().0.par_iter_mut().with_min_len(64);
        tiles.enumerate().for_each(|(tile, y)| {
            let (token, row) = (tile * ROWS / n, tile * ROWS % n);
            *y = dots::<W, ROWS, LANES>(&x[token * k..][..k], &w[row * k..], &widen);
        });
    }
}
