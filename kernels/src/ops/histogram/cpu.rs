//! Shares the values among threads, and feeds them to a counting loop.

use ndarray::{ArrayViewD, ArrayViewMutD, Axis};

use super::{Bin, Float, tables};
use crate::parallel;
use crate::simd::Simd;

/// The fewest values that are worth a thread.
const VALUES_PER_THREAD: usize = 1 << 16;
/// With fewer values than this, choosing a method takes longer than it saves.
const FEW_VALUES: usize = 1024;
/// How many values are gathered or converted before they are counted.
const CHUNK: usize = 8192;

#[inline]
pub(super) fn histogram<T: Bin>(simd: Simd, x: &[T], counts: &mut [u32]) {
    if x.len() < FEW_VALUES {
        counts.fill(0);
        return tables::plainly(x, counts);
    }
    share(x, counts, |x, counts| accumulate(simd, x, counts));
}

pub(super) fn histc<T: Float>(simd: Simd, x: &[T], min: f64, max: f64, counts: &mut [u32]) {
    let bins = counts.len() as f64;
    let bin_of = move |value: f64| {
        let place = (value - min) * bins / (max - min);
        let place = if place < bins - 1.0 { place } else { bins - 1.0 };
        let place = if (min <= value) & (value <= max) { place } else { -1.0 };
        // SAFETY: `place` lies in `-1..bins`, and `bins` fits an `i32`. A checked cast does not vectorise.
        unsafe { place.to_int_unchecked::<i32>() }
    };
    assert!(min < max && i32::try_from(counts.len()).is_ok());
    share(x, counts, |x, counts| {
        let mut indices = vec![0; x.len().min(CHUNK)];
        for chunk in x.chunks(CHUNK) {
            let indices = &mut indices[..chunk.len()];
            simd.run(
                #[inline(always)]
                || {
                    for (index, &value) in indices.iter_mut().zip(chunk) {
                        *index = bin_of(value.into());
                    }
                },
            );
            accumulate(simd, indices, counts);
        }
    });
}

pub(super) fn batched<T: Bin>(
    simd: Simd,
    x: ArrayViewD<'_, T>,
    mut counts: ArrayViewMutD<'_, u32>,
) {
    if counts.is_empty() {
        return;
    }
    let parts = parallel::part_count(x.len(), VALUES_PER_THREAD);
    let longest = (0..x.ndim() - 1).map(Axis).max_by_key(|&axis| x.len_of(axis));
    match longest.filter(|&axis| parts > 1 && x.len_of(axis) >= parts) {
        Some(axis) => {
            let share = x.len_of(axis).div_ceil(parts);
            let parts =
                x.axis_chunks_iter(axis, share).zip(counts.axis_chunks_iter_mut(axis, share));
            parallel::for_each(parts, |(x, counts)| {
                for_each_row(x, counts, |row, counts| {
                    counts.fill(0);
                    accumulate(simd, row, counts);
                });
            });
        }
        None => for_each_row(x, counts, |row, counts| histogram(simd, row, counts)),
    }
}

/// Calls `count` on each row as slices, copying the rows that are strided.
fn for_each_row<T: Bin>(
    x: ArrayViewD<'_, T>,
    mut counts: ArrayViewMutD<'_, u32>,
    count: impl Fn(&[T], &mut [u32]),
) {
    let (len, bins) = (x.shape()[x.ndim() - 1], counts.shape()[x.ndim() - 1]);
    if let (Some(x), Some(counts), 1..) = (x.as_slice(), counts.as_slice_mut(), len) {
        if len < FEW_VALUES {
            return short_rows(x, len, counts, bins);
        }
        return x.chunks(len).zip(counts.chunks_mut(bins)).for_each(|(x, counts)| count(x, counts));
    }
    let (mut packed_row, mut packed_counts) = (Vec::new(), Vec::new());
    for (row, mut counts) in x.rows().into_iter().zip(counts.rows_mut()) {
        let row = row.as_slice_memory_order().unwrap_or_else(|| {
            packed_row.clear();
            packed_row.extend(&row);
            &packed_row
        });
        if let Some(counts) = counts.as_slice_mut() {
            count(row, counts);
        } else {
            packed_counts.resize(counts.len(), 0);
            count(row, &mut packed_counts);
            counts.assign(&ndarray::aview1(&packed_counts));
        }
    }
}

/// Clears the counts of many rows with one call.
fn short_rows<T: Bin>(x: &[T], len: usize, counts: &mut [u32], bins: usize) {
    const COUNTS_AT_ONCE: usize = 256;
    let rows = (COUNTS_AT_ONCE / bins).max(1);
    for (x, counts) in x.chunks(rows * len).zip(counts.chunks_mut(rows * bins)) {
        counts.fill(0);
        x.chunks(len).zip(counts.chunks_mut(bins)).for_each(|(x, row)| tables::plainly(x, row));
    }
}

/// Sets `counts` to the sum of what `add` counts in the parts of `x`.
fn share<T: Sync>(x: &[T], counts: &mut [u32], add: impl Fn(&[T], &mut [u32]) + Sync) {
    counts.fill(0);
    let bins = counts.len();
    if bins == 0 {
        return;
    }
    // Each further thread has a table to clear and to add.
    let parts = parallel::part_count(x.len(), VALUES_PER_THREAD.max(bins));
    if parts == 1 {
        return add(x, counts);
    }
    // The gap keeps two threads' tables off one pair of cache lines.
    const GAP: usize = 32;
    let mut spare = vec![0; (parts - 1) * (GAP + bins)];
    let tables = spare.chunks_mut(GAP + bins).map(|table| &mut table[GAP..]);
    let tables = std::iter::once(&mut *counts).chain(tables);
    parallel::for_each(x.chunks(x.len().div_ceil(parts)).zip(tables), |(x, table)| add(x, table));
    for table in spare.chunks(GAP + bins) {
        for (count, more) in counts.iter_mut().zip(&table[GAP..]) {
            *count += more;
        }
    }
}

/// Adds the histogram of `x` to `counts`.
fn accumulate<T: Bin>(simd: Simd, x: &[T], counts: &mut [u32]) {
    // Bins past the type's range stay empty.
    let reach = counts.len().min(T::BINS);
    let counts = &mut counts[..reach];
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if super::planes::accumulate_if_faster(simd, x, counts) {
        return;
    }
    tables::accumulate(simd, x, counts);
}
