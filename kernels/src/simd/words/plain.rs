//! Words in plain code, so that tests reach an algorithm's wide form on any CPU.

use std::array;

use super::Words;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Plain<const N: usize>(pub(crate) [u32; N]);

impl<const N: usize> Plain<N> {
    fn with(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        Self(array::from_fn(|lane| combine(self.0[lane], other.0[lane])))
    }
}

// SAFETY: this is `N` words.
unsafe impl<const N: usize> Words<N> for Plain<N> {
    type Mask = u32;

    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
    fn mask(self, bits: u32) -> u32 {
        bits
    }
    fn bits(self, mask: u32) -> u32 {
        mask
    }
    fn equals(self, other: Self) -> u32 {
        (0..N).map(|lane| u32::from(self.0[lane] == other.0[lane]) << lane).sum()
    }
    fn replace(self, mask: u32, other: Self) -> Self {
        Self(array::from_fn(|lane| [self, other][(mask >> lane & 1) as usize].0[lane]))
    }
    fn min(self, other: Self) -> Self {
        self.with(other, Ord::min)
    }
    fn max(self, other: Self) -> Self {
        self.with(other, Ord::max)
    }
    fn plus(self, other: Self) -> Self {
        self.with(other, u32::wrapping_add)
    }
    fn plus_floats(self, other: Self) -> Self {
        self.with(other, |a, b| (f32::from_bits(a) + f32::from_bits(b)).to_bits())
    }
    fn permute(self, sources: Self) -> Self {
        Self(sources.0.map(|source| self.0[source as usize]))
    }
    fn compress(self, bits: u32) -> Self {
        let mut chosen = (0..N).filter(|lane| bits >> lane & 1 == 1);
        Self(array::from_fn(|_| chosen.next().map_or(0, |lane| self.0[lane])))
    }
}
