//! Eight words in a register of AVX2.

use std::arch::x86_64::*;

use super::{CHOSEN_LANES, Words};
use crate::simd::{Simd, SimdLevel, proven, with_avx2};

#[inline(always)]
pub(crate) fn eight(simd: Simd) -> Option<Avx2> {
    (simd.level() >= SimdLevel::Avx2).then(|| Avx2(bytemuck::Zeroable::zeroed()))
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Avx2(__m256i);

// SAFETY: this is eight words.
unsafe impl Words<8> for Avx2 {
    type Mask = __m256i;

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the level.
        unsafe { with_avx2(work) }
    }

    proven! {
        fn mask(self, bits: u32) -> __m256i {
            let own = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
            _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(bits as i32), own), own)
        }
        fn bits(self, mask: __m256i) -> u32 {
            _mm256_movemask_ps(_mm256_castsi256_ps(mask)) as u32
        }
        fn equals(self, other: Self) -> __m256i {
            _mm256_cmpeq_epi32(self.0, other.0)
        }
        fn replace(self, mask: __m256i, other: Self) -> Self {
            Self(_mm256_blendv_epi8(self.0, other.0, mask))
        }
        fn min(self, other: Self) -> Self {
            Self(_mm256_min_epu32(self.0, other.0))
        }
        fn max(self, other: Self) -> Self {
            Self(_mm256_max_epu32(self.0, other.0))
        }
        fn plus(self, other: Self) -> Self {
            Self(_mm256_add_epi32(self.0, other.0))
        }
        fn plus_floats(self, other: Self) -> Self {
            let sums = _mm256_add_ps(_mm256_castsi256_ps(self.0), _mm256_castsi256_ps(other.0));
            Self(_mm256_castps_si256(sums))
        }
        fn permute(self, sources: Self) -> Self {
            Self(_mm256_permutevar8x32_epi32(self.0, sources.0))
        }
        fn compress(self, bits: u32) -> Self {
            let sources = i64::from_le_bytes(CHOSEN_LANES[bits as usize % 256]);
            self.permute(Self(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(sources))))
        }
    }
}
