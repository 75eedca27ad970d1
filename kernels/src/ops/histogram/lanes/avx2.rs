use std::arch::x86_64::*;

use super::Lanes;
use crate::simd::proven;

#[derive(Clone, Copy)]
pub(crate) struct Avx2(__m256i);

impl Lanes for Avx2 {
    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller vouches for the CPU.
        Self(unsafe { _mm256_setzero_si256() })
    }

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the caller vouches for the memory.
        Self(unsafe { from.cast::<__m256i>().read_unaligned() })
    }

    proven! {
        fn table(self, bytes: &u128) -> Self {
            Self(_mm256_broadcastsi128_si256(bytemuck::cast(*bytes)))
        }
        fn pack_to_words(self, other: Self) -> Self {
            Self(_mm256_packs_epi32(self.0, other.0))
        }
        fn pack_to_bytes(self, other: Self) -> Self {
            let most = _mm256_set1_epi16(255);
            Self(_mm256_packus_epi16(_mm256_min_epu16(self.0, most), _mm256_min_epu16(other.0, most)))
        }
        fn nibbles(self) -> (Self, Self) {
            let (low, shifted) = (_mm256_set1_epi8(15), _mm256_srli_epi16::<4>(self.0));
            (Self(_mm256_and_si256(self.0, low)), Self(_mm256_and_si256(shifted, low)))
        }
        fn look_up(self, indices: Self) -> Self {
            Self(_mm256_shuffle_epi8(self.0, indices.0))
        }
        fn xor_and(self, a: Self, b: Self) -> Self {
            Self(_mm256_xor_si256(self.0, _mm256_and_si256(a.0, b.0)))
        }
        fn add(&mut self, a: Self, b: Self) -> Self {
            let odd = _mm256_xor_si256(a.0, b.0);
            let carries = _mm256_or_si256(_mm256_and_si256(a.0, b.0), _mm256_and_si256(odd, self.0));
            self.0 = _mm256_xor_si256(self.0, odd);
            Self(carries)
        }
        fn falls(self, middle: Self, last: Self) -> Self {
            let early = _mm256_andnot_si256(middle.0, self.0);
            Self(_mm256_or_si256(early, _mm256_andnot_si256(last.0, middle.0)))
        }
        fn count_bit(self, bit: usize) -> u32 {
            let on_top = _mm256_sll_epi16(self.0, _mm_cvtsi32_si128(7 - bit as i32));
            _mm256_movemask_epi8(on_top).count_ones()
        }
    }
}
