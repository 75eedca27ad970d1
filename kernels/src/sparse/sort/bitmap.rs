//! Sorts and adds up entries whose keys are dense, without comparing any.
//!
//! Each key sets its bit in a map. The set bits before that one are then its place.

use crate::sparse::Index;
use crate::sparse::deal::Entry;
use crate::{Element, Scalar};

/// Counting a word's bits costs about a quarter of what this method saves on an entry.
const MOST_WORDS_PER_ENTRY: usize = 4;

/// Whether the method pays for so many entries, whose keys differ in these low bits.
pub(super) fn pays(len: usize, bits: u32) -> bool {
    bits < u32::BITS && (1 << bits) / 64 <= MOST_WORDS_PER_ENTRY * len
}

/// Scratch memory, kept from one bucket to the next.
#[derive(Default)]
pub(super) struct Bitmap {
    words: Vec<u64>,
    /// The set bits in all earlier words.
    before: Vec<u32>,
}

impl Bitmap {
    /// Writes an entry for each key to the start of `sorted`, and returns how many there are.
    #[inline(always)]
    pub(super) fn sort<K: Index, S: Element>(
        &mut self,
        bits: u32,
        entries: &[Entry<K, S>],
        sorted: &mut [Entry<K, S>],
    ) -> usize {
        // Masking by the map's own length spares the checks of bounds.
        let last = (1_usize << bits).div_ceil(64) - 1;
        self.words.clear();
        self.words.resize(last + 1, 0);
        self.before.resize(last + 1, 0);
        let (words, before) = (&mut self.words[..=last], &mut self.before[..=last]);
        let key_mask = (1 << bits) - 1;
        let place_of = |entry: &Entry<K, S>| {
            let key = entry.key.index() & key_mask;
            ((key / 64) & last, key % 64)
        };
        for entry in entries {
            let (word, bit) = place_of(entry);
            words[word] |= 1 << bit;
        }
        let mut len = 0;
        for (word, before) in words.iter().zip(&mut *before) {
            *before = len;
            len += word.count_ones();
        }
        let sorted = &mut sorted[..len as usize];
        // Only the negative zero leaves every float as it is.
        sorted.fill(Entry { key: K::ZERO, value: S::from_scalar(Scalar::Real(-0.0)) });
        for entry in entries {
            let (word, bit) = place_of(entry);
            let place = before[word] + (words[word] & ((1 << bit) - 1)).count_ones();
            let slot = &mut sorted[place as usize];
            *slot = Entry { key: entry.key, value: slot.value.plus(entry.value) };
        }
        sorted.len()
    }
}
