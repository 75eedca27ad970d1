//! Groups entries into buckets by the top bits of their keys, in one stable, parallel pass.
//!
//! A bucket's number stands for the top bits, so only the low bits are stored. They often fit in 32.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::Index;
use crate::simd::{LANES, LINE, Simd, indices, prefetch};
use crate::{Buffer, Caches, Element, parallel};

pub(crate) const ENTRIES_PER_THREAD: usize = 8192;
/// Entries whose keys are computed at once, in vectors.
const CHUNK: usize = 256;

/// A key for each entry of a list.
///
/// # Safety
/// Each key has at most [`bits`](Self::bits) bits, and is the same at every call.
pub(crate) unsafe trait Keys: Sync {
    /// At most 64.
    fn bits(&self) -> u32;
    /// For each entry from `first` on, writes as many bits of its key from `lowest` up as `K` holds.
    fn write<K: Index>(&self, first: usize, lowest: u32, keys: &mut [K]);
    /// Asks for the memory that an entry's key comes from. The entry need not exist.
    fn prefetch(&self, entry: usize);
}

/// The low bits of a key, and a value. The alignment lets one instruction move both.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(crate) struct Entry<K, S> {
    pub(crate) key: K,
    pub(crate) value: S,
}

pub(crate) struct Dealt<K, S> {
    pub(crate) entries: Buffer<Entry<K, S>>,
    /// Where each bucket starts, and where the last one ends.
    pub(crate) starts: Vec<usize>,
}

/// With more bits than this, the ends of the buckets would not all stay in the cache.
pub(crate) fn most_bucket_bits(caches: &Caches) -> u32 {
    (caches.second / (8 * LINE)).ilog2()
}

/// Deals `values` by the bits of their keys above the `low_bits`, which `K` must hold.
pub(crate) fn deal<K: Index, T: Element>(
    simd: Simd,
    keys: &impl Keys,
    low_bits: u32,
    values: &[T],
) -> Dealt<K, T::Accumulator> {
    let len = values.len();
    let buckets = 1 << (keys.bits() - low_bits);
    let count = parallel::part_count(len, ENTRIES_PER_THREAD.max(16 * buckets));
    // The spare line keeps the threads' cursors apart.
    let pitch = buckets + LINE / size_of::<usize>();
    let mut cursors = vec![0; count * pitch];
    let parts = parallel::ranges(len, count).zip(cursors.chunks_mut(pitch));
    parallel::for_each(parts, |(entries, counts)| match &mut counts[..buckets] {
        [only] => *only = entries.len(),
        counts => simd.run(
            #[inline(always)]
            || count_buckets(keys, low_bits, entries, counts),
        ),
    });

    // Each count becomes the cursor of its thread's part of its bucket.
    let mut starts = vec![0; buckets + 1];
    let mut end = 0;
    for bucket in 0..buckets {
        for cursor in cursors[bucket..].iter_mut().step_by(pitch) {
            end += std::mem::replace(cursor, end);
        }
        starts[bucket + 1] = end;
    }

    let mut entries = Buffer::unwritten(len);
    let slots = &Slots(entries.as_mut_ptr());
    let parts = parallel::ranges(len, count).zip(cursors.chunks_mut(pitch));
    parallel::for_each(parts, |(entries, cursors)| {
        // SAFETY: these are the keys that were counted, so each cursor stays in its own part.
        simd.run(
            #[inline(always)]
            || unsafe { slots.fill(keys, low_bits, values, entries, cursors) },
        );
    });
    // SAFETY: the parts of the buckets cover all positions, and each has been filled.
    Dealt { entries: unsafe { entries.into_written(len) }, starts }
}

#[inline(always)]
fn count_buckets(keys: &impl Keys, low_bits: u32, entries: Range<usize>, counts: &mut [usize]) {
    let mut buckets = [0; CHUNK];
    for first in entries.clone().step_by(CHUNK) {
        let buckets = &mut buckets[..CHUNK.min(entries.end - first)];
        keys.write(first, low_bits, buckets);
        for_buckets(
            buckets,
            #[inline(always)]
            |at| keys.prefetch(first + 2 * CHUNK + at),
            #[inline(always)]
            |_, bucket| counts[bucket] += 1,
        );
    }
}

/// Calls `visit` with each position and its bucket, and `prefetch` once for each line of them.
///
/// Prefetches that are spread out like this keep the memory busy, where a burst would stall.
#[inline(always)]
fn for_buckets(buckets: &[u32], prefetch: impl Fn(usize), mut visit: impl FnMut(usize, usize)) {
    let (lines, rest) = buckets.as_chunks::<{ 2 * LANES }>();
    for (first, line) in (0..).step_by(2 * LANES).zip(lines) {
        prefetch(first);
        for (half, buckets) in line.as_chunks().0.iter().enumerate() {
            for (lane, bucket) in indices(buckets).into_iter().enumerate() {
                visit(first + half * LANES + lane, bucket);
            }
        }
    }
    for (at, &bucket) in (buckets.len() - rest.len()..).zip(rest) {
        visit(at, bucket as usize);
    }
}

/// The array that all threads deal into, each at its own positions.
struct Slots<K, S>(*mut MaybeUninit<Entry<K, S>>);

// SAFETY: no two threads write the same position.
unsafe impl<K: Send, S: Send> Sync for Slots<K, S> {}

impl<K: Index, S: Element> Slots<K, S> {
    /// # Safety
    /// There is a cursor for each bucket. Every position that one passes is in the array, and is no
    /// other thread's.
    #[inline(always)]
    unsafe fn fill<T: Element>(
        &self,
        keys: &impl Keys,
        low_bits: u32,
        values: &[T],
        entries: Range<usize>,
        cursors: &mut [usize],
    ) {
        let slots = self.0;
        let mut buckets = [0; CHUNK];
        let mut lows = [K::ZERO; CHUNK];
        let mut chunk = [MaybeUninit::uninit(); CHUNK];
        for first in entries.clone().step_by(CHUNK) {
            let len = CHUNK.min(entries.end - first);
            keys.write(first, 0, &mut lows[..len]);
            for ((entry, &key), value) in chunk.iter_mut().zip(&lows).zip(&values[first..][..len]) {
                entry.write(Entry { key, value: value.cast() });
            }
            if keys.bits() == low_bits {
                // SAFETY: in the only bucket, each entry keeps its own position.
                unsafe { slots.add(first).copy_from_nonoverlapping(chunk.as_ptr(), len) };
                continue;
            }
            keys.write(first, low_bits, &mut buckets[..len]);
            for_buckets(
                &buckets[..len],
                #[inline(always)]
                |at| {
                    keys.prefetch(first + CHUNK + at);
                    prefetch(values.as_ptr().wrapping_add(first + CHUNK + at));
                },
                // SAFETY: as the caller promises, and `at` is below `len`.
                #[inline(always)]
                |at, bucket| unsafe {
                    let cursor = cursors.get_unchecked_mut(bucket);
                    let slot = slots.add(*cursor);
                    *cursor += 1;
                    slot.copy_from_nonoverlapping(chunk.as_ptr().add(at), 1);
                    // The hardware follows only a few streams.
                    prefetch(slot.wrapping_byte_add(LINE));
                },
            );
        }
    }
}
