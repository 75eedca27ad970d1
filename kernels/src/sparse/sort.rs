//! A stable, parallel radix sort of keys with values.
//!
//! One pass over memory deals the entries into buckets by their top bits. Each bucket then fits in
//! the cache, where it is sorted digit by digit and written back in place. A bucket's number stands
//! for the top bits, so only the low bits are stored, and they often fit in 32.

use std::ops::Range;
use std::slice;

use super::Index;
use super::keys::{mask, width};
use crate::parallel::{balanced_ranges, close_gaps, take};
use crate::simd::Simd;
use crate::simd::prefetch_run;
use crate::{Buffer, Element, parallel};

/// Entries in a bucket, on average, so that it and its scratch stay in the first-level cache.
const BUCKET_LEN: usize = 1024;
/// More buckets than this would thrash the cache while they are filled.
const MAX_BUCKET_BITS: u32 = 10;
const MAX_DIGIT_BITS: u32 = 11;
/// Up to this length, comparing beats counting.
const SHORT: usize = 48;
const CHUNK: usize = 256;
const ENTRIES_PER_THREAD: usize = 8192;

/// `source(first, bits, keys)` writes the top `bits` bits of the keys of the entries from `first` on.
/// It must give the same keys each time.
pub(crate) type KeySource<'a> = &'a (dyn Fn(usize, u32, &mut [u64]) + Sync);

/// What becomes of entries with equal keys.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Duplicates {
    Keep,
    /// They are added up in stored order.
    Sum,
}

/// Entries in the order of their keys.
pub(crate) struct Sorted<K, T> {
    /// The low bits of each key.
    pub(crate) lows: Buffer<K>,
    pub(crate) values: Buffer<T>,
    /// The high bits, in place, that each range of entries shares.
    pub(crate) buckets: Vec<(u64, Range<usize>)>,
}

/// The number of top bits that choose a bucket, unless `K` is too short for the rest.
pub(crate) fn bucket_bits(len: usize, key_bits: u32) -> u32 {
    width(len / BUCKET_LEN).min(MAX_BUCKET_BITS).min(key_bits)
}

/// Sorts `values` by keys of at most 64 bits. The top bits that `K` cannot hold choose the bucket.
pub(crate) fn sort<K: Index, T: Element>(
    simd: Simd,
    source: KeySource,
    key_bits: u32,
    values: &[T],
    duplicates: Duplicates,
) -> Sorted<K, T> {
    let low_bits = (key_bits - bucket_bits(values.len(), key_bits)).min(width(K::LIMIT).min(63));
    let (mut lows, mut values, starts) = deal::<K, T>(simd, source, key_bits, low_bits, values);

    let mut lens = vec![0; starts.len() - 1];
    let count = parallel::part_count(values.len(), ENTRIES_PER_THREAD);
    let shares = Vec::from_iter(balanced_ranges(lens.len(), count, |bucket| starts[bucket]));
    let mut rest = (&mut lows[..], &mut values[..], &mut lens[..]);
    let parts = shares.iter().map(|share| {
        let len = starts[share.end] - starts[share.start];
        let starts = &starts[share.start..=share.end];
        (starts, take(&mut rest.0, len), take(&mut rest.1, len), take(&mut rest.2, share.len()))
    });
    parallel::for_each(parts, |(starts, lows, values, lens)| {
        let (mut sorter, mut written) = (BucketSorter::default(), 0);
        for (ends, len) in starts.windows(2).zip(lens) {
            let bucket = ends[0] - starts[0]..ends[1] - starts[0];
            let sorted = sorter.sort(simd, &lows[bucket.clone()], &values[bucket], low_bits);
            *len = write_back(sorted, duplicates, &mut lows[written..], &mut values[written..]);
            written += *len;
        }
    });

    let filled =
        Vec::from_iter(shares.into_iter().map(|share| {
            starts[share.start]..starts[share.start] + lens[share].iter().sum::<usize>()
        }));
    close_gaps(&mut lows, &filled);
    close_gaps(&mut values, &filled);
    let mut end = 0;
    let buckets = (0_u64..).zip(lens).filter(|&(_, len)| len > 0).map(|(bucket, len)| {
        end += len;
        (bucket << low_bits, end - len..end)
    });
    Sorted { lows, values, buckets: buckets.collect() }
}

/// The arrays that all threads deal into, each at its own positions.
#[derive(Clone, Copy)]
struct Slots<K, T>(*mut K, *mut T);

// SAFETY: no two threads write the same position.
unsafe impl<K: Send, T: Send> Sync for Slots<K, T> {}

/// Groups the entries by bucket. Returns the low bits, the values and where each bucket starts.
fn deal<K: Index, T: Element>(
    simd: Simd,
    source: KeySource,
    key_bits: u32,
    low_bits: u32,
    values: &[T],
) -> (Buffer<K>, Buffer<T>, Vec<usize>) {
    let (len, buckets) = (values.len(), 1 << (key_bits - low_bits));
    let count = parallel::part_count(len, ENTRIES_PER_THREAD.max(16 * buckets));
    let mut counts = vec![vec![0; buckets]; count];
    parallel::for_each(parallel::ranges(len, count).zip(&mut counts), |(entries, counts)| {
        for_chunks(source, key_bits - low_bits, entries, |_, buckets| {
            buckets.iter().for_each(|&bucket| counts[bucket as usize] += 1);
        });
    });

    // Each count becomes the cursor of its thread's part of its bucket.
    let (mut starts, mut start) = (vec![0], 0);
    for bucket in 0..buckets {
        for counts in &mut counts {
            (counts[bucket], start) = (start, start + counts[bucket]);
        }
        starts.push(start);
    }
    let (mut lows, mut dealt) = (Buffer::zeros(len), Buffer::zeros(len));
    let slots = &Slots(lows.as_mut_ptr(), dealt.as_mut_ptr());
    parallel::for_each(parallel::ranges(len, count).zip(counts), |(entries, mut cursors)| {
        for_chunks(source, key_bits, entries, |first, keys| {
            // SAFETY: these are the keys that were counted, so each cursor stays in its own part.
            simd.run(
                #[inline(always)]
                || unsafe { slots.fill(keys, &values[first..], low_bits, &mut cursors) },
            );
        });
    });
    (lows, dealt, starts)
}

