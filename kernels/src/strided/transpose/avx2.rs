//! Squares of elements with four or eight bytes, turned in AVX2.

use std::arch::x86_64::*;

use super::{SIDE, Transposition};

/// Loading the halves of a vector from different rows saves the shuffles across halves.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn load(tile: Transposition, low_row: usize, high_row: usize, j: usize) -> __m256i {
    // SAFETY: the caller has 16 bytes from column `j` in both rows.
    unsafe {
        _mm256_loadu2_m128i(tile.source_at(high_row, j).cast(), tile.source_at(low_row, j).cast())
    }
}

#[target_feature(enable = "avx2")]
pub(super) unsafe fn turn_words(tile: Transposition) {
    // SAFETY: every load and store lies in a square of the tile.
    unsafe {
        tile.by_squares::<4>(|i, j| {
            for j in [j, j + SIDE / 2] {
                let (a, b) = (load(tile, i, i + 4, j), load(tile, i + 1, i + 5, j));
                let (c, d) = (load(tile, i + 2, i + 6, j), load(tile, i + 3, i + 7, j));
                let low = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
                let high = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
                for (j, (ab, cd)) in [(j, low), (j + 2, high)] {
                    _mm256_storeu_si256(
                        tile.target_at(4 * i, j).cast(),
                        _mm256_unpacklo_epi64(ab, cd),
                    );
                    _mm256_storeu_si256(
                        tile.target_at(4 * i, j + 1).cast(),
                        _mm256_unpackhi_epi64(ab, cd),
                    );
                }
            }
        });
    }
}

#[target_feature(enable = "avx2")]
pub(super) unsafe fn turn_double_words(tile: Transposition) {
    // SAFETY: every load and store lies in a square of the tile.
    unsafe {
        tile.by_squares::<8>(|i, j| {
            for j in [j, j + 2, j + 4, j + 6] {
                for i in [i, i + SIDE / 2] {
                    let (a, b) = (load(tile, i, i + 2, j), load(tile, i + 1, i + 3, j));
                    _mm256_storeu_si256(
                        tile.target_at(8 * i, j).cast(),
                        _mm256_unpacklo_epi64(a, b),
                    );
                    _mm256_storeu_si256(
                        tile.target_at(8 * i, j + 1).cast(),
                        _mm256_unpackhi_epi64(a, b),
                    );
                }
            }
        });
    }
}
