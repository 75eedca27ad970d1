//! Sorts one bucket within the cache.
//!
//! Dense keys go through [a bitmap](bitmap). If others are spread evenly, a counting sort by their top digit leaves each entry next to its
//! place. Swapping neighbours, and then an insertion sort, finish the job. Keys that cluster are
//! sorted digit by digit.

use std::slice;

use super::Duplicates;
use super::bitmap::{self, Bitmap};
use crate::Element;
use crate::simd::{Simd, Words, with_words};
use crate::sparse::Index;
use crate::sparse::counts::counts_to_starts;
use crate::sparse::deal::Entry;
use crate::sparse::keys::width;

const MOST_DIGIT_BITS: u32 = 12;
/// Up to this length, inserting beats counting.
const SHORT: usize = 12;
/// The most entries that may share an entry's top digit, on average. Inserting moves half as many.
const MOST_NEIGHBOURS: f64 = 3.5;
const SWAPPING_PASSES: usize = 3;

/// Scratch memory, kept from one bucket to the next.
pub(super) struct BucketSorter<K, S> {
    simd: Simd,
    /// The keys differ only in this many low bits.
    bits: u32,
    duplicates: Duplicates,
    scratch: Vec<Entry<K, S>>,
    cursors: Vec<u32>,
    bitmap: Bitmap,
}

impl<K: Index, S: Element> BucketSorter<K, S> {
    pub(super) fn new(simd: Simd, bits: u32, duplicates: Duplicates) -> Self {
        Self {
            simd,
            bits,
            duplicates,
            scratch: Vec::new(),
            cursors: Vec::new(),
            bitmap: Bitmap::default(),
        }
    }

    /// Sorts in place, and returns how many entries remain.
    pub(super) fn sort(&mut self, bucket: &mut [Entry<K, S>]) -> usize {
        let len = bucket.len();
        if self.scratch.len() < len {
            self.scratch.resize(len, Entry::default());
        }
        if self.duplicates == Duplicates::Sum && bitmap::pays(len, self.bits) {
            let len = self.simd.run(
                #[inline(always)]
                || self.bitmap.sort(self.bits, bucket, &mut self.scratch),
            );
            bucket[..len].copy_from_slice(&self.scratch[..len]);
            return len;
        }
        if u32::try_from(len).is_err() {
            bucket.sort_by_key(|entry| entry.key);
        }
        if len <= SHORT || bucket.is_sorted_by_key(|entry| entry.key) {
            self.scratch[..len].copy_from_slice(bucket);
        } else {
            self.simd.run(
                #[inline(always)]
                || self.nearly_sort_into_scratch(bucket),
            );
        }
        insert_all(&self.scratch[..len], self.duplicates, bucket)
    }

    #[inline(always)]
    fn nearly_sort_into_scratch(&mut self, bucket: &mut [Entry<K, S>]) {
        let Self { simd, bits, ref mut cursors, .. } = *self;
        let scratch = &mut self.scratch[..bucket.len()];
        let most_bits = width(bucket.len()).min(MOST_DIGIT_BITS).min(bits);
        let top = Digit { shift: bits - most_bits, bits: most_bits };
        top.count(bucket, cursors);
        let neighbours: u64 = cursors.iter().map(|&count| u64::from(count).pow(2)).sum();
        if top.shift == 0 || neighbours as f64 <= MOST_NEIGHBOURS * bucket.len() as f64 {
            top.place(simd, bucket, cursors, scratch);
            if top.shift > 0 {
                with_words!(simd, zero => swap_neighbours(zero, scratch));
            }
            return;
        }

        let passes = bits.div_ceil(most_bits);
        let digit_bits = bits.div_ceil(passes);
        if passes.is_multiple_of(2) {
            scratch.copy_from_slice(bucket);
        }
        let mut sides =
            if passes.is_multiple_of(2) { [scratch, bucket] } else { [bucket, scratch] };
        for pass in 0..passes {
            let digit = Digit { shift: pass * digit_bits, bits: digit_bits };
            let [from, to] = &mut sides;
            digit.count(from, cursors);
            digit.place(simd, from, cursors, to);
            sides.reverse();
        }
    }
}

