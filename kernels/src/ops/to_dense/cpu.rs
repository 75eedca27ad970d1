//! Each thread owns a stretch of the output, and writes it in one pass. Where it pays, single values
//! in no order are first [dealt](super::dealt) by their positions.

use std::ops::Range;

use super::dealt::{Offsets, dealt};
use super::writers::{BYTES_PER_THREAD, InPlace, Streamed, Writer};
use crate::arithmetic::{add_to, with_sums};
use crate::parallel::take;
use crate::simd::{LINE, Simd};
use crate::sparse::SparseTensor;
use crate::sparse::chunks::for_located_chunks;
use crate::tensor::row_major_strides;
use crate::{Element, Result, parallel};

/// Overwrites `out` with `values` at the positions of the entries of `x`.
#[inline]
pub(super) fn scatter<T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    values: &[T],
    out: &mut [T],
) -> Result<()> {
    with_sums(out, |out| {
        let block = x.shape()[x.addressed_dims()..].iter().product();
        if out.is_empty() {
        } else if block > 1 {
            in_blocks(simd, x, values, block, out);
        } else if size_of_val(out) <= simd.caches.second / 2 {
            in_one_go(simd, x, values, out);
        } else {
            in_memory(simd, x, values, out);
        }
    })
}

/// Calls `visit` with the offset, or `PADDING`, and the value of each of some entries without blocks.
#[inline(always)]
fn for_offsets<T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    values: &[T],
    entries: Range<usize>,
    mut visit: impl FnMut(usize, T::Accumulator),
) {
    if !x.try_for_positions(
        entries.clone(),
        #[inline(always)]
        |entry, at| visit(at, values[entry].cast()),
    ) {
        let strides = row_major_strides(x.shape());
        for_located_chunks(
            simd,
            x,
            [&strides],
            entries,
            #[inline(always)]
            |first, [offsets]| {
                for (&at, value) in offsets.iter().zip(&values[first..]) {
                    visit(at, value.cast());
                }
            },
        );
    }
}

/// Clears the whole output, and then adds each entry.
#[inline]
fn in_one_go<T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    values: &[T],
    out: &mut [T::Accumulator],
) {
    bytemuck::fill_zeroes(out);
    for_offsets(
        simd,
        x,
        values,
        0..values.len(),
        #[inline(always)]
        move |at, value| {
            if let Some(sum) = out.get_mut(at) {
                *sum = sum.plus(value);
            }
        },
    );
}

#[inline(never)]
fn in_memory<T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    values: &[T],
    out: &mut [T::Accumulator],
) {
    let offsets = Offsets::new(x, out.len());
    let is_large = simd.caches.favours_streaming(size_of_val(out));
    // With few entries, clearing everything and then adding them beats streaming.
    let streams = is_large && values.len() >= size_of_val(out) / (16 * LINE);
    if x.entries_within(0..0).is_none() && !offsets.look_sorted(values.len()) {
        // Dealing an entry costs more than a hit in the last level, unless many threads share the work.
        let threads = parallel::part_count(size_of_val(out), BYTES_PER_THREAD);
        return if streams || threads >= 4 {
            dealt(simd, &offsets, values, out, streams)
        } else {
            in_one_go(simd, x, values, out)
        };
    }
    for_stretches(x, 1, values.len(), out, |start, entries, out| {
        if streams && x.is_ordered() {
            let window = simd.caches.first / 4 / size_of::<T::Accumulator>();
            return write_entries(simd, x, values, entries, start, Streamed::new(out, window));
        }
        let mut writer = InPlace::new(simd, out);
        if is_large {
            writer.clear_at_once();
        }
        write_entries(simd, x, values, entries, start, writer);
    });
}

fn write_entries<T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    values: &[T],
    entries: Range<usize>,
    start: usize,
    mut writer: impl Writer<T::Accumulator>,
) {
    for_offsets(
        simd,
        x,
        values,
        entries,
        #[inline(always)]
        |at, value| writer.add(at.wrapping_sub(start), value),
    );
    writer.finish();
}

/// Runs `work` in parallel on stretches of `out`, with the offset of each and the entries that may fall in it.
fn for_stretches<T: Element, S: Element>(
    x: &impl SparseTensor<T>,
    block: usize,
    entries: usize,
    mut out: &mut [S],
    work: impl Fn(usize, Range<usize>, &mut [S]) + Sync,
) {
    let leading_stride: usize = x.shape().iter().skip(1).product();
    let count = parallel::part_count(size_of_val(out), BYTES_PER_THREAD);
    let parts = parallel::ranges(out.len() / block, count)
        .map(|blocks| (blocks.start * block, take(&mut out, blocks.len() * block)));
    parallel::for_each(parts, |(start, out)| {
        let leading = start / leading_stride..(start + out.len()).div_ceil(leading_stride);
        work(start, x.entries_within(leading).unwrap_or(0..entries), out);
    });
}

fn in_blocks<T: Element>(
    simd: Simd,
    x: &impl SparseTensor<T>,
    values: &[T],
    block: usize,
    out: &mut [T::Accumulator],
) {
    /// Blocks that are asked for together.
    const GROUP: usize = 32;
    let has_positions = x.try_for_positions(0..0, |_, _| {});
    if has_positions && size_of_val(out) <= simd.caches.second / 2 {
        bytemuck::fill_zeroes(out);
        x.try_for_positions(0..values.len() / block, |entry, at| {
            add_to(&mut out[at * block..], &values[entry * block..][..block]);
        });
        return;
    }
    let is_large = simd.caches.favours_streaming(size_of_val(out));
    let strides = row_major_strides(x.shape());
    for_stretches(x, block, values.len() / block, out, |start, entries, out| {
        let mut writer = InPlace::new(simd, out);
        if is_large {
            writer.clear_at_once();
        }
        for_located_chunks(
            simd,
            x,
            [&strides],
            entries,
            #[inline(always)]
            |first, [offsets]| {
                let mut blocks = values[first * block..].chunks(block);
                for group in offsets.chunks(GROUP) {
                    group.iter().for_each(|at| writer.prefetch(at.wrapping_sub(start)));
                    for (at, values) in group.iter().zip(&mut blocks) {
                        writer.add_block(at.wrapping_sub(start), values);
                    }
                }
            },
        );
        writer.finish();
    });
}
