//! `y = x · w + b`, with weights of 32, 16 and 8 bits. They are stored as `[n, k]` or as `[k, n]`.

use opbench::kernels::ndarray::{Array2, aview1};
use opbench::prelude::*;
use rayon::prelude::*;

pub(crate) use self::linear::{add_bias, exact};
use crate::STEPS;
use crate::prompt;
use crate::vectors::{add_rows, dots};

#[op_bench(configs = STEPS * {
    (k, n) in [(576, 1536), (1536, 576)], bias in [false], weight_layout in ["nk"],
})]
#[op_bench(check = exact, flops = 2 * tokens * k * n)]
#[op_bench(#[dense(tokens, k)] x, #[dense(stored_shape(weight_layout, k, n))] w)]
#[op_bench(#[dense(if bias { n } else { 0 })] b, #[out(tokens, n)] y)]
#[op_bench(tune = {
    ROWS in [1, 2, 4], LANES in [8, 16, 32], where n % ROWS == 0 && k % LANES == 0,
})]
mod linear {
    fn stored_shape(weight_layout: String, k: usize, n: usize) -> Vec<usize> {
        match weight_layout.as_str() {
            "nk" => vec![n, k],
            "kn" => vec![k, n],
            other => panic!("weight_layout is `{other}`, and must be `nk` or `kn`"),
        }
    }

    pub(crate) fn exact(
        x: ArrayView2<f64>,
        w: ArrayView2<f64>,
        b: &[f64],
        weight_layout: &str,
    ) -> Array2<f64> {
        let product = if weight_layout == "nk" { x.dot(&w.t()) } else { x.dot(&w) };
        if b.is_empty() { product } else { product + aview1(b) }
    }

    #[op_bench(baseline)]
    fn plain(weight_layout: &str, k: usize, x: &[f32], w: &[f32], b: &[f32], y: &mut [f32]) {
        let n = w.len() / k;
        for (x, y) in x.chunks(k).zip(y.chunks_mut(n)) {
            if weight_layout == "nk" {
                for (y, w) in y.iter_mut().zip(w.chunks(k)) {
                    *y = x.iter().zip(w).map(|(x, w)| x * w).sum();
                }
            } else {
                y.fill(0.0);
                for (x, w) in x.iter().zip(w.chunks(n)) {
                    y.iter_mut().zip(w).for_each(|(y, w)| *y += x * w);
                }
            }
        }
        add_bias(b, y);
    }

    #[op_bench]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn tiled<const ROWS: usize, const LANES: usize>(
        weight_layout: &str,
        k: usize,
        x: &[f32],
        w: &[f32],
        b: &[f32],
        y: &mut [f32],
    ) {
        match weight_layout {
            "nk" => product_nk::<_, ROWS, LANES>(k, x, w, y, |w| w),
            _ => product_kn::<_, ROWS, LANES>(k, x, w, y, |w| w),
        }
        add_bias(b, y);
    }

    /// It gets the same weights, rounded.
    #[op_bench]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn brain<const ROWS: usize, const LANES: usize>(
        weight_layout: &str,
        k: usize,
        x: &[f32],
        w: &[bf16],
        b: &[f32],
        y: &mut [f32],
    ) {
        let widen = |w: bf16| f32::from_bits(u32::from(w.to_bits()) << 16);
        match weight_layout {
            "nk" => product_nk::<_, ROWS, LANES>(k, x, w, y, widen),
            _ => product_kn::<_, ROWS, LANES>(k, x, w, y, widen),
        }
        add_bias(b, y);
    }

    /// Packs the weights as `[n, k]`, with one scale for each row. That is set-up, so only the closure is timed.
    #[op_bench(norm_rtol = 0.01, bytes = w.len() + 4 * (x.len() + b.len() + y.len() + n))]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn bytes<const ROWS: usize, const LANES: usize>(
        weight_layout: &str,
        k: usize,
        x: &[f32],
        w: &[f32],
        b: &[f32],
        y: &mut [f32],
    ) -> impl FnMut() {
        let n = w.len() / k;
        let (row_step, step) = if weight_layout == "nk" { (k, 1) } else { (1, n) };
        let mut scales = Vec::with_capacity(n);
        let mut packed = Vec::with_capacity(w.len());
        for row in (0..n).map(|row| w[row * row_step..].iter().step_by(step).take(k)) {
            let scale = row.clone().fold(f32::MIN_POSITIVE, |top, w| w.abs().max(top)) / 127.0;
            packed.extend(row.map(|w| (w / scale).round() as i8));
            scales.push(scale);
        }
        move || {
            product_nk::<_, ROWS, LANES>(k, x, &packed, y, f32::from);
            for y in y.chunks_mut(n) {
                y.iter_mut().zip(&scales).for_each(|(y, scale)| *y *= scale);
            }
            add_bias(b, y);
        }
    }

    /// Without a bias, `b` is empty.
    #[inline(always)]
    pub(crate) fn add_bias(b: &[f32], y: &mut [f32]) {
        if !b.is_empty() {
            for y in y.chunks_mut(b.len()) {
                y.iter_mut().zip(b).for_each(|(y, b)| *y += b);
            }
        }
    }

    /// Each task takes `ROWS` rows of weights, so that a load of `x` serves them all.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn product_nk<W: Copy + Sync, const ROWS: usize, const LANES: usize>(
        k: usize,
        x: &[f32],
        w: &[W],
        y: &mut [f32],
        widen: impl Fn(W) -> f32 + Sync,
    ) {
        let n = w.len() / k;
        if x.len() / k >= prompt::LEAST_TOKENS {
            return prompt::product(k, x, w, [k, 1], y, widen);
        }
        let tiles = y.as_chunks_mut::<ROWS>().0.par_iter_mut().with_min_len(64);
        tiles.enumerate().for_each(|(tile, y)| {
            let (token, row) = (tile * ROWS / n, tile * ROWS % n);
            *y = dots::<W, ROWS, LANES>(&x[token * k..][..k], &w[row * k..], &widen);
        });
    }

    /// Each task adds `ROWS` rows of weights at a time to a strip of `y`, so that a load of `y` serves them all.
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn product_kn<W: Copy + Sync, const ROWS: usize, const LANES: usize>(
        k: usize,
        x: &[f32],
        w: &[W],
        y: &mut [f32],
        widen: impl Fn(W) -> f32 + Sync,
    ) {
        let n = w.len() / k;
        if x.len() / k >= prompt::LEAST_TOKENS {
            return prompt::product(k, x, w, [1, n], y, widen);
        }
        // Wide strips read the weights in long runs, so there are only enough to occupy the threads.
        let strips = rayon::current_num_threads().div_ceil(x.len() / k);
        let width = n.div_ceil(strips).next_multiple_of(LANES);
        y.par_chunks_mut(n).zip(x.par_chunks(k)).for_each(|(y, x)| {
            y.par_chunks_mut(width).enumerate().for_each(|(strip, y)| {
                y.fill(0.0);
                for (x, w) in x.as_chunks::<ROWS>().0.iter().zip(w.chunks(ROWS * n)) {
                    add_rows::<W, ROWS, LANES>(x, &w[strip * width..], n, y, &widen);
                }
            });
        });
    }
}
