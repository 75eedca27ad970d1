//! Merges sorted lists of keys with values, and adds up the values of equal keys.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use super::bitonic;
use super::lists::{List, Merge, Room};
use crate::simd::{Simd, with_words};
use crate::sparse::Index;
use crate::{Element, Scalar};

impl<K: Index, T: Element> Merge<'_, K, T> {
    /// Writes the union of each pair of runs, one after the other, and tells `note_end` where it ends.
    /// Returns the last end. All places before that have been written.
    #[inline]
    pub(super) fn runs(
        self,
        simd: Simd,
        mut runs: impl Iterator<Item = [Range<usize>; 2]>,
        mut out: Room<K, T>,
        mut note_end: impl FnMut(usize),
    ) -> usize {
        if const { size_of::<K>() == 4 && size_of::<T>() == 4 } {
            #[cfg(target_arch = "x86_64")]
            if let Some(zero) = crate::simd::words::sixteen(simd) {
                return crate::simd::Words::run(
                    zero,
                    #[inline(always)]
                    || bitonic::merge(zero, self, runs, &mut out, note_end),
                );
            }
            let merged = with_words!(simd, zero => bitonic::merge(zero, self, &mut runs, &mut out, &mut note_end));
            if let Some(len) = merged {
                return len;
            }
        }
        runs.fold(0, |len, run| {
            let end = self.one_by_one(run, &mut out, len);
            note_end(end);
            end
        })
    }

    /// Which list goes next is a coin toss, so no branch depends on it.
    #[inline(always)]
    fn one_by_one(
        self,
        [in_a, in_b]: [Range<usize>; 2],
        out: &mut Room<K, T>,
        mut len: usize,
    ) -> usize {
        let a = List { keys: &self.a.keys[in_a.clone()], values: &self.a.values[in_a] };
        let b = List { keys: &self.b.keys[in_b.clone()], values: &self.b.values[in_b] };
        let values = &mut out.values[..out.keys.len()];
        let mut push = |key, value| {
            out.keys[len].write(key);
            values[len].write(value);
            len += 1;
        };
        let (mut i, mut j) = (0, 0);
        // Hiding the zero keeps the choice one of addresses. A choice of floats would compile to a branch.
        // It is negative, since only that zero leaves every float as it is.
        let zero = T::from_scalar(Scalar::Real(-0.0));
        let zero = black_box(&zero);
        while i < a.keys.len() && j < b.keys.len() {
            let from_a = a.keys[i] <= b.keys[j];
            let from_b = b.keys[j] <= a.keys[i];
            let a_value = select_unpredictable(from_a, &a.values[i], zero);
            let b_value = select_unpredictable(from_b, &b.values[j], zero);
            push(a.keys[i].min(b.keys[j]), a_value.plus(*b_value));
            i += usize::from(from_a);
            j += usize::from(from_b);
        }
        let (rest, at) = select_unpredictable(i < a.keys.len(), (a, i), (b, j));
        rest.keys[at..].iter().zip(&rest.values[at..]).for_each(|(&key, &value)| push(key, value));
        len
    }
}
