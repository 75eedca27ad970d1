//! Entries in no order are dealt into buckets, each for a window of the output that fits a cache.

use std::marker::PhantomData;

use super::writers::{BYTES_PER_THREAD, InPlace, Streamed, Writer};
use crate::parallel::take;
use crate::simd::Simd;
use crate::sparse::chunks::CHUNK;
use crate::sparse::deal::{Dealt, Entry, Keys, deal, most_bucket_bits};
use crate::sparse::keys::width;
use crate::sparse::offsets::PADDING;
use crate::sparse::{Index, SparseTensor};
use crate::tensor::row_major_strides;
use crate::{Element, parallel};

pub(super) fn dealt<T: Element>(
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
pub(super) struct Offsets<'a, X, T> {
    x: &'a X,
    strides: Vec<usize>,
    len: usize,
    element: PhantomData<T>,
}

impl<'a, T: Element, X: SparseTensor<T>> Offsets<'a, X, T> {
    pub(super) fn new(x: &'a X, len: usize) -> Self {
        Self { x, strides: row_major_strides(x.shape()), len, element: PhantomData }
    }

    /// Whether a sample of the entries is in order.
    pub(super) fn look_sorted(&self, entries: usize) -> bool {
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
