//! Products of a matrix and a vector, with weights of 32 and of 8 bits.

use rayon::prelude::*;

const LANES: usize = 32;

pub(crate) fn floats(x: &[f32], w: &[f32], y: &mut [f32]) {
    rows(x, w, y, |w| w);
}

pub(crate) struct Quantized {
    scale: f32,
    w: Vec<i8>,
}

impl Quantized {
    pub(crate) fn new(w: &[f32]) -> Self {
        let scale = w.iter().fold(f32::MIN_POSITIVE, |top, w| w.abs().max(top)) / 127.0;
        Self { scale, w: w.iter().map(|w| (w / scale).round() as i8).collect() }
    }

    pub(crate) fn times(&self, x: &[f32], y: &mut [f32]) {
        rows(x, &self.w, y, f32::from);
        y.iter_mut().for_each(|y| *y *= self.scale);
    }
}

fn rows<W: Copy + Sync>(x: &[f32], w: &[W], y: &mut [f32], widen: impl Fn(W) -> f32 + Sync) {
    let tasks = y.par_chunks_mut(64).zip(w.par_chunks(64 * x.len()));
    tasks.for_each(|(y, w)| {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has the feature.
            return unsafe { wide_task(x, w, y, &widen) };
        }
        task(x, w, y, &widen);
    });
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn wide_task<W: Copy>(x: &[f32], w: &[W], y: &mut [f32], widen: impl Fn(W) -> f32) {
    task(x, w, y, widen);
}

/// The length of `x` is a multiple of `LANES`.
#[inline(always)]
fn task<W: Copy>(x: &[f32], w: &[W], y: &mut [f32], widen: impl Fn(W) -> f32) {
    for (y, row) in y.iter_mut().zip(w.chunks(x.len())) {
        let mut sums = [0.0; LANES];
        for (x, w) in x.as_chunks::<LANES>().0.iter().zip(row.as_chunks::<LANES>().0) {
            for lane in 0..LANES {
                sums[lane] += x[lane] * widen(w[lane]);
            }
        }
        *y = sums.iter().sum();
    }
}
