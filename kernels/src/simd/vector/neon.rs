//! The float registers of NEON.

use std::arch::aarch64::*;

use super::registers::Register;
use crate::simd::{Simd, SimdLevel, proven};

#[inline(always)]
pub(crate) fn singles(simd: Simd) -> Option<[Singles; 2]> {
    // SAFETY: `simd` proves the level.
    (simd.level() == SimdLevel::Neon).then(|| [Singles(unsafe { vdupq_n_f32(0.0) }); 2])
}

#[inline(always)]
pub(crate) fn doubles(simd: Simd) -> Option<[Doubles; 4]> {
    // SAFETY: `simd` proves the level.
    (simd.level() == SimdLevel::Neon).then(|| [Doubles(unsafe { vdupq_n_f64(0.0) }); 4])
}

/// Runs `work`. A build that has the level has it everywhere.
#[inline(always)]
pub(crate) fn run<R: Register, const N: usize, O>(_proof: [R; N], work: impl FnOnce() -> O) -> O {
    work()
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Singles(float32x4_t);

// SAFETY: this is four `f32`.
unsafe impl Register for Singles {
    type Lane = f32;

    proven! {
        fn plus(self, other: Self) -> Self {
            Self(vaddq_f32(self.0, other.0))
        }
        fn times(self, other: Self) -> Self {
            Self(vmulq_f32(self.0, other.0))
        }
        fn add_product(self, a: Self, b: Self) -> Self {
            Self(vfmaq_f32(self.0, a.0, b.0))
        }
        fn and(self, mask: Self) -> Self {
            let bits = vandq_u32(vreinterpretq_u32_f32(self.0), vreinterpretq_u32_f32(mask.0));
            Self(vreinterpretq_f32_u32(bits))
        }
        fn total(self) -> f32 {
            vaddvq_f32(self.0)
        }
        fn totals(registers: &[Self]) -> Self {
            let low = vpaddq_f32(registers[0].0, registers[1].0);
            Self(vpaddq_f32(low, vpaddq_f32(registers[2].0, registers[3].0)))
        }
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Doubles(float64x2_t);

// SAFETY: this is two `f64`.
unsafe impl Register for Doubles {
    type Lane = f64;

    proven! {
        fn plus(self, other: Self) -> Self {
            Self(vaddq_f64(self.0, other.0))
        }
        fn times(self, other: Self) -> Self {
            Self(vmulq_f64(self.0, other.0))
        }
        fn add_product(self, a: Self, b: Self) -> Self {
            Self(vfmaq_f64(self.0, a.0, b.0))
        }
        fn and(self, mask: Self) -> Self {
            let bits = vandq_u64(vreinterpretq_u64_f64(self.0), vreinterpretq_u64_f64(mask.0));
            Self(vreinterpretq_f64_u64(bits))
        }
        fn total(self) -> f64 {
            vaddvq_f64(self.0)
        }
        fn totals(registers: &[Self]) -> Self {
            Self(vpaddq_f64(registers[0].0, registers[1].0))
        }
    }
}
