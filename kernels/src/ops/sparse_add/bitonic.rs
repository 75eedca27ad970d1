//! Merging a vector of entries at a time, for keys and values of four bytes.

use std::ops::Range;

use super::lists::{List, Merge, Room};
use crate::simd::{Words, load_padded};
use crate::sparse::Index;
use crate::{DType, Element};

/// Stands in the lanes past the end of a run. No key is this large.
const END: u32 = u32::MAX;
/// A vector from the second row on is all `END`. One that starts `n` earlier has `n` zeros first.
static ENDS: [[u32; 16]; 2] = [[0; 16], [END; 16]];

/// As [`Merge::runs`].
#[inline(always)]
pub(super) fn merge<const N: usize, W: Words<N>, K: Index, T: Element>(
    zero: W,
    Merge { a, b }: Merge<K, T>,
    runs: impl Iterator<Item = [Range<usize>; 2]>,
    out: &mut Room<K, T>,
    mut note_end: impl FnMut(usize),
) -> usize {
    // Lengths that are known to be equal need half the checks of bounds.
    let [a, b] = [a, b].map(|list| List { values: &list.values[..list.keys.len()], ..list });
    let out = &mut Room { values: &mut out.values[..out.keys.len()], keys: out.keys };
    let none = Lanes { keys: zero.load(&[END; N]), values: zero };
    // A vector is stored a step late. Its place is known only when it is merged, and the next loads
    // would wait for that.
    let mut pending = none;
    let mut pending_at = 0;
    let mut len = 0;
    for [mut in_a, mut in_b] in runs {
        let mut left = in_a.len() + in_b.len();
        let mut last = none;
        while left > 0 {
            // Against the reversed `b`, the lesser of each lane are the least entries, rising and then falling.
            let next_a = Lanes::load(zero, a, &in_a);
            let next_b = Lanes::load(zero, b, &in_b).shuffle(|lane| N - 1 - lane);
            let from_b = next_a.keys.min(next_b.keys).equals(next_b.keys);
            let taken = zero.bits(from_b).count_ones() as usize;
            in_a.start += N - taken;
            in_b.start += taken;
            let next = next_a.replace(from_b, next_b).sorted();

            // Of two equal keys the second takes the sum, and replaces the first even if that is stored.
            let rotated = next.shuffle(|lane| lane + N - 1);
            let before = rotated.replace(zero.mask(1), last);
            last = rotated;
            let is_repeat = next.keys.equals(before.keys);
            let sums = match T::DTYPE {
                DType::F32 => next.values.plus_floats(before.values),
                _ => next.values.plus(before.values),
            };
            let values = next.values.replace(is_repeat, sums);
            let valid = (1 << left.min(N)) - 1;
            let repeats = zero.bits(is_repeat) & valid;
            let kept = valid & !(repeats >> 1);

            pending.store(out, pending_at);
            pending = Lanes { keys: next.keys.compress(kept), values: values.compress(kept) };
            pending_at = len - (repeats & 1) as usize;
            len = pending_at + kept.count_ones() as usize;
            left = left.saturating_sub(N);
        }
        note_end(len);
    }
    pending.store(out, pending_at);
    len
}

#[derive(Clone, Copy)]
struct Lanes<const N: usize, W> {
    keys: W,
    values: W,
}

impl<const N: usize, W: Words<N>> Lanes<N, W> {
    /// The first entries of a run. The load runs on into the next run, whose keys become `END`.
    #[inline(always)]
    fn load<K: Index, T: Element>(zero: W, list: List<K, T>, run: &Range<usize>) -> Self {
        let ends = &ENDS.as_flattened()[16 - (run.end - run.start).min(N)..];
        let ends = zero.load(&ends[..N].as_chunks().0[0]);
        let keys = words_at(zero, list.keys, run.start).max(ends);
        Self { keys, values: words_at(zero, list.values, run.start) }
    }

    #[inline(always)]
    fn store<K: Index, T: Element>(self, out: &mut Room<K, T>, at: usize) {
        self.keys.store(&mut out.keys[at..at + N].as_chunks_mut().0[0]);
        self.values.store(&mut out.values[at..at + N].as_chunks_mut().0[0]);
    }

    #[inline(always)]
    fn shuffle(self, source_of: impl Fn(usize) -> usize + Copy) -> Self {
        Self { keys: self.keys.shuffle(source_of), values: self.values.shuffle(source_of) }
    }

    #[inline(always)]
    fn replace(self, mask: W::Mask, other: Self) -> Self {
        Self {
            keys: self.keys.replace(mask, other.keys),
            values: self.values.replace(mask, other.values),
        }
    }

    /// Sorts keys that rise and then fall.
    #[inline(always)]
    fn sorted(self) -> Self {
        let halves = if N > 8 { self.order_at::<8>(0xff00) } else { self };
        halves.order_at::<4>(0xf0f0).order_at::<2>(0xcccc).order_at::<1>(0xaaaa)
    }

    /// Of each two lanes this far apart, the one in `upper` gets the greater key.
    #[inline(always)]
    fn order_at<const DISTANCE: usize>(self, upper: u32) -> Self {
        let other = self.shuffle(|lane| lane ^ DISTANCE);
        let upper = self.keys.mask(upper);
        let keys = self.keys.min(other.keys).replace(upper, self.keys.max(other.keys));
        Self { keys, values: other.values.replace(keys.equals(self.keys), self.values) }
    }
}

#[inline(always)]
fn words_at<const N: usize, W: Words<N>, T: Element>(zero: W, list: &[T], start: usize) -> W {
    load_padded(
        list,
        start,
        #[inline(always)]
        |lanes| zero.load(lanes),
    )
}
