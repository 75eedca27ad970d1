use std::arch::aarch64::*;

use super::Lanes;
use crate::simd::proven;

#[derive(Clone, Copy)]
pub(crate) struct Neon(uint8x16_t);

impl Lanes for Neon {
    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { vdupq_n_u8(0) })
    }

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller vouches for the memory.
        Self(unsafe { vld1q_u8(from) })
    }

    proven! {
        fn table(self, bytes: &u128) -> Self {
            Self(vld1q_u8(bytes.to_le_bytes().as_ptr()))
        }
        fn pack_to_words(self, other: Self) -> Self {
            let low = vqmovn_s32(vreinterpretq_s32_u8(self.0));
            Self(vreinterpretq_u8_s16(vqmovn_high_s32(low, vreinterpretq_s32_u8(other.0))))
        }
        fn pack_to_bytes(self, other: Self) -> Self {
            let low = vqmovn_u16(vreinterpretq_u16_u8(self.0));
            Self(vqmovn_high_u16(low, vreinterpretq_u16_u8(other.0)))
        }
        fn nibbles(self) -> (Self, Self) {
            (Self(vandq_u8(self.0, vdupq_n_u8(15))), Self(vshrq_n_u8::<4>(self.0)))
        }
        fn look_up(self, indices: Self) -> Self {
            Self(vqtbl1q_u8(self.0, indices.0))
        }
        fn xor_and(self, a: Self, b: Self) -> Self {
            Self(veorq_u8(self.0, vandq_u8(a.0, b.0)))
        }
        fn add(&mut self, a: Self, b: Self) -> Self {
            let odd = veorq_u8(a.0, b.0);
            let carries = vbslq_u8(odd, self.0, a.0);
            self.0 = veorq_u8(self.0, odd);
            Self(carries)
        }
        fn falls(self, middle: Self, last: Self) -> Self {
            Self(vbslq_u8(middle.0, vmvnq_u8(last.0), self.0))
        }
        fn count_bit(self, bit: usize) -> u32 {
            vaddvq_u8(vshrq_n_u8::<7>(vtstq_u8(self.0, vdupq_n_u8(1 << bit)))).into()
        }
    }
}
