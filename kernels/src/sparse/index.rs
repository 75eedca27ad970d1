use std::hash::Hash;
use std::ops::{BitAnd, BitOr, Shl, Shr};

use crate::error::ensure;
use crate::{Buffer, Element, Result};

/// The type of a sparse tensor's indices: `u32` or `u64`.
pub trait Index:
    Element
    + bytemuck::Pod
    + Ord
    + Hash
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The largest value of the type.
    const LIMIT: usize;

    /// The index as a `usize`.
    fn index(self) -> usize;
    /// Converts a value that is at most [`LIMIT`](Self::LIMIT).
    fn from_index(value: usize) -> Self;
}

macro_rules! indices {
    ($($type:ty),+) => {$(
        impl Index for $type {
            const LIMIT: usize = <$type>::MAX as usize;

            #[inline(always)]
            fn index(self) -> usize {
                self as usize
            }
            #[inline(always)]
            fn from_index(value: usize) -> Self {
                debug_assert!(value <= Self::LIMIT);
                value as Self
            }
        }
    )+};
}
indices!(u32, u64);

/// Refuses sizes that `I` cannot hold. A size itself must fit, as it marks padding.
pub(crate) fn check_fits<I: Index>(sizes: &[usize]) -> Result<()> {
    for &size in sizes {
        ensure!(size <= I::LIMIT, "{size} is too large for {} indices; use u64", I::DTYPE);
    }
    Ok(())
}

/// Converts indices, saturating so that padding stays padding.
pub(crate) fn convert<I: Index, J: Index>(indices: &[I]) -> Buffer<J> {
    indices.iter().map(|index| J::from_index(index.index().min(J::LIMIT))).collect()
}

/// Checks that `indptr` starts at 0 and never falls, and returns its end.
pub(crate) fn check_indptr<I: Index>(indptr: &[I]) -> Result<usize> {
    ensure!(indptr[0] == I::ZERO, "indptr starts at {:?}, not 0", indptr[0]);
    for (row, ends) in indptr.windows(2).enumerate() {
        ensure!(
            ends[0] <= ends[1],
            "indptr falls from {:?} to {:?} at row {row}",
            ends[0],
            ends[1]
        );
    }
    Ok(indptr[indptr.len() - 1].index())
}

/// Whether the columns rise within every row, that is, fail to rise only where a row starts.
pub(crate) fn rows_rise<I: Index>(indptr: &[I], indices: &[I]) -> bool {
    // Counting in the indices' own type, which can count the entries, keeps the vectors full.
    let pairs = indices.iter().zip(indices.get(1..).unwrap_or_default());
    let falls = pairs.fold(I::ZERO, |falls, (a, b)| falls.plus(I::from_index(usize::from(a >= b))));
    let falls_into_row = |ends: &&[I]| {
        let start = ends[0].index();
        0 < start && ends[0] < ends[1] && indices[start - 1] >= indices[start]
    };
    falls.index() == indptr.windows(2).filter(falls_into_row).count()
}
