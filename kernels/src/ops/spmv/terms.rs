//! The products of a list of entries with `x`, a vector at a time.

use std::ops::Range;

use crate::Element;
use crate::arithmetic::multiply_add;
use crate::simd::{LANES, Vector, indices, prefetch_run};

/// Entries with columns of the integer type `C`, and the `x` that they index.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a, T, C> {
    columns: &'a [C],
    values: &'a [T],
    x: &'a [T],
}

impl<'a, T: Element, C: Element> Terms<'a, T, C> {
    /// # Safety
    /// Every column lies within `x`.
    #[inline(always)]
    pub(super) unsafe fn new(columns: &'a [C], values: &'a [T], x: &'a [T]) -> Self {
        Self { columns, values: &values[..columns.len()], x }
    }

    /// The products of the entries from `first` on, with zeros past the end of the list.
    #[inline(always)]
    pub(super) fn products<V: Vector<T::Accumulator>>(self, zero: V, first: usize) -> V {
        // No position in a slice is near enough to `usize::MAX` to wrap.
        let entries = first..first.wrapping_add(LANES);
        match (self.columns.get(entries.clone()), self.values.get(entries)) {
            (Some(columns), Some(values)) => {
                // SAFETY: as the caller of `new` has promised.
                let x = unsafe { gather(zero, self.x, &columns.as_chunks().0[0]) };
                x.times(zero.load(&values.as_chunks().0[0]))
            }
            _ => zero.load(&self.last_products(first)),
        }
    }

    pub(super) fn has_vector_at(self, entry: usize) -> bool {
        entry + LANES <= self.columns.len()
    }

    /// As [`Self::products`], and asks for the entries some way ahead.
    ///
    /// # Safety
    /// [`Self::has_vector_at`] holds for `first`.
    #[inline(always)]
    pub(super) unsafe fn prefetching_products<V: Vector<T::Accumulator>>(
        self,
        zero: V,
        first: usize,
    ) -> V {
        const AHEAD: usize = 256;
        prefetch_run(self.columns, first + AHEAD, 1);
        prefetch_run(self.values, first + AHEAD, 1);
        // SAFETY: as the callers of this and of `new` have promised.
        unsafe {
            let x = gather(zero, self.x, &*self.columns.as_ptr().add(first).cast::<[C; LANES]>());
            x.times(zero.load(&*self.values.as_ptr().add(first).cast::<[T; LANES]>()))
        }
    }

    /// # Safety
    /// The entry exists.
    #[inline(always)]
    unsafe fn product(self, entry: usize) -> T::Accumulator {
        // SAFETY: the lists are equally long, and columns lie within `x`.
        unsafe {
            let column = self.columns.get_unchecked(entry).cast::<u64>() as usize;
            let x = self.x.get_unchecked(column).cast::<T::Accumulator>();
            x.times(self.values.get_unchecked(entry).cast())
        }
    }

    /// The sum of the products of some entries, at least one.
    #[inline(always)]
    pub(super) fn sum_singly(
        self,
        Range { start: mut entry, end }: Range<usize>,
    ) -> T::Accumulator {
        let mut sum = T::Accumulator::ZERO;
        loop {
            // The check also keeps the compiler from unrolling the loop, which would slow short rows.
            assert!(entry < self.columns.len());
            // SAFETY: the entry exists.
            sum = sum.plus(unsafe { self.product(entry) });
            entry += 1;
            if entry == end {
                break;
            }
        }
        sum
    }

    /// The sum of some entries' products. Two at a time halve the branches and the chain of sums.
    #[inline(always)]
    pub(super) fn sum_in_pairs(
        self,
        Range { start: mut entry, end }: Range<usize>,
    ) -> T::Accumulator {
        assert!(end <= self.columns.len());
        let mut sum = T::Accumulator::ZERO;
        // SAFETY: each entry is before `end`.
        unsafe {
            while entry < end.saturating_sub(1) {
                sum = sum.plus(self.product(entry).plus(self.product(entry + 1)));
                entry += 2;
            }
            if entry < end { sum.plus(self.product(entry)) } else { sum }
        }
    }

    #[cold]
    fn last_products(self, first: usize) -> [T::Accumulator; LANES] {
        let mut products = [T::Accumulator::ZERO; LANES];
        for (product, entry) in products.iter_mut().zip(first..self.columns.len()) {
            let x = self.x[self.columns[entry].cast::<u64>() as usize];
            *product = multiply_add(*product, self.values[entry], x);
        }
        products
    }
}

/// A vector whose lanes add up to the products of some entries.
///
/// The last vector runs on past them and is masked, which saves unpredictable branches.
#[inline(always)]
pub(super) fn lane_sums<S: Element, V: Vector<S>>(
    zero: V,
    Range { start: mut entry, end }: Range<usize>,
    products_from: impl Fn(usize) -> V,
) -> V {
    let mut sums = zero;
    while entry + LANES < end {
        sums = sums.plus(products_from(entry));
        entry += LANES;
    }
    sums.plus(products_from(entry).first(end - entry))
}

/// Reads `x` with scalar loads. Gather instructions are twice as slow on many CPUs.
///
/// # Safety
/// Every position lies within `x`.
#[inline(always)]
pub(super) unsafe fn gather<S: Element, V: Vector<S>, T: Element, C: Element>(
    zero: V,
    x: &[T],
    positions: &[C; LANES],
) -> V {
    let mut lanes = [T::ZERO; LANES];
    for (lane, at) in lanes.iter_mut().zip(indices(positions)) {
        // SAFETY: as the caller promises.
        *lane = unsafe { *x.get_unchecked(at) };
    }
    zero.load(&lanes)
}
