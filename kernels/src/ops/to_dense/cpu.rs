//! Each thread owns a stretch of the output, and writes it in one pass. Where it pays, single values
//! in no order are first dealt into buckets by their positions.

use std::marker::PhantomData;
use std::ops::Range;

use super::writers::{InPlace, Streamed, Writer};
use crate::arithmetic::{add_to, with_sums};
use crate::parallel::take;
use crate::simd::{LINE, Simd};
use crate::sparse::deal::{Dealt, Entry, Keys, deal, most_bucket_bits};
use crate::sparse::keys::width;
use crate::sparse::offsets::{CHUNK, PADDING, for_located_chunks};
use crate::sparse::{Index, SparseTensor};
use crate::tensor::row_major_strides;
use crate::{Element, Result, parallel};

const BYTES_PER_THREAD: usize = 1 << 18;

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
    let offsets =
        Offsets { x, strides: row_major_strides(x.shape()), len: out.len(), element: PhantomData };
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
    if size_of_val(out) <= simd.caches.second / 2 {
        bytemuck::fill_zeroes(out);
        let add = |entry: usize, at: usize| {
            add_to(&mut out[at * block..], &values[entry * block..][..block])
        };
        if x.try_for_positions(0..values.len() / block, add) {
            return;
        }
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

fn dealt<T: Element>(
    simd: Simd,
    offsets: &impl Keys,
    values: &[T],
    mut out: &mut [T::Accumulator],
    streams: bool,
) {
    // A streamed window must fit the first level. In place the second will do, with fewer buckets.
    let window_bytes = if streams { simd.caches.first / 2 } else { simd.caches.second / 4 };
    let least_bits = (window_bytes / size_of::<T::Accumulator>()).ilog2();
    let low_bits = offsets
        .bits()
        .saturating_sub(most_bucket_bits(simd.caches))
        .clamp(least_bits, u32::BITS - 1);
    let Dealt { entries, starts } = deal::<u32, T>(simd, offsets, low_bits, values);
    let window = 1 << low_bits;
    let count = parallel::part_count(size_of_val(out), BYTES_PER_THREAD);
    let parts = parallel::ranges(out.len().div_ceil(window), count).map(|buckets| {
        let len = out.len().min(buckets.len() * window);
        (&starts[buckets.start..=buckets.end], take(&mut out, len))
    });
    parallel::for_each(parts, |(starts, out)| {
        if streams {
            write_buckets(&entries, starts, window, Streamed::new(out, window));
        } else {
            write_buckets(&entries, starts, window, InPlace::new(simd, out));
        }
    });
}

fn write_buckets<S: Element>(
    entries: &[Entry<u32, S>],
    starts: &[usize],
    window: usize,
    mut writer: impl Writer<S>,
) {
    for (bucket, ends) in starts.windows(2).enumerate() {
        for entry in &entries[ends[0]..ends[1]] {
            writer.add(bucket * window + (entry.key.index() & (window - 1)), entry.value);
        }
    }
    writer.finish();
}

/// The entries' offsets in an output of `len` elements. Padding has the offset `len`.
struct Offsets<'a, X, T> {
    x: &'a X,
    strides: Vec<usize>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element, X: SparseTensor<T>> Offsets<'_, X, T> {
    /// Whether a sample of the entries is in order.
    fn look_sorted(&self, entries: usize) -> bool {
        let samples = (0..entries).step_by(entries / 32 + 1).map(|entry| {
            let mut offset = [0];
            self.x.locate(entry, &self.strides, &mut offset);
            offset[0]
        });
        samples.filter(|&offset| offset != PADDING).is_sorted()
    }
}

// SAFETY: no key is past `len`, and the tensor never changes while it is borrowed.
unsafe impl<T: Element, X: SparseTensor<T>> Keys for Offsets<'_, X, T> {
    fn bits(&self) -> u32 {
        width(self.len + 1)
    }

    #[inline(always)]
    fn write<K: Index>(&self, first: usize, lowest: u32, keys: &mut [K]) {
        let mut offsets = [0; CHUNK];
        for (first, keys) in (first..).step_by(CHUNK).zip(keys.chunks_mut(CHUNK)) {
            self.x.locate(first, &self.strides, &mut offsets[..keys.len()]);
            for (key, &offset) in keys.iter_mut().zip(&offsets) {
                *key = (offset.min(self.len) as u64 >> lowest).cast();
            }
        }
    }

    fn prefetch(&self, _: usize) {}
}
