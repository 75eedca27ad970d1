//! The middle step of a counting sort.

use super::Index;
use crate::arithmetic::downcast_mut;
use crate::simd::{Simd, Words, with_words};

/// Replaces each count with the sum of those before it, and returns the sum of all.
#[inline(always)]
pub(super) fn counts_to_starts<I: Index>(simd: Simd, counts: &mut [I]) -> I {
    let (done, total) = downcast_mut::<I, u32>(counts)
        .and_then(|counts| {
            let (vectors, _) = counts.as_chunks_mut();
            let done = vectors.as_flattened().len();
            with_words!(simd, zero => (done, vectors_to_starts(zero, vectors)))
        })
        .unwrap_or_default();
    let next = |start: I, count: &mut I| start.plus(std::mem::replace(count, start));
    counts[done..].iter_mut().fold(I::from_index(total as usize), next)
}

#[inline(always)]
fn vectors_to_starts(zero: impl Words<8>, counts: &mut [[u32; 8]]) -> u32 {
    let mut total = zero;
    for counts in counts {
        // In runs of 2, 4 and 8 lanes, the second half adds the last sum of the first.
        let mut sums = zero.load(counts);
        sums = sums.plus(zero.replace(zero.mask(0xaa), sums.shuffle(|lane| lane & 6)));
        sums = sums.plus(zero.replace(zero.mask(0xcc), sums.shuffle(|lane| lane & 4 | 1)));
        sums = sums.plus(zero.replace(zero.mask(0xf0), sums.shuffle(|_| 3)));
        let ends: [u32; 8] = total.plus(sums).lanes();
        *counts = std::array::from_fn(|lane| ends[lane] - counts[lane]);
        total = total.plus(sums.shuffle(|_| 7));
    }
    total.lanes::<u32>()[0]
}
