//! Where entries lie in a strided dense array, a chunk of them at a time.

use std::ops::Range;

use super::{Entries, Index};
use crate::parallel::take;
use crate::simd::Simd;

/// The offset of an entry that is padding.
pub(crate) const PADDING: usize = usize::MAX;

/// The most entries that are located at once.
pub(crate) const CHUNK: usize = 256;

/// Calls `visit` with the first entry of each chunk of `entries`, and its offsets under each of `strides`.
pub(crate) fn for_located_chunks<const N: usize>(
    simd: Simd,
    x: &impl Entries,
    strides: [&[usize]; N],
    entries: Range<usize>,
    mut visit: impl FnMut(usize, [&[usize]; N]),
) {
    let mut offsets = [[0; CHUNK]; N];
    for first in entries.clone().step_by(CHUNK) {
        let len = CHUNK.min(entries.end - first);
        for (offsets, strides) in offsets.iter_mut().zip(strides) {
            locate(simd, x, first, strides, &mut offsets[..len]);
        }
        simd.run(
            #[inline(always)]
            || visit(first, offsets.each_ref().map(|offsets| &offsets[..len])),
        );
    }
}

fn locate(simd: Simd, x: &impl Entries, first: usize, strides: &[usize], offsets: &mut [usize]) {
    simd.run(
        #[inline(always)]
        || x.locate(first, strides, offsets),
    );
}

/// Cuts the offsets of the entries from `first` on where batches end. Each piece comes with its
/// batch, its first entry within the batch, and the batch's own offset.
#[inline(always)]
pub(super) fn split_by_batch<'a>(
    batch_shape: &[usize],
    nse: usize,
    mut first: usize,
    strides: &[usize],
    mut offsets: &'a mut [usize],
) -> impl Iterator<Item = (usize, usize, usize, &'a mut [usize])> {
    std::iter::from_fn(move || {
        (!offsets.is_empty()).then(|| {
            let (batch, start) = (first / nse, first % nse);
            let len = offsets.len().min(nse - start);
            first += len;
            (batch, start, strided_offset(batch, batch_shape, strides), take(&mut offsets, len))
        })
    })
}

/// [`Entries::locate`] for one batch of coordinates at offset `base`.
#[inline(always)]
pub(super) fn locate_tuples<I: Index>(
    indices: &[I],
    sizes: &[usize],
    strides: &[usize],
    base: usize,
    offsets: &mut [usize],
) {
    let strides = &strides[..sizes.len()];
    for (offset, at) in offsets.iter_mut().zip(indices.chunks_exact(sizes.len())) {
        let (mut sum, mut is_padding) = (base, false);
        for dim in 0..sizes.len() {
            sum = sum.wrapping_add(at[dim].index().wrapping_mul(strides[dim]));
            is_padding |= at[dim].index() >= sizes[dim];
        }
        *offset = if is_padding { PADDING } else { sum };
    }
}

/// [`Entries::locate`] for one compressed matrix at offset `base`.
#[inline(always)]
pub(super) fn locate_in_rows<I: Index>(
    indptr: &[I],
    indices: &[I],
    cols: usize,
    mut first: usize,
    base: usize,
    strides: &[usize],
    mut offsets: &mut [usize],
) {
    let first_row = indptr[1..].partition_point(|end| end.index() <= first);
    for (row, end) in indptr[1..].iter().enumerate().skip(first_row) {
        let len = offsets.len().min(end.index() - first);
        let (base, stride) = (base + row * strides[0], strides[1]);
        for (offset, col) in take(&mut offsets, len).iter_mut().zip(&indices[first..]) {
            *offset = if col.index() < cols { base + col.index() * stride } else { PADDING };
        }
        if offsets.is_empty() {
            return;
        }
        first += len;
    }
    offsets.fill(PADDING);
}

/// The offset under `strides` of a position in a row-major array.
pub(crate) fn strided_offset(mut position: usize, shape: &[usize], strides: &[usize]) -> usize {
    let mut offset = 0;
    for (size, stride) in shape.iter().zip(strides).rev() {
        offset += position % size * stride;
        position /= size;
    }
    offset
}
