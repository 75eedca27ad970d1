//! The float registers of AVX2.

use std::arch::x86_64::*;

use super::registers::Register;
use crate::simd::{Simd, SimdLevel, proven, with_avx2};

#[inline(always)]
pub(crate) fn singles(simd: Simd) -> Option<[Singles; 1]> {
    (simd.level() >= SimdLevel::Avx2).then(|| [Singles(bytemuck::Zeroable::zeroed())])
}

#[inline(always)]
pub(crate) fn doubles(simd: Simd) -> Option<[Doubles; 2]> {
    (simd.level() >= SimdLevel::Avx2).then(|| [Doubles(bytemuck::Zeroable::zeroed()); 2])
}

/// Runs `work` compiled for these registers.
#[inline(always)]
pub(crate) fn run<R: Register, const N: usize, O>(_proof: [R; N], work: impl FnOnce() -> O) -> O {
    // SAFETY: a register proves that the CPU has the level.
    unsafe { with_avx2(work) }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Singles(__m256);

// SAFETY: this is eight `f32`.
unsafe impl Register for Singles {
    type Lane = f32;

    proven! {
        fn plus(self, other: Self) -> Self {
            Self(_mm256_add_ps(self.0, other.0))
        }
        fn times(self, other: Self) -> Self {
            Self(_mm256_mul_ps(self.0, other.0))
        }
        fn add_product(self, a: Self, b: Self) -> Self {
            Self(_mm256_fmadd_ps(a.0, b.0, self.0))
        }
        fn and(self, mask: Self) -> Self {
            Self(_mm256_and_ps(self.0, mask.0))
        }
        fn total(self) -> f32 {
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
        fn totals(registers: &[Self]) -> Self {
            // Each step halves both the registers and the lanes of a sum. `hadd` is slower.
            let mut pairs = [registers[0].0; 4];
            for (pair, [a, b]) in pairs.iter_mut().zip(registers.as_chunks().0) {
                *pair = _mm256_add_ps(_mm256_unpacklo_ps(a.0, b.0), _mm256_unpackhi_ps(a.0, b.0));
            }
            let [a, b, c, d] = pairs;
            let low = _mm256_add_ps(_mm256_shuffle_ps::<0x44>(a, b), _mm256_shuffle_ps::<0xee>(a, b));
            let high = _mm256_add_ps(_mm256_shuffle_ps::<0x44>(c, d), _mm256_shuffle_ps::<0xee>(c, d));
            let crossed = _mm256_permute2f128_ps::<0x21>(low, high);
            Self(_mm256_add_ps(crossed, _mm256_blend_ps::<0xf0>(low, high)))
        }
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Doubles(__m256d);

// SAFETY: this is four `f64`.
unsafe impl Register for Doubles {
    type Lane = f64;

    proven! {
        fn plus(self, other: Self) -> Self {
            Self(_mm256_add_pd(self.0, other.0))
        }
        fn times(self, other: Self) -> Self {
            Self(_mm256_mul_pd(self.0, other.0))
        }
        fn add_product(self, a: Self, b: Self) -> Self {
            Self(_mm256_fmadd_pd(a.0, b.0, self.0))
        }
        fn and(self, mask: Self) -> Self {
            Self(_mm256_and_pd(self.0, mask.0))
        }
        fn total(self) -> f64 {
            let two = _mm_add_pd(_mm256_castpd256_pd128(self.0), _mm256_extractf128_pd::<1>(self.0));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        }
        fn totals(registers: &[Self]) -> Self {
            let low = _mm256_hadd_pd(registers[0].0, registers[1].0);
            let high = _mm256_hadd_pd(registers[2].0, registers[3].0);
            let crossed = _mm256_permute2f128_pd::<0x21>(low, high);
            Self(_mm256_add_pd(crossed, _mm256_blend_pd::<0b1100>(low, high)))
        }
    }
}
