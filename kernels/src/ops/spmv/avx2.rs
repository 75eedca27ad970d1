//! Rows of `f32` and `f64`, a vector at a time.
//!
//! A row's last vector runs on into the next row and is masked, which saves unpredictable branches.
//! `x` is read with scalar loads: microcode makes gather instructions twice as slow on many CPUs.

use std::arch::x86_64::*;
use std::ops::Range;

use bytemuck::checked::cast_slice;

use crate::arithmetic::downcast_mut;
use crate::simd::{Simd, prefetch_run};
use crate::sparse::{CsrView, Index};
use crate::{Element, SimdLevel};

const MAX_LANES: usize = 8;
/// How many entries ahead the matrix is prefetched.
const AHEAD: usize = 256;

/// Computes `y` for as many of `rows` as vectors apply to, and returns their number.
pub(super) fn leading_rows<T: Element, I: Index>(
    simd: Simd,
    a: CsrView<T, I>,
    rows: Range<usize>,
    x: &[T],
    y: &mut [T],
) -> usize {
    if simd.level() < SimdLevel::Avx2 {
        return 0;
    }
    assert!(x.len() == a.cols && a.values.len() == a.indices.len());
    let indptr = &a.indptr[rows.start..=rows.end];
    let count = indptr[1..].partition_point(|end| end.index() + MAX_LANES <= a.indices.len());
    let indptr = &indptr[..=count];
    // Masked lanes cost as much as used ones, so short rows take narrower vectors.
    let is_short = indptr[count].index() - indptr[0].index() < MAX_LANES * count;
    // SAFETY: `simd` proves the level, `count` leaves the slack, and the rest are a view's invariants.
    unsafe {
        if let Some(y) = downcast_mut(y) {
            let kernel = if is_short { short_f32_rows } else { f32_rows };
            kernel(indptr, a.indices, cast_slice(a.values), cast_slice(x), y);
        } else if let Some(y) = downcast_mut(y) {
            f64_rows(indptr, a.indices, cast_slice(a.values), cast_slice(x), y);
        } else {
            return 0;
        }
    }
    count
}

macro_rules! kernel {
    ($name:ident, $type:ty, $lanes:literal, $load:ident, $add:ident, $mul:ident, $first_lanes:ident, $total:ident) => {
        /// # Safety
        /// The CPU has AVX2. `indptr` rises and ends [`MAX_LANES`] before `indices` and `values` do.
        /// All `indices` are within `x`.
        #[target_feature(enable = "avx2")]
        unsafe fn $name<I: Index>(
            indptr: &[I],
            indices: &[I],
            values: &[$type],
            x: &[$type],
            y: &mut [$type],
        ) {
            // SAFETY: `entry` is at most the end of a row, so the caller's promises cover these lanes.
            let products = |entry: usize| unsafe {
                let x: [$type; $lanes] = std::array::from_fn(|lane| {
                    *x.get_unchecked(indices.get_unchecked(entry + lane).index())
                });
                prefetch_run(indices, entry + AHEAD, 1);
                prefetch_run(values, entry + AHEAD, 1);
                $mul($load(x.as_ptr()), $load(values.as_ptr().add(entry)))
            };
            for (ends, y) in indptr.windows(2).zip(y) {
                let (mut entry, end) = (ends[0].index(), ends[1].index());
                let mut sums = bytemuck::cast([0.0 as $type; $lanes]);
                while entry + $lanes < end {
                    sums = $add(sums, products(entry));
                    entry += $lanes;
                }
                *y = $total($add(sums, $first_lanes(products(entry), end - entry)));
            }
        }
    };
}
kernel!(f32_rows, f32, 8, _mm256_loadu_ps, _mm256_add_ps, _mm256_mul_ps, first_f32s, total_f32);
kernel!(short_f32_rows, f32, 4, _mm_loadu_ps, _mm_add_ps, _mm_mul_ps, first_of_four, total_of_four);
kernel!(f64_rows, f64, 4, _mm256_loadu_pd, _mm256_add_pd, _mm256_mul_pd, first_f64s, total_f64);

#[inline]
#[target_feature(enable = "avx2")]
fn first_f32s(vector: __m256, count: usize) -> __m256 {
    let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    _mm256_and_ps(
        vector,
        _mm256_castsi256_ps(_mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lanes)),
    )
}

#[inline]
#[target_feature(enable = "avx2")]
fn first_of_four(vector: __m128, count: usize) -> __m128 {
    let is_kept = _mm_cmpgt_epi32(_mm_set1_epi32(count as i32), _mm_setr_epi32(0, 1, 2, 3));
    _mm_and_ps(vector, _mm_castsi128_ps(is_kept))
}

#[inline]
#[target_feature(enable = "avx2")]
fn first_f64s(vector: __m256d, count: usize) -> __m256d {
    _mm256_castps_pd(first_f32s(_mm256_castpd_ps(vector), 2 * count))
}

#[inline]
#[target_feature(enable = "avx2")]
fn total_f32(sums: __m256) -> f32 {
    total_of_four(_mm_add_ps(_mm256_castps256_ps128(sums), _mm256_extractf128_ps::<1>(sums)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn total_of_four(four: __m128) -> f32 {
    let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
}

#[inline]
#[target_feature(enable = "avx2")]
fn total_f64(sums: __m256d) -> f64 {
    let two = _mm_add_pd(_mm256_castpd256_pd128(sums), _mm256_extractf128_pd::<1>(sums));
    _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
}
