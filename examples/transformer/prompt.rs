//! `linear` for many tokens. One token waits for the weights to arrive, but a prompt for its multiplications. So
//! each weight is multiplied by a whole strip of tokens, and the sums stay in registers.

use std::array::from_fn;

use rayon::prelude::*;

/// Six rows of two AVX2 vectors take 12 of the 16 registers.
const ROWS: usize = 6;
const TOKENS: usize = 16;
/// With fewer, most of a strip would be padding.
pub(crate) const LEAST_TOKENS: usize = TOKENS / 2;

/// The weight for output `row` and input `at` is `w[row * row_step + at * step]`.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
pub(crate) fn product<W: Copy + Sync>(
    k: usize,
    x: &[f32],
    w: &[W],
    [row_step, step]: [usize; 2],
    y: &mut [f32],
    widen: impl Fn(W) -> f32 + Sync,
) {
    let n = w.len() / k;
    // Each task copies all the weights once, so there are only enough to occupy the threads.
    let tokens = (x.len() / k).div_ceil(rayon::current_num_threads()).next_multiple_of(TOKENS);
    y.par_chunks_mut(tokens * n).zip(x.par_chunks(tokens * k)).for_each(|(y, x)| {
        let strips = Vec::from_iter(x.chunks(TOKENS * k).map(|x| side_by_side(k, x)));
        let mut weights = vec![[0.0; ROWS]; k];
        for first in (0..n).step_by(ROWS) {
            // The last tile repeats the last row.
            let rows: [_; ROWS] = from_fn(|row| (first + row).min(n - 1) * row_step);
            for (at, weights) in weights.iter_mut().enumerate() {
                for row in 0..ROWS {
                    weights[row] = widen(w[rows[row] + at * step]);
                }
            }
            for (strip, y) in strips.iter().zip(y.chunks_mut(TOKENS * n)) {
                let sums = tile(strip, &weights);
                for (token, y) in y.chunks_mut(n).enumerate() {
                    y[first..].iter_mut().zip(&sums).for_each(|(y, sums)| *y = sums[token]);
                }
            }
        }
    });
}

/// Each input of up to `TOKENS` tokens, and then zeros.
fn side_by_side(k: usize, x: &[f32]) -> Vec<[f32; TOKENS]> {
    Vec::from_iter((0..k).map(|at| from_fn(|token| *x.get(token * k + at).unwrap_or(&0.0))))
}

#[inline(always)]
fn tile(strip: &[[f32; TOKENS]], weights: &[[f32; ROWS]]) -> [[f32; TOKENS]; ROWS] {
    let mut sums = [[0.0; TOKENS]; ROWS];
    for (&x, weights) in strip.iter().zip(weights) {
        for row in 0..ROWS {
            for token in 0..TOKENS {
                sums[row][token] = x[token].mul_add(weights[row], sums[row][token]);
            }
        }
    }
    sums
}
