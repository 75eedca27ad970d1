//! Eight rows at a time: each leaves a vector of partial sums, and the vectors are summed together.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::terms::{Terms, lane_sums};
use crate::arithmetic::{add_to, multiply_add};
use crate::parallel::take;
use crate::simd::vector::cast_lanes;
use crate::simd::{LANES, Simd, Vector, store_cut, with_vector};
use crate::sparse::{CsrView, Index, has_even_rows};
use crate::{Element, parallel};

pub(super) const ENTRIES_PER_THREAD: usize = 1 << 14;
/// The method is chosen for this many rows at once.
const BLOCK: usize = 64;
/// With rows up to this length on average, a vector for each would be half empty.
const SHORT_ROW: usize = 5;
/// With this few entries, choosing a method takes longer than it saves.
pub(super) const FEW_ENTRIES: usize = 1024;

#[inline]
pub(crate) fn spmv<T: Element, I: Index>(simd: Simd, a: CsrView<T, I>, x: &[T], y: &mut [T]) {
    assert_eq!(x.len(), a.cols);
    // SAFETY: every column of a view is below `cols`.
    let terms = unsafe { Terms::new(a.indices, a.values, x) };
    if a.indices.len() <= FEW_ENTRIES.min(LANES * y.len()) {
        one_by_one(terms, a.indptr, y);
    } else {
        in_vectors(simd, a, terms, y);
    }
}

fn in_vectors<T: Element, I: Index>(simd: Simd, a: CsrView<T, I>, terms: Terms<T, I>, y: &mut [T]) {
    a.for_row_parts(ENTRIES_PER_THREAD, 1, y, |rows, y| {
        let indptr = &a.indptr[rows.start..=rows.end];
        let x_is_large = a.cols * size_of::<T>() > simd.caches.first;
        if x_is_large && a.entries(rows).len() >= LANES * y.len() {
            with_vector!(simd, T::Accumulator, zero => row_by_row(zero, terms, indptr, y));
        } else {
            with_vector!(simd, T::Accumulator, zero => multiply(zero, terms, indptr, y));
        }
    });
}

#[inline(always)]
fn multiply<T: Element, I: Index, V: Vector<T::Accumulator>>(
    zero: V,
    terms: Terms<T, I>,
    indptr: &[I],
    y: &mut [T],
) {
    let mut products = Products::new();
    for (block, y) in y.chunks_mut(BLOCK).enumerate() {
        let indptr = &indptr[block * BLOCK..][..=y.len()];
        let entries = indptr[0].index()..indptr[y.len()].index();
        let are_short = entries.len() <= SHORT_ROW * y.len();
        let are_even = are_short && has_even_rows(indptr);
        if entries.is_empty() {
            y.fill(T::ZERO);
        } else if (are_even || 8 * entries.len() <= y.len())
            && entries.len() <= SHORT_ROW * filled_rows(indptr)
        {
            one_by_one(terms, indptr, y);
        } else if are_short && !are_even {
            let first = entries.start;
            let products = products.of(zero, terms, entries);
            let products_from = |entry: usize| products(entry - first);
            sum_rows(zero, indptr, y, products_from);
        } else {
            sum_rows(
                zero,
                indptr,
                y,
                #[inline(always)]
                |entry| terms.products(zero, entry),
            );
        }
    }
}

#[inline(always)]
fn filled_rows<I: Index>(indptr: &[I]) -> usize {
    indptr.iter().zip(&indptr[1..]).map(|(start, end)| u32::from(start != end)).sum::<u32>()
        as usize
}

/// The plain loop, which is the fastest for short rows whose ends the CPU predicts at first sight.
#[inline(never)]
fn one_by_one<T: Element, I: Index>(terms: Terms<T, I>, indptr: &[I], y: &mut [T]) {
    let mut start = indptr[0].index();
    if indptr[y.len()].index() - start < 2 * y.len() {
        // Most rows have no pair of entries.
        y.fill(T::ZERO);
        for (y, end) in y.iter_mut().zip(&indptr[1..]) {
            if start < end.index() {
                *y = terms.sum_singly(start..end.index()).cast();
                start = end.index();
            }
        }
        return;
    }
    for (y, end) in y.iter_mut().zip(&indptr[1..]) {
        *y = terms.sum_in_pairs(start..end.index()).cast();
        start = end.index();
    }
}

/// The products of a block's entries, computed in full vectors whatever the rows are.
struct Products<S>([MaybeUninit<[S; LANES]>; SHORT_ROW * BLOCK / LANES + 1]);

