//! A [`Vector`] as one or more of the machine's registers.

use std::mem::transmute_copy;

use super::{LANES, Vector, cast_lanes};
use crate::Element;

/// What an instruction set must supply for one float type.
///
/// # Safety
/// The type consists of lanes of `Lane` and nothing else, and any bits are valid for both.
pub(crate) unsafe trait Register: Copy {
    type Lane: Element;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn add_product(self, a: Self, b: Self) -> Self;
    fn and(self, mask: Self) -> Self;
    fn total(self) -> Self::Lane;
    /// In each lane, the sum of one register's lanes. There are as many registers as lanes.
    fn totals(registers: &[Self]) -> Self;
}

/// Set bytes and then clear ones, each as many as the widest vector has.
static MASKS: [[u8; 8 * LANES]; 2] = [[0xff; _], [0; _]];

impl<S: Element, R: Register, const N: usize> Vector<S> for [R; N] {
    #[inline(always)]
    fn load<T: Element>(self, lanes: &[T; LANES]) -> Self {
        const { assert!(size_of::<Self>() == size_of::<[R::Lane; LANES]>()) };
        // SAFETY: the sizes are equal, and any bits are valid.
        unsafe { transmute_copy(&cast_lanes::<T, R::Lane>(lanes)) }
    }

    #[inline(always)]
    fn lanes(self) -> [S; LANES] {
        // SAFETY: as in `load`.
        cast_lanes::<R::Lane, S>(&unsafe { transmute_copy(&self) })
    }

    #[inline(always)]
    fn plus(mut self, other: Self) -> Self {
        for at in 0..N {
            self[at] = self[at].plus(other[at]);
        }
        self
    }

    #[inline(always)]
    fn times(mut self, other: Self) -> Self {
        for at in 0..N {
            self[at] = self[at].times(other[at]);
        }
        self
    }

    #[inline(always)]
    fn add_product(mut self, a: Self, b: Self) -> Self {
        for at in 0..N {
            self[at] = self[at].add_product(a[at], b[at]);
        }
        self
    }

    #[inline(always)]
    fn first(mut self, count: usize) -> Self {
        let kept_bytes = count.min(LANES) * size_of::<R::Lane>();
        let mask = &MASKS.as_flattened()[MASKS[0].len() - kept_bytes..][..size_of::<Self>()];
        // SAFETY: the slice is as long as the vector, and any bits are valid.
        let mask = unsafe { mask.as_ptr().cast::<Self>().read_unaligned() };
        for at in 0..N {
            self[at] = self[at].and(mask[at]);
        }
        self
    }

    #[inline(always)]
    fn total(self) -> S {
        let mut sum = self[0];
        for &register in &self[1..] {
            sum = sum.plus(register);
        }
        sum.total().cast()
    }

    #[inline(always)]
    fn totals(vectors: &[Self; LANES]) -> Self {
        let mut folded = [vectors[0][0]; LANES];
        for (sum, vector) in folded.iter_mut().zip(vectors) {
            *sum = vector[0];
            for &register in &vector[1..] {
                *sum = sum.plus(register);
            }
        }
        let mut totals = vectors[0];
        for (at, total) in totals.iter_mut().enumerate() {
            *total = R::totals(&folded[at * LANES / N..][..LANES / N]);
        }
        totals
    }
}
