//! Products of quantized rows with quantized activations. A vector holds half a block of each of two rows, so the
//! two share the work on their scales.

use std::arch::x86_64::*;

use crate::blocks::{BLOCK, Block, Q4_0, Q8_0};

/// A model's weights come from memory, so they are asked for one tile and this many bytes before their use.
const AHEAD: usize = 2048;

pub(crate) trait Avx2Block: Block {
    /// The products of two blocks with both halves of `x`, as four sums for each block.
    ///
    /// # Safety
    /// The CPU has AVX2.
    unsafe fn products(pair: [&Self; 2], x: [__m256i; 2]) -> __m256i;
}

impl Avx2Block for Q8_0 {
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn products(pair: [&Self; 2], x: [__m256i; 2]) -> __m256i {
        let [even, odd] = pair;
        let of_half = |half: usize| {
            let w = joined(&even.codes.as_chunks().0[half], &odd.codes.as_chunks().0[half]);
            // The instruction wants one side without a sign, so that moves to the other.
            widened(_mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8(x[half], w)))
        };
        _mm256_add_epi32(of_half(0), of_half(1))
    }
}

impl Avx2Block for Q4_0 {
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn products(pair: [&Self; 2], x: [__m256i; 2]) -> __m256i {
        let times_x = |low, high| {
            _mm256_add_epi16(_mm256_maddubs_epi16(low, x[0]), _mm256_maddubs_epi16(high, x[1]))
        };
        let (bytes, eight) = (joined(&pair[0].nibbles, &pair[1].nibbles), _mm256_set1_epi8(8));
        let low = _mm256_and_si256(bytes, _mm256_set1_epi8(15));
        let high = _mm256_and_si256(_mm256_srli_epi16::<4>(bytes), _mm256_set1_epi8(15));
        widened(_mm256_sub_epi16(times_x(low, high), times_x(eight, eight)))
    }
}

/// Fills `y`, which is `[TOKENS, rows of w]`, by `PAIRS` pairs of rows at a time. The activations of those tokens
/// start `codes` and `scales`.
#[target_feature(enable = "avx2,fma,f16c")]
pub(crate) fn rows_of_tokens<B: Avx2Block, const PAIRS: usize, const TOKENS: usize>(
    w: &[B],
    codes: &[[i8; BLOCK]],
    scales: &[f32],
    y: &mut [f32],
) {
    let (n, per_row) = (y.len() / TOKENS, w.len() * TOKENS / y.len());
    let mut x = [(codes, scales); TOKENS];
    for (token, x) in x.iter_mut().enumerate() {
        *x = (&codes[token * per_row..][..per_row], &scales[token * per_row..][..per_row]);
    }
    for first in (0..n).step_by(2 * PAIRS) {
        // The last row stands in for those past it.
        let row = |pair: usize, half: usize| (first + 2 * pair + half).min(n - 1);
        let mut pairs = [[w; 2]; PAIRS];
        for (pair, rows) in pairs.iter_mut().enumerate() {
            *rows =
                [&w[row(pair, 0) * per_row..][..per_row], &w[row(pair, 1) * per_row..][..per_row]];
        }
        for (pair, sums) in tile(pairs, x, per_row).into_iter().enumerate() {
            for (token, sums) in sums.into_iter().enumerate() {
                [y[token * n + row(pair, 0)], y[token * n + row(pair, 1)]] = halves_added(sums);
            }
        }
    }
}

/// Each row has `len` blocks.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn tile<B: Avx2Block, const PAIRS: usize, const TOKENS: usize>(
    pairs: [[&[B]; 2]; PAIRS],
    x: [(&[[i8; BLOCK]], &[f32]); TOKENS],
    len: usize,
) -> [[__m256; TOKENS]; PAIRS] {
    let mut sums = [[_mm256_setzero_ps(); TOKENS]; PAIRS];
    for at in 0..len {
        let ahead = pairs[0][0].as_ptr().wrapping_add(2 * PAIRS * (len + at));
        for line in (0..2 * PAIRS * size_of::<B>()).step_by(64) {
            _mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_byte_add(AHEAD + line).cast());
        }
        for ([even, odd], sums) in pairs.iter().zip(&mut sums) {
            let pair = [&even[at], &odd[at]];
            let spread = |block: &B| _mm_set1_epi16(block.scale().to_bits() as i16);
            let scale =
                _mm256_cvtph_ps(_mm_blend_epi32::<0b1100>(spread(pair[0]), spread(pair[1])));
            for ((codes, scales), sum) in x.iter().zip(sums) {
                let halves = codes[at].as_chunks().0;
                let x = [joined(&halves[0], &halves[0]), joined(&halves[1], &halves[1])];
                // SAFETY: this function needs AVX2 too.
                let products = _mm256_cvtepi32_ps(unsafe { B::products(pair, x) });
                *sum = _mm256_fmadd_ps(
                    products,
                    _mm256_mul_ps(scale, _mm256_set1_ps(scales[at])),
                    *sum,
                );
            }
        }
    }
    sums
}

#[inline]
#[target_feature(enable = "avx2")]
fn joined<T>(low: &[T; 16], high: &[T; 16]) -> __m256i {
    const { assert!(size_of::<T>() == 1) };
    // SAFETY: each has 16 bytes.
    unsafe { _mm256_loadu2_m128i(high.as_ptr().cast(), low.as_ptr().cast()) }
}

/// Adds neighbours of 16 bits into 32.
#[inline]
#[target_feature(enable = "avx2")]
fn widened(sums: __m256i) -> __m256i {
    _mm256_madd_epi16(sums, _mm256_set1_epi16(1))
}

#[inline]
#[target_feature(enable = "avx2")]
fn halves_added(lanes: __m256) -> [f32; 2] {
    let two = _mm256_add_ps(lanes, _mm256_permute_ps::<0b1110>(lanes));
    let one = _mm256_add_ps(two, _mm256_movehdup_ps(two));
    [_mm256_cvtss_f32(one), _mm_cvtss_f32(_mm256_extractf128_ps::<1>(one))]
}
