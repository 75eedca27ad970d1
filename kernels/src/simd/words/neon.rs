//! Eight words in two registers of NEON.

use std::arch::aarch64::*;

use super::{CHOSEN_LANES, Words};
use crate::simd::{Simd, SimdLevel, proven};

#[inline(always)]
pub(crate) fn eight(simd: Simd) -> Option<Neon> {
    // SAFETY: `simd` proves the level.
    (simd.level() == SimdLevel::Neon).then(|| Neon([unsafe { vdupq_n_u32(0) }; 2]))
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Neon([uint32x4_t; 2]);

/// Applies an intrinsic to the low registers of some vectors, and to the high ones.
macro_rules! in_halves {
    ($operation:expr, $($vector:expr),+) => {
        Neon([$operation($($vector.0[0]),+), $operation($($vector.0[1]),+)])
    };
}

const LANE_BITS: [u32; 8] = [1, 2, 4, 8, 16, 32, 64, 128];

// SAFETY: this is eight words.
unsafe impl Words<8> for Neon {
    type Mask = Self;

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    proven! {
        fn mask(self, bits: u32) -> Self {
            in_halves!(vtstq_u32, self.load(&[bits; 8]), self.load(&LANE_BITS))
        }
        fn bits(self, mask: Self) -> u32 {
            let Self([low, high]) = in_halves!(vandq_u32, mask, self.load(&LANE_BITS));
            vaddvq_u32(vorrq_u32(low, high))
        }
        fn equals(self, other: Self) -> Self {
            in_halves!(vceqq_u32, self, other)
        }
        fn replace(self, mask: Self, other: Self) -> Self {
            in_halves!(vbslq_u32, mask, other, self)
        }
        fn min(self, other: Self) -> Self {
            in_halves!(vminq_u32, self, other)
        }
        fn max(self, other: Self) -> Self {
            in_halves!(vmaxq_u32, self, other)
        }
        fn plus(self, other: Self) -> Self {
            in_halves!(vaddq_u32, self, other)
        }
        fn plus_floats(self, other: Self) -> Self {
            let add = |a, b| {
                vreinterpretq_u32_f32(vaddq_f32(vreinterpretq_f32_u32(a), vreinterpretq_f32_u32(b)))
            };
            in_halves!(add, self, other)
        }
        fn permute(self, sources: Self) -> Self {
            let table = uint8x16x2_t(vreinterpretq_u8_u32(self.0[0]), vreinterpretq_u8_u32(self.0[1]));
            let look_up = |sources| {
                // Lane k consists of the bytes from 4k to 4k + 3.
                let bytes = vmlaq_n_u32(vdupq_n_u32(0x0302_0100), sources, 0x0404_0404);
                vreinterpretq_u32_u8(vqtbl2q_u8(table, vreinterpretq_u8_u32(bytes)))
            };
            in_halves!(look_up, sources)
        }
        fn compress(self, bits: u32) -> Self {
            let sources = vmovl_u8(vcreate_u8(u64::from_le_bytes(CHOSEN_LANES[bits as usize % 256])));
            self.permute(Self([vmovl_u16(vget_low_u16(sources)), vmovl_high_u16(sources)]))
        }
    }
}
