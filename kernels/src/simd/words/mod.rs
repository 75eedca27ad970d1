//! Vectors of 32-bit words, for sorting and merging.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(test)]
pub(crate) mod plain;
#[cfg(test)]
mod tests;

use std::mem::{MaybeUninit, transmute_copy};

#[cfg(target_arch = "aarch64")]
pub(crate) use neon::eight;
#[cfg(target_arch = "x86_64")]
pub(crate) use {avx2::eight, avx512::sixteen};

use crate::Element;

/// Runs `$body` compiled for a SIMD level, with `$zero` bound to eight words of zero. Gives `None` if
/// the level has no such vectors.
macro_rules! with_words {
    ($simd:expr, $zero:ident => $body:expr) => {{
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        let result = $crate::simd::words::eight($simd).map(|$zero| {
            $crate::simd::Words::run(
                $zero,
                #[inline(always)]
                || $body,
            )
        });
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let result = None;
        result
    }};
}
pub(crate) use with_words;

/// `N` lanes of `u32`. As with a [`Vector`](super::Vector), a value proves that its instructions exist.
///
/// # Safety
/// The type consists of the lanes and nothing else, and any bits are valid for it.
pub(crate) unsafe trait Words<const N: usize>: Copy {
    /// A choice of lanes.
    type Mask: Copy;

    /// Runs `work` compiled for this type. Only inlined code gains.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    /// The lanes whose bits are set. This is free for a constant.
    fn mask(self, bits: u32) -> Self::Mask;
    /// A bit for each lane of a mask.
    fn bits(self, mask: Self::Mask) -> u32;
    fn equals(self, other: Self) -> Self::Mask;
    /// `other` in the lanes of the mask, and `self` in the rest.
    fn replace(self, mask: Self::Mask, other: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn plus(self, other: Self) -> Self;
    /// The sum of the lanes as `f32`.
    fn plus_floats(self, other: Self) -> Self;
    /// In each lane, the lane of `self` that `sources` names. All are below `N`.
    fn permute(self, sources: Self) -> Self;
    /// The lanes whose bits are set, side by side from the start. The rest are arbitrary.
    fn compress(self, bits: u32) -> Self;

    /// A new vector of the bits of elements that have four bytes.
    #[inline(always)]
    fn load<T: Element>(self, lanes: &[T; N]) -> Self {
        assert!(size_of::<T>() == 4);
        // SAFETY: the sizes are equal, and elements have no padding.
        unsafe { transmute_copy(lanes) }
    }

    /// The lanes as elements that have four bytes.
    #[inline(always)]
    fn lanes<T: Element>(self) -> [T; N] {
        assert!(size_of::<T>() == 4);
        // SAFETY: the sizes are equal, and any bits are valid for `u32`, `i32` and `f32`.
        unsafe { transmute_copy(&self) }
    }

    /// As [`Self::lanes`], into memory that may not have been written.
    #[inline(always)]
    fn store<T: Element>(self, place: &mut [MaybeUninit<T>; N]) {
        // SAFETY: `MaybeUninit<T>` has the layout of `T`.
        unsafe { place.as_mut_ptr().cast::<[T; N]>().write(self.lanes()) }
    }

    /// In each lane, the lane `source_of(lane)`.
    #[inline(always)]
    fn shuffle(self, source_of: impl Fn(usize) -> usize) -> Self {
        let mut sources = [0; N];
        for (lane, source) in sources.iter_mut().enumerate() {
            *source = (source_of(lane) % N) as u32;
        }
        self.permute(self.load(&sources))
    }
}

/// For each choice of eight lanes, their numbers in order.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static CHOSEN_LANES: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut bits = 0;
    while bits < table.len() {
        let (mut left, mut at) = (bits, 0);
        while left != 0 {
            table[bits][at] = left.trailing_zeros() as u8;
            left &= left - 1;
            at += 1;
        }
        bits += 1;
    }
    table
};
