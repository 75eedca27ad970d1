use std::arch::x86_64::*;

use super::Lanes;
use crate::simd::proven;

#[derive(Clone, Copy)]
pub(crate) struct Avx512(__m512i);

impl Lanes for Avx512 {
    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { _mm512_setzero_si512() })
    }

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller vouches for the memory.
        Self(unsafe { from.cast::<__m512i>().read_unaligned() })
    }

    // The constants of `ternarylogic` are truth tables, with its first argument as the highest bit.
    proven! {
        fn table(self, bytes: &u128) -> Self {
            Self(_mm512_broadcast_i32x4(bytemuck::cast(*bytes)))
        }
        fn pack_to_words(self, other: Self) -> Self {
            Self(_mm512_packs_epi32(self.0, other.0))
        }
        fn pack_to_bytes(self, other: Self) -> Self {
            let most = _mm512_set1_epi16(255);
            Self(_mm512_packus_epi16(_mm512_min_epu16(self.0, most), _mm512_min_epu16(other.0, most)))
        }
        fn nibbles(self) -> (Self, Self) {
            let (low, shifted) = (_mm512_set1_epi8(15), _mm512_srli_epi16::<4>(self.0));
            (Self(_mm512_and_si512(self.0, low)), Self(_mm512_and_si512(shifted, low)))
        }
        fn look_up(self, indices: Self) -> Self {
            Self(_mm512_shuffle_epi8(self.0, indices.0))
        }
        fn xor_and(self, a: Self, b: Self) -> Self {
            Self(_mm512_ternarylogic_epi32::<0x6a>(a.0, b.0, self.0))
        }
        fn add(&mut self, a: Self, b: Self) -> Self {
            // Taking the carries from the sum lets each instruction overwrite a dead register.
            self.0 = _mm512_ternarylogic_epi32::<0x96>(self.0, a.0, b.0);
            Self(_mm512_ternarylogic_epi32::<0xd4>(a.0, b.0, self.0))
        }
        fn falls(self, middle: Self, last: Self) -> Self {
            Self(_mm512_ternarylogic_epi32::<0x74>(self.0, middle.0, last.0))
        }
        fn count_bit(self, bit: usize) -> u32 {
            _mm512_test_epi8_mask(self.0, _mm512_set1_epi8(1 << bit)).count_ones()
        }
    }
}