fn for_chunks(
    source: KeySource,
    bits: u32,
    entries: Range<usize>,
    mut visit: impl FnMut(usize, &[u64]),
) {
    let mut keys = [0; CHUNK];
    for first in entries.clone().step_by(CHUNK) {
        let keys = &mut keys[..CHUNK.min(entries.end - first)];
        source(first, bits, keys);
        visit(first, keys);
    }
}

impl<K: Index, T: Element> Slots<K, T> {
    /// # Safety
    /// Every position that a cursor passes is in both arrays, and is no other thread's.
    #[inline(always)]
    unsafe fn fill(self, keys: &[u64], values: &[T], low_bits: u32, cursors: &mut [usize]) {
        let mask = mask(low_bits);
        for (&key, &value) in keys.iter().zip(values) {
            let cursor = &mut cursors[(key >> low_bits) as usize];
            // SAFETY: as the caller promises.
            unsafe {
                let (low, slot) = (self.0.add(*cursor), self.1.add(*cursor));
                *cursor += 1;
                (*low, *slot) = (K::from_index((key & mask) as usize), value);
                // The hardware follows only a few streams.
                prefetch_run(slice::from_ref(&*low), 32 / size_of::<K>(), 1);
                prefetch_run(slice::from_ref(&*slot), 32 / size_of::<T>(), 1);
            }
        }
    }
}

/// Scratch memory, kept from one bucket to the next.
#[derive(Default)]
struct BucketSorter<K, T> {
    entries: Vec<(K, T)>,
    spare: Vec<(K, T)>,
    cursors: Vec<usize>,
}

impl<K: Index, T: Element> BucketSorter<K, T> {
    fn sort(&mut self, simd: Simd, keys: &[K], values: &[T], bits: u32) -> &[(K, T)] {
        let Self { entries, spare, cursors } = self;
        let len = keys.len();
        entries.clear();
        entries.extend(keys.iter().copied().zip(values.iter().copied()));
        if keys.is_sorted() {
            return entries;
        }
        if len <= SHORT {
            entries.sort_by_key(|entry| entry.0);
            return entries;
        }
        spare.resize(len, Default::default());
        let passes = bits.div_ceil(width(len).min(MAX_DIGIT_BITS));
        let digit_bits = bits.div_ceil(passes);
        cursors.resize(1 << digit_bits, 0);
        for pass in 0..passes {
            simd.run(
                #[inline(always)]
                || sort_by_digit(entries, spare, pass * digit_bits, cursors),
            );
            std::mem::swap(entries, spare);
        }
        entries
    }
}

/// A counting sort by the digit at bit `shift`. There is a cursor for each value of the digit.
#[inline(always)]
fn sort_by_digit<K: Index, T: Element>(
    from: &[(K, T)],
    to: &mut [(K, T)],
    shift: u32,
    cursors: &mut [usize],
) {
    assert!(!cursors.is_empty());
    let mask = cursors.len() - 1;
    let digit = |key: K| key.index() >> shift & mask;
    cursors.fill(0);
    unrolled(
        from,
        #[inline(always)]
        |entry| cursors[digit(entry.0)] += 1,
    );
    let mut start = 0;
    for cursor in cursors.iter_mut() {
        (*cursor, start) = (start, start + *cursor);
    }
    unrolled(
        from,
        #[inline(always)]
        |entry| {
            let cursor = &mut cursors[digit(entry.0)];
            let slot = *cursor;
            *cursor += 1;
            // Copying a slice moves the pair with one store, where assigning takes two.
            slice::from_mut(&mut to[slot]).copy_from_slice(slice::from_ref(entry));
        },
    );
}

#[inline(always)]
fn unrolled<T>(items: &[T], mut visit: impl FnMut(&T)) {
    let (groups, rest) = items.as_chunks::<4>();
    for [a, b, c, d] in groups {
        visit(a);
        visit(b);
        visit(c);
        visit(d);
    }
    rest.iter().for_each(visit);
}

/// Stores sorted entries and returns how many remain.
#[inline(never)]
fn write_back<K: Index, T: Element>(
    sorted: &[(K, T)],
    duplicates: Duplicates,
    keys: &mut [K],
    values: &mut [T],
) -> usize {
    let (keys, values) = (&mut keys[..sorted.len()], &mut values[..sorted.len()]);
    let Some((&(mut last, first), rest)) = sorted.split_first() else { return 0 };
    if duplicates == Duplicates::Keep {
        for ((key, value), entry) in keys.iter_mut().zip(values).zip(sorted) {
            (*key, *value) = *entry;
        }
        return sorted.len();
    }
    let (mut at, mut sum) = (0, first.cast::<T::Accumulator>());
    unrolled(
        rest,
        #[inline(always)]
        |&(key, value)| {
            if key == last {
                sum = sum.plus(value.cast());
            } else {
                (keys[at], values[at]) = (last, sum.cast());
                (at, last, sum) = (at + 1, key, value.cast());
            }
        },
    );
    (keys[at], values[at]) = (last, sum.cast());
    at + 1
}
