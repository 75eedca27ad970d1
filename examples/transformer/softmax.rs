//! The softmax of each row of scores over a vocabulary.

use opbench::prelude::*;
use rayon::prelude::*;

use crate::{STEPS, vectors::exponentiate};

#[op_bench(configs = STEPS * { words in [49152] }, check = exact)]
#[op_bench(#[dense(tokens, words, values = normal(0, 3))] x, #[out(tokens, words)] y)]
mod softmax {
    fn exact(x: &[f64], words: usize) -> Vec<f64> {
        let of_row = |x: &[f64]| {
            let top = x.iter().copied().fold(f64::MIN, f64::max);
            let sum: f64 = x.iter().map(|x| (x - top).exp()).sum();
            Vec::from_iter(x.iter().map(|x| (x - top).exp() / sum))
        };
        x.chunks(words).flat_map(of_row).collect()
    }

    #[op_bench(baseline)]
    fn plain(words: usize, x: &[f32], y: &mut [f32]) {
        for (x, y) in x.chunks(words).zip(y.chunks_mut(words)) {
            let top = x.iter().copied().fold(f32::MIN, f32::max);
            y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - top).exp());
            // One by one in `f32`, so many small terms would lose digits.
            let sum = y.iter().copied().map(f64::from).sum::<f64>() as f32;
            y.iter_mut().for_each(|y| *y /= sum);
        }
    }

    #[op_bench(tune = { LANES in pow2(8..=64) })]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
    fn lanes<const LANES: usize>(words: usize, x: &[f32], y: &mut [f32]) {
        y.par_chunks_mut(words).zip(x.par_chunks(words)).for_each(|(y, x)| {
            y.copy_from_slice(x);
            let scale = exponentiate::<LANES>(y).recip();
            y.iter_mut().for_each(|y| *y *= scale);
        });
    }
}
