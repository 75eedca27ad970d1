//! Products of quantized rows with quantized activations, 32 at a time.

use std::arch::x86_64::*;
use std::array::from_fn;

use crate::blocks::{BLOCK, Block, Q4_0, Q8_0};

/// A model's weights come from memory, so they are asked for this many bytes before their use.
const AHEAD: usize = 2048;

pub(crate) trait Avx2Block: Block {
    /// The products of its codes with `x`, added in pairs.
    ///
    /// # Safety
    /// The CPU has AVX2.
    unsafe fn products(&self, x: __m256i) -> __m256i;
}

impl Avx2Block for Q8_0 {
    /// The instruction wants one side without a sign, so that moves to the other.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn products(&self, x: __m256i) -> __m256i {
        let w = load(&self.codes);
        _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8(x, w))
    }
}

impl Avx2Block for Q4_0 {
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn products(&self, x: __m256i) -> __m256i {
        // SAFETY: these are 16 bytes.
        let twice =
            _mm256_broadcastsi128_si256(unsafe { _mm_loadu_si128(self.nibbles.as_ptr().cast()) });
        let shifted = _mm256_srlv_epi64(twice, _mm256_set_epi64x(4, 4, 0, 0));
        let w = _mm256_and_si256(shifted, _mm256_set1_epi8(15));
        _mm256_sub_epi16(_mm256_maddubs_epi16(w, x), _mm256_maddubs_epi16(_mm256_set1_epi8(8), x))
    }
}

/// Fills `y`, which is `[TOKENS, rows of w]`. The activations of those tokens start `codes` and `scales`.
#[target_feature(enable = "avx2,fma,f16c")]
pub(crate) fn rows_of_tokens<B: Avx2Block, const TOKENS: usize>(
    w: &[B],
    codes: &[[i8; BLOCK]],
    scales: &[f32],
    y: &mut [f32],
) {
    // So many rows share the loads of the activations.
    const ROWS: usize = 2;
    let (n, per_row) = (y.len() / TOKENS, w.len() * TOKENS / y.len());
    let x: [_; TOKENS] = from_fn(|token| (&codes[token * per_row..], &scales[token * per_row..]));
    for first in (0..n).step_by(ROWS) {
        // An odd last row is computed twice.
        let rows: [_; ROWS] = from_fn(|row| (first + row).min(n - 1));
        let sums = tile(rows.map(|row| &w[row * per_row..][..per_row]), x);
        for (row, sums) in rows.into_iter().zip(sums) {
            (0..TOKENS).for_each(|token| y[token * n + row] = across(sums[token]));
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn tile<B: Avx2Block, const ROWS: usize, const TOKENS: usize>(
    rows: [&[B]; ROWS],
    x: [(&[[i8; BLOCK]], &[f32]); TOKENS],
) -> [[__m256; TOKENS]; ROWS] {
    let len = rows[0].len();
    let (rows, x) =
        (rows.map(|it| &it[..len]), x.map(|(codes, scales)| (&codes[..len], &scales[..len])));
    let mut sums = [[_mm256_setzero_ps(); TOKENS]; ROWS];
    for at in 0..len {
        let ahead = rows[0].as_ptr().wrapping_add(ROWS * at).wrapping_byte_add(AHEAD);
        _mm_prefetch::<_MM_HINT_T0>(ahead.cast());
        for (row, sums) in rows.iter().zip(&mut sums) {
            let scale = _mm256_cvtph_ps(_mm_set1_epi16(row[at].scale().to_bits() as i16));
            for ((codes, scales), sum) in x.iter().zip(sums) {
                // SAFETY: this function needs AVX2 too.
                let pairs = unsafe { row[at].products(load(&codes[at])) };
                let fours = _mm256_cvtepi32_ps(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
                *sum =
                    _mm256_fmadd_ps(fours, _mm256_mul_ps(scale, _mm256_set1_ps(scales[at])), *sum);
            }
        }
    }
    sums
}

#[inline]
#[target_feature(enable = "avx2")]
fn load(codes: &[i8; BLOCK]) -> __m256i {
    // SAFETY: these are 32 bytes.
    unsafe { _mm256_loadu_si256(codes.as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx2")]
fn across(lanes: __m256) -> f32 {
    let four = _mm_add_ps(_mm256_castps256_ps128(lanes), _mm256_extractf128_ps::<1>(lanes));
    let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
}