impl<S: Element> Products<S> {
    #[inline(always)]
    fn new() -> Self {
        Self([MaybeUninit::uninit(); _])
    }

    /// Gives a function for the vector from any of the entries on, or from their end, counted from the first.
    #[inline(always)]
    fn of<T: Element<Accumulator = S>, I: Index, V: Vector<S>>(
        &mut self,
        zero: V,
        terms: Terms<T, I>,
        entries: Range<usize>,
    ) -> impl Fn(usize) -> V + Copy {
        let count = entries.len().div_ceil(LANES);
        for (at, vector) in self.0[..count].iter_mut().enumerate() {
            vector.write(terms.products(zero, entries.start + at * LANES).lanes());
        }
        self.0[count].write(zero.lanes());
        // SAFETY: these vectors have just been written.
        let products: &[[S; LANES]] =
            unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), count + 1) };
        let products = products.as_flattened();
        move |at: usize| zero.load(&products[at..at.wrapping_add(LANES)].as_chunks().0[0])
    }
}

/// Overwrites `y` with the sums of the rows' products.
#[inline(always)]
fn sum_rows<T: Element, I: Index, V: Vector<T::Accumulator>>(
    zero: V,
    indptr: &[I],
    y: &mut [T],
    products_from: impl Fn(usize) -> V + Copy,
) {
    let mut sums = [zero; LANES];
    for (group, y) in y.chunks_mut(LANES).enumerate() {
        let indptr = &indptr[group * LANES..][..=y.len()];
        if indptr[0] == indptr[y.len()] {
            store_cut([T::ZERO; LANES], y);
            continue;
        }
        for (sums, ends) in sums.iter_mut().zip(indptr.windows(2)) {
            *sums = lane_sums(zero, ends[0].index()..ends[1].index(), products_from);
        }
        store_cut(cast_lanes(&V::totals(&sums).lanes()), y);
    }
}

/// For long rows and an `x` past the first-level cache. Waiting for `x` leaves time to sum each row's
/// lanes alone, and to prefetch the entries.
#[inline(always)]
fn row_by_row<T: Element, I: Index, V: Vector<T::Accumulator>>(
    zero: V,
    terms: Terms<T, I>,
    indptr: &[I],
    y: &mut [T],
) {
    let inner = indptr[1..].partition_point(|end| terms.has_vector_at(end.index()));
    let (inner_y, last_y) = y.split_at_mut(inner);
    for (y, ends) in inner_y.iter_mut().zip(indptr.windows(2)) {
        // SAFETY: no vector starts past its row's end, and there is a whole one there.
        let sums = lane_sums(
            zero,
            ends[0].index()..ends[1].index(),
            #[inline(always)]
            |entry| unsafe { terms.prefetching_products(zero, entry) },
        );
        *y = sums.total().cast();
    }
    one_by_one(terms, &indptr[inner..], last_y);
}

/// Both gradients in one pass. Each thread adds into its own copy of `grad_x`.
pub(crate) fn vjp<T: Element, I: Index>(
    a: CsrView<T, I>,
    x: &[T],
    cotangent: &[T],
    mut grad_values: &mut [T],
    grad_x: &mut [T],
) {
    let shares = Vec::from_iter(a.row_parts(ENTRIES_PER_THREAD.max(2 * a.cols)));
    let mut sums = vec![Vec::new(); shares.len()];
    let parts = (shares.into_iter().zip(&mut sums))
        .map(|(rows, sums)| (rows.clone(), sums, take(&mut grad_values, a.entries(rows).len())));
    parallel::for_each(parts, |(rows, sums, mut grad_values)| {
        *sums = vec![T::Accumulator::ZERO; x.len()];
        let sums = &mut sums[..x.len()];
        for (entries, &weight) in a.each_row(rows.clone()).zip(&cotangent[rows]) {
            let grads = take(&mut grad_values, entries.len());
            for ((col, &value), grad) in
                a.indices[entries.clone()].iter().zip(&a.values[entries]).zip(grads)
            {
                *grad = weight.times(x[col.index()]);
                sums[col.index()] = multiply_add(sums[col.index()], value, weight);
            }
        }
    });
    let (total, others) = sums.split_first_mut().expect("there is always one part");
    others.iter().for_each(|sums| add_to(total, sums));
    grad_x.iter_mut().zip(total).for_each(|(grad, sum)| *grad = sum.cast());
}
