use crate::arithmetic::{add_to, with_sums};
use crate::parallel::take;
use crate::simd::{Simd, prefetch_run};
use crate::sparse::SparseTensor;
use crate::sparse::offsets::{PADDING, for_located_chunks};
use crate::tensor::row_major_strides;
use crate::{Element, Result, parallel};

/// Entries that are added between two steps of clearing.
const GROUP: usize = 32;
const BYTES_PER_THREAD: usize = 1 << 18;
/// An output of this size stays in the cache anyway.
const CACHED_BYTES: usize = 1 << 17;
const ENTRIES_PER_THREAD: usize = 1 << 13;

/// Overwrites `out` with `values` at the positions of the entries of `x`.
pub(super) fn scatter<T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    values: &[T],
    out: &mut [T],
) -> Result<()> {
    with_sums(out, |sums| scatter_sums(simd, x, values, sums))
}

/// Each thread owns a stretch of `out`, and reads all entries that may fall in it.
fn scatter_sums<S: Element, T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    values: &[T],
    mut out: &mut [S],
) {
    if out.is_empty() {
        return;
    }
    let strides = row_major_strides(x.shape());
    let block: usize = x.shape()[x.addressed_dims()..].iter().product();
    let leading_stride = strides.first().copied().unwrap_or(1);
    let count = parallel::part_count(size_of_val(out), BYTES_PER_THREAD);
    let parts = parallel::ranges(out.len() / block, count)
        .map(|blocks| (blocks.start * block, take(&mut out, blocks.len() * block)));
    parallel::for_each(parts, |(start, out)| {
        let leading = start / leading_stride..(start + out.len()).div_ceil(leading_stride);
        let known = x.entries_within(leading);
        let is_scattered = known.is_none() && size_of_val(out) > CACHED_BYTES;
        // Clearing only as far as the entries have come leaves it in the cache, if they are sorted.
        let mut cleared = if size_of_val(out) <= CACHED_BYTES { out.len() } else { 0 };
        bytemuck::fill_zeroes(&mut out[..cleared]);
        let entries = known.unwrap_or(0..values.len() / block);
        for_located_chunks(
            simd,
            x,
            [&strides],
            entries,
            #[inline(always)]
            |first, [offsets]| {
                let mut part = Part { start, block, out: &mut *out, cleared };
                for (first, group) in (first..).step_by(GROUP).zip(offsets.chunks(GROUP)) {
                    if is_scattered {
                        group.iter().for_each(|offset| {
                            prefetch_run(part.out, part.own(*offset).unwrap_or(0), 1)
                        });
                    }
                    part.add(group, &values[first * block..]);
                }
                cleared = part.cleared;
            },
        );
        clear(&mut out[cleared..]);
    });
}

/// One thread's stretch of the output, which begins at offset `start`.
struct Part<'a, S> {
    start: usize,
    block: usize,
    out: &'a mut [S],
    cleared: usize,
}

impl<S: Element> Part<'_, S> {
    /// The position in this stretch, unless the offset is another thread's or padding.
    #[inline(always)]
    fn own(&self, offset: usize) -> Option<usize> {
        Some(offset.wrapping_sub(self.start)).filter(|&at| at < self.out.len())
    }

    #[inline(always)]
    fn add<T: Element>(&mut self, offsets: &[usize], values: &[T]) {
        let block = self.block;
        if self.cleared < self.out.len() {
            let ends = offsets.iter().map(|&offset| self.own(offset).map_or(0, |at| at + block));
            let end = ends.fold(self.cleared, usize::max);
            let end = end.next_multiple_of(64 / size_of::<S>()).min(self.out.len());
            clear(&mut self.out[self.cleared..end]);
            self.cleared = end;
        }
        if block == 1 {
            for (&offset, value) in offsets.iter().zip(values) {
                if let Some(at) = self.own(offset) {
                    self.out[at] = self.out[at].plus(value.cast());
                }
            }
        } else {
            for (&offset, values) in offsets.iter().zip(values.chunks(block)) {
                if let Some(at) = self.own(offset) {
                    add_to(&mut self.out[at..], values);
                }
            }
        }
    }
}

/// Writes zeros.
#[inline(always)]
fn clear<T: Element>(out: &mut [T]) {
    // Skylake servers have AVX-512 without VBMI. Their `memset` is slower than prefetched stores.
    #[cfg(target_arch = "x86_64")]
    let out = if is_x86_feature_detected!("avx512f") && !is_x86_feature_detected!("avx512vbmi") {
        const AHEAD_BYTES: usize = 2048;
        let mut lines = out.chunks_exact_mut(64 / size_of::<T>());
        for line in &mut lines {
            prefetch_run(line, AHEAD_BYTES / size_of::<T>(), 1);
            line.fill(T::ZERO);
        }
        lines.into_remainder()
    } else {
        out
    };
    bytemuck::fill_zeroes(out);
}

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
