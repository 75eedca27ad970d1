//! Sixteen words in a register of AVX-512.

use std::arch::x86_64::*;

use super::Words;
use crate::simd::{Simd, SimdLevel, proven, with_avx512};

#[inline(always)]
pub(crate) fn sixteen(simd: Simd) -> Option<Avx512> {
    // SAFETY: `simd` proves the level.
    (simd.level() == SimdLevel::Avx512).then(|| Avx512(unsafe { _mm512_setzero_si512() }))
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Avx512(__m512i);

// SAFETY: this is sixteen words.
unsafe impl Words<16> for Avx512 {
    type Mask = u16;

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `self` proves the level.
        unsafe { with_avx512(work) }
    }

    #[inline(always)]
    fn mask(self, bits: u32) -> u16 {
        bits as u16
    }

    #[inline(always)]
    fn bits(self, mask: u16) -> u32 {
        mask.into()
    }

    proven! {
        fn equals(self, other: Self) -> u16 {
            _mm512_cmpeq_epi32_mask(self.0, other.0)
        }
        fn replace(self, mask: u16, other: Self) -> Self {
            Self(_mm512_mask_blend_epi32(mask, self.0, other.0))
        }
        fn min(self, other: Self) -> Self {
            Self(_mm512_min_epu32(self.0, other.0))
        }
        fn max(self, other: Self) -> Self {
            Self(_mm512_max_epu32(self.0, other.0))
        }
        fn plus(self, other: Self) -> Self {
            Self(_mm512_add_epi32(self.0, other.0))
        }
        fn plus_floats(self, other: Self) -> Self {
            let sums = _mm512_add_ps(_mm512_castsi512_ps(self.0), _mm512_castsi512_ps(other.0));
            Self(_mm512_castps_si512(sums))
        }
        fn permute(self, sources: Self) -> Self {
            Self(_mm512_permutexvar_epi32(sources.0, self.0))
        }
        fn compress(self, bits: u32) -> Self {
            Self(_mm512_maskz_compress_epi32(bits as u16, self.0))
        }
    }
}
