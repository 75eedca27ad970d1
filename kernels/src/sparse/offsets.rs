//! Where entries lie in a strided dense array.

use super::Index;
use crate::parallel::take;

/// The offset of an entry that is padding.
pub(crate) const PADDING: usize = usize::MAX;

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
