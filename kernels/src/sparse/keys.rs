//! Coordinates packed into integers that sort as the coordinates do.

use std::mem::MaybeUninit;

use super::deal::Keys;
use super::{Coo, Index};
use crate::Element;
use crate::simd::prefetch;

/// The number of bits that hold every index of a dimension.
#[inline]
pub(crate) fn width(size: usize) -> u32 {
    usize::BITS - size.saturating_sub(1).leading_zeros()
}

/// The bits of a key that hold the index in one dimension.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    lowest: u32,
    width: u32,
}

impl Field {
    /// The index in the key `high | low`, for a key of at most 64 bits.
    #[inline(always)]
    pub(crate) fn reader<K: Index, I: Index>(self, high: u64) -> impl Fn(K) -> I {
        // The work for each key stays in the narrow types, which fill a vector with more lanes.
        let mask = !u64::MAX.unbounded_shl(self.width);
        let from_high: I = (high.unbounded_shr(self.lowest) & mask).cast();
        let is_in_low = self.lowest < bits_of::<K>();
        let shift = if is_in_low { self.lowest } else { 0 };
        let mask: K = if is_in_low { mask.cast() } else { K::ZERO };
        move |low| from_high | (low >> shift & mask).cast()
    }

    /// Fills `indices` from as many keys `high | low`.
    #[inline(always)]
    pub(crate) fn unpack<K: Index, I: Index>(
        self,
        high: u64,
        lows: impl ExactSizeIterator<Item = K>,
        indices: &mut [MaybeUninit<I>],
    ) {
        assert_eq!(lows.len(), indices.len());
        let read = self.reader(high);
        for (index, low) in indices.iter_mut().zip(lows) {
            index.write(read(low));
        }
    }
}

fn bits_of<K>() -> u32 {
    8 * size_of::<K>() as u32
}

impl<T: Element, I: Index> Coo<T, I> {
    /// The length of a key: an entry's indices side by side, the first in the highest bits.
    pub(crate) fn key_bits(&self) -> u32 {
        self.shape[..self.sparse_dim].iter().map(|&size| width(size)).sum()
    }

    pub(crate) fn field(&self, dim: usize) -> Field {
        let lowest = self.shape[dim + 1..self.sparse_dim].iter().map(|&size| width(size)).sum();
        Field { lowest, width: width(self.shape[dim]) }
    }
}

// SAFETY: a tensor's indices are within its shape, and never change while it is borrowed.
unsafe impl<T: Element, I: Index> Keys for Coo<T, I> {
    /// Longer keys lose their lowest bits.
    fn bits(&self) -> u32 {
        self.key_bits().min(64)
    }

    #[inline(always)]
    fn write<K: Index>(&self, first: usize, lowest: u32, keys: &mut [K]) {
        let lowest = lowest + self.key_bits().saturating_sub(64);
        let mut is_first = true;
        for dim in 0..self.sparse_dim {
            let field = self.field(dim);
            let left = field.lowest.saturating_sub(lowest);
            let right = lowest.saturating_sub(field.lowest);
            if right < field.width && left < bits_of::<K>() {
                for (key, &index) in keys.iter_mut().zip(&self.indices_of(dim)[first..]) {
                    let bits = (index >> right).cast::<K>() << left;
                    *key = if is_first { bits } else { *key | bits };
                }
                is_first = false;
            }
        }
        if is_first {
            keys.fill(K::ZERO);
        }
    }

    #[inline(always)]
    fn prefetch(&self, entry: usize) {
        for dim in 0..self.sparse_dim.min(2) {
            prefetch(self.indices.as_ptr().wrapping_add(dim * self.nnz + entry));
        }
    }
}
