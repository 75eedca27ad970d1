//! The gradient: reading a dense array at the positions of the entries.

use crate::parallel::take;
use crate::simd::{Simd, prefetch_run};
use crate::sparse::SparseTensor;
use crate::sparse::chunks::for_located_chunks;
use crate::sparse::offsets::PADDING;
use crate::tensor::row_major_strides;
use crate::{Element, parallel};

const ENTRIES_PER_THREAD: usize = 1 << 13;

/// Overwrites `values` with what `dense` holds at the positions of the entries of `x`.
pub(super) fn gather<T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    dense: &[T],
    mut values: &mut [T],
) {
    if values.is_empty() {
        return;
    }
    let strides = row_major_strides(x.shape());
    let block: usize = x.shape()[x.addressed_dims()..].iter().product();
    let count = parallel::part_count(values.len(), ENTRIES_PER_THREAD * block.min(8));
    let parts = parallel::ranges(values.len() / block, count)
        .map(|entries| (entries.clone(), take(&mut values, entries.len() * block)));
    parallel::for_each(parts, |(entries, mut values)| {
        for_located_chunks(
            simd,
            x,
            [&strides],
            entries,
            #[inline(always)]
            |_, [offsets]| {
                let values = take(&mut values, offsets.len() * block);
                offsets.iter().for_each(|&offset| prefetch_run(dense, offset, 1));
                if block == 1 {
                    for (value, &offset) in values.iter_mut().zip(offsets) {
                        *value = dense.get(offset).copied().unwrap_or(T::ZERO);
                    }
                    return;
                }
                for (values, &offset) in values.chunks_mut(block).zip(offsets) {
                    match offset {
                        PADDING => values.fill(T::ZERO),
                        _ => values.copy_from_slice(&dense[offset..][..block]),
                    }
                }
            },
        );
    });
}