#[derive(Clone, Copy)]
struct Digit {
    shift: u32,
    bits: u32,
}

impl Digit {
    /// Counts the entries with each value of the digit.
    #[inline(always)]
    fn count<K: Index, S>(self, entries: &[Entry<K, S>], counts: &mut Vec<u32>) {
        counts.clear();
        counts.resize(1 << self.bits, 0);
        let counts = &mut counts[..];
        unrolled(
            entries,
            #[inline(always)]
            |entry| *self.slot(counts, entry.key) += 1,
        );
    }

    /// A stable counting sort, given the counts.
    #[inline(always)]
    fn place<K: Index, S: Element>(
        self,
        simd: Simd,
        from: &[Entry<K, S>],
        cursors: &mut [u32],
        to: &mut [Entry<K, S>],
    ) {
        counts_to_starts(simd, cursors);
        unrolled(
            from,
            #[inline(always)]
            |entry| {
                let cursor = self.slot(cursors, entry.key);
                let place = *cursor as usize;
                *cursor += 1;
                copy(entry, &mut to[place]);
            },
        );
    }

    /// The key's slot in a table with one for each value of the digit.
    #[inline(always)]
    fn slot<K: Index>(self, table: &mut [u32], key: K) -> &mut u32 {
        // Masking by the table's own length spares a check of bounds.
        let mask = table.len().checked_sub(1).expect("a digit has values");
        &mut table[(key >> self.shift).index() & mask]
    }
}

/// Copying a slice moves an entry with one store, where assigning takes two.
#[inline(always)]
fn copy<T: Copy>(from: &T, to: &mut T) {
    slice::from_mut(to).copy_from_slice(slice::from_ref(from));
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

/// A few passes of an odd-even sort, if an entry is two words. They leave few entries to insert, each
/// of which costs a mispredicted branch.
#[inline(always)]
fn swap_neighbours<K: Index, S: Element>(zero: impl Words<8>, entries: &mut [Entry<K, S>]) {
    if size_of::<K>() != 4 || size_of::<S>() != 4 {
        return;
    }
    // SAFETY: such an entry has no padding, and any bits are valid for elements of four bytes.
    let words: &mut [u32] =
        unsafe { slice::from_raw_parts_mut(entries.as_mut_ptr().cast(), 2 * entries.len()) };
    for pass in 0..SWAPPING_PASSES {
        for words in words[2 * (pass % 2)..].as_chunks_mut().0 {
            let pairs = zero.load(words);
            let first_keys = pairs.shuffle(|lane| lane & 4);
            let second_keys = pairs.shuffle(|lane| lane & 4 | 2);
            let in_order = first_keys.min(second_keys).equals(first_keys);
            *words = pairs.shuffle(|lane| lane ^ 2).replace(in_order, pairs).lanes();
        }
    }
}

/// An insertion sort of nearly sorted entries into `sorted`. Returns how many remain.
#[inline(never)]
fn insert_all<K: Index, S: Element>(
    entries: &[Entry<K, S>],
    duplicates: Duplicates,
    sorted: &mut [Entry<K, S>],
) -> usize {
    let Some((first, rest)) = entries.split_first() else { return 0 };
    sorted[0] = *first;
    let mut len = 1;
    let mut greatest = first.key;
    unrolled(
        rest,
        #[inline(always)]
        |entry| {
            if entry.key > greatest {
                greatest = entry.key;
                copy(entry, &mut sorted[len]);
                len += 1;
                return;
            }
            let lesser = sorted[..len].iter().rposition(|other| other.key <= entry.key);
            match lesser {
                Some(at) if duplicates == Duplicates::Sum && sorted[at].key == entry.key => {
                    sorted[at].value = sorted[at].value.plus(entry.value);
                }
                _ => {
                    let place = lesser.map_or(0, |at| at + 1);
                    sorted[place..=len]
                        .iter_mut()
                        .fold(*entry, |moved, slot| std::mem::replace(slot, moved));
                    len += 1;
                }
            }
        },
    );
    len
}
