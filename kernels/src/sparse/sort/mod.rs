//! A stable, parallel sort of keys with values.
//!
//! One pass over memory [deals](super::deal) the entries into buckets. Each bucket then fits in the
//! cache, where it is sorted and written back in place.

mod bitmap;
mod bucket;

use std::ops::Range;

use self::bucket::BucketSorter;
use super::Index;
use super::deal::{Dealt, ENTRIES_PER_THREAD, Entry, Keys, deal, most_bucket_bits};
use super::keys::width;
use crate::parallel::{balanced_ranges, take};
use crate::simd::Simd;
use crate::{Buffer, Caches, Element, parallel};

/// What becomes of entries with equal keys.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Duplicates {
    Keep,
    /// They are added up in stored order.
    Sum,
}

/// Entries in the order of their keys, with gaps where duplicates were.
pub(crate) struct Sorted<K, S> {
    pub(crate) entries: Buffer<Entry<K, S>>,
    /// None of these is empty.
    pub(crate) buckets: Vec<Bucket>,
}

pub(crate) struct Bucket {
    /// The high bits, in place, that the entries' keys share.
    pub(crate) high: u64,
    pub(crate) entries: Range<usize>,
}

/// The number of entries in some buckets.
pub(crate) fn total_len(buckets: &[Bucket]) -> usize {
    buckets.iter().map(|bucket| bucket.entries.len()).sum()
}

impl<K, S> Sorted<K, S> {
    /// Runs of buckets with about equal work, one for each thread. None is empty.
    pub(crate) fn shares(&self) -> impl Iterator<Item = &[Bucket]> {
        let count = parallel::part_count(self.entries.len(), 4 * ENTRIES_PER_THREAD);
        let before = |at: usize| self.buckets[..at].last().map_or(0, |bucket| bucket.entries.end);
        let shares = balanced_ranges(self.buckets.len(), count, before);
        shares.filter(|share| !share.is_empty()).map(|share| &self.buckets[share])
    }
}

/// The bits of a key that are left to sort within a bucket.
pub(crate) fn low_bits(caches: &Caches, len: usize, key_bits: u32) -> u32 {
    if len <= caches.second / 64 && bitmap::pays(len, key_bits) {
        return key_bits;
    }
    // A bucket of this length, its scratch space and its bitmap fit in the first-level cache.
    let bucket_len = caches.first / 64;
    key_bits.saturating_sub(width(len.div_ceil(bucket_len)).min(most_bucket_bits(caches)))
}

/// Sorts `values` by their keys. `K` must hold the [`low_bits`].
pub(crate) fn sort<K: Index, T: Element>(
    simd: Simd,
    keys: &impl Keys,
    values: &[T],
    duplicates: Duplicates,
) -> Sorted<K, T::Accumulator> {
    let low_bits = low_bits(simd.caches, values.len(), keys.bits());
    assert!(low_bits as usize <= 8 * size_of::<K>());
    let Dealt { mut entries, starts } = deal(simd, keys, low_bits, values);
    let mut buckets = Vec::from_iter((0_u64..).zip(starts.windows(2)).map(|(number, ends)| {
        Bucket { high: number.unbounded_shl(low_bits), entries: ends[0]..ends[1] }
    }));

    let count = parallel::part_count(values.len(), ENTRIES_PER_THREAD);
    let shares = balanced_ranges(buckets.len(), count, |bucket| starts[bucket]);
    let mut other_entries = &mut entries[..];
    let mut other_buckets = &mut buckets[..];
    let parts = shares.map(|share| {
        let entries = take(&mut other_entries, starts[share.end] - starts[share.start]);
        (entries, take(&mut other_buckets, share.len()))
    });
    parallel::for_each(parts, |(mut entries, buckets)| {
        let mut sorter = BucketSorter::new(simd, low_bits, duplicates);
        for Bucket { entries: range, .. } in buckets {
            range.end = range.start + sorter.sort(take(&mut entries, range.len()));
        }
    });
    buckets.retain(|bucket| !bucket.entries.is_empty());
    Sorted { entries, buckets }
}
