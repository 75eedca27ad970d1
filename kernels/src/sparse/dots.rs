//! A dot product for each entry of a matrix: its row of `x` with its column's row of `y`.
//!
//! Each entry leaves a vector of partial sums, and eight such vectors are then summed together, which
//! takes few shuffles.

use std::ops::Range;

use super::strips::{Reading, Strip, Units, line, with_units};
use super::{CsrView, Index};
use crate::parallel::take;
use crate::simd::vector::cast_lanes;
use crate::simd::{LANES, Simd, Vector, load_padded, prefetch_run, store_cut, with_vector};
use crate::{Element, parallel};

const PRODUCTS_PER_THREAD: usize = 1 << 18;
/// Entries that pass through all strips together.
const CHUNK: usize = 256;

type Partial<T> = [<T as Element>::Accumulator; LANES];

/// Writes each entry's dot product, times its scale if there are any. The values of `a` are not used.
pub(crate) fn sampled_dots<T: Element, I: Index>(
    simd: Simd,
    a: CsrView<T, I>,
    scales: Option<&[T]>,
    x: &[T],
    y: &[T],
    k: usize,
    mut out: &mut [T],
) {
    assert!(a.rows().checked_mul(k) == Some(x.len()));
    let dots = Dots { simd, a, x, k, prefetches: simd.caches.favours_prefetching(size_of_val(y)) };
    let least = (PRODUCTS_PER_THREAD / k.max(16)).max(CHUNK);
    let count = parallel::fine_part_count(out.len(), least);
    let threads = parallel::part_count(out.len(), least);
    let reading = Reading { rows: out.len(), threads, bands: 1, joins: false };
    let strips = (k > LANES).then(|| Strip::all(simd, y, k, reading));
    let parts =
        parallel::ranges(out.len(), count).map(|part| (part.start, take(&mut out, part.len())));
    parallel::for_each(parts, |(first, out)| {
        let mut row = a.indptr[1..].partition_point(|end| end.index() <= first);
        let mut partial = [[T::Accumulator::ZERO; LANES]; CHUNK];
        for (first, out) in (first..).step_by(CHUNK).zip(out.chunks_mut(CHUNK)) {
            let (entries, first_row) = (first..first + out.len(), row);
            for y in strips.iter().flatten() {
                let add_strip = with_units!(T, y.columns.len(), Dots::add_strip);
                row = add_strip(dots, y, entries.clone(), first_row, &mut partial);
            }
            with_vector!(simd, T::Accumulator, zero => {
                if strips.is_none() {
                    row = dots.narrow(zero, y, entries, first_row, &mut partial);
                }
                write_totals(zero, &partial, scales.map(|all| &all[first..]), out);
            });
        }
    });
}

#[inline(always)]
fn write_totals<T: Element, V: Vector<T::Accumulator>>(
    zero: V,
    partial: &[Partial<T>],
    scales: Option<&[T]>,
    out: &mut [T],
) {
    for (group, (partial, out)) in
        partial.as_chunks::<LANES>().0.iter().zip(out.chunks_mut(LANES)).enumerate()
    {
        let mut sums = [zero; LANES];
        for at in 0..LANES {
            sums[at] = zero.load(&partial[at]);
        }
        let mut dots = V::totals(&sums);
        if let Some(scales) = scales {
            dots = dots.times(vector_at(zero, scales, group * LANES));
        }
        store_cut(cast_lanes(&dots.lanes()), out);
    }
}

#[inline(always)]
fn vector_at<T: Element, V: Vector<T::Accumulator>>(zero: V, list: &[T], start: usize) -> V {
    load_padded(
        list,
        start,
        #[inline(always)]
        |lanes| zero.load(lanes),
    )
}

/// `x` has a row of `k` elements for each row of `a`.
///
/// The methods take a row at or before that of the first entry, and return the row of the last.
#[derive(Clone, Copy)]
struct Dots<'a, T, I> {
    simd: Simd,
    a: CsrView<'a, T, I>,
    x: &'a [T],
    k: usize,
    prefetches: bool,
}

impl<T: Element, I: Index> Dots<'_, T, I> {
    /// For rows of one vector or less. No branch depends on where a row of `a` ends.
    #[inline(always)]
    fn narrow<V: Vector<T::Accumulator>>(
        self,
        zero: V,
        y: &[T],
        entries: Range<usize>,
        mut row: usize,
        partial: &mut [Partial<T>; CHUNK],
    ) -> usize {
        const AHEAD: usize = 32;
        let Self { a, x, k, prefetches, .. } = self;
        // Each row marks its first entry. Of rows with one start, the last has the entries.
        let mut marks = [I::ZERO; CHUNK];
        let starts = a.indptr[row..].iter().take_while(|start| start.index() < entries.end);
        for (row, start) in (row..).zip(starts) {
            marks[start.index().saturating_sub(entries.start) % CHUNK] = I::from_index(row);
        }
        let cols = &a.indices[entries.clone()];
        for (entry, ((partial, mark), col)) in entries.zip(partial.iter_mut().zip(&marks).zip(cols))
        {
            if prefetches && let Some(later) = a.indices.get(entry + AHEAD) {
                prefetch_run(y, later.index() * k, 1);
                prefetch_run(y, later.index() * k + k - 1, 1);
            }
            row = row.max(mark.index());
            let products = vector_at(zero, x, row * k).times(vector_at(zero, y, col.index() * k));
            *partial = products.first(k).lanes();
        }
        row
    }

    fn add_strip<const UNIT: usize, const UNITS: usize>(
        self,
        y: &Strip<T>,
        entries: Range<usize>,
        row: usize,
        partial: &mut [Partial<T>],
    ) -> usize {
        with_vector!(self.simd, T::Accumulator, zero => {
            self.wide::<UNIT, UNITS, _>(zero, y, entries, row, partial)
        })
    }

    /// A strip of a row of `x` stays in registers while the row's entries pass.
    ///
    /// With an entry's products in a function of their own, this takes 8% longer.
    #[inline(always)]
    fn wide<const UNIT: usize, const UNITS: usize, V: Vector<T::Accumulator>>(
        self,
        zero: V,
        y: &Strip<T>,
        Range { start: mut entry, end }: Range<usize>,
        mut row: usize,
        mut partial: &mut [Partial<T>],
    ) -> usize {
        let Self { a, k, prefetches, .. } = self;
        let (columns, y) = (y.columns.clone(), y.units::<UNIT, UNITS>(a.cols));
        let x = Units::<UNIT, UNITS, T>::within(self.x, k, columns.clone());
        loop {
            let row_end = end.min(a.indptr[row + 1].index());
            if entry < row_end {
                let mut factors = [[T::ZERO; UNIT]; UNITS];
                for (unit, factors) in factors.iter_mut().enumerate() {
                    // SAFETY: `x` has a row for each of `a`.
                    *factors = unsafe { *x.get(row, unit) };
                }
                let cols = &a.indices[entry..row_end];
                for (partial, col) in take(&mut partial, cols.len()).iter_mut().zip(cols) {
                    if prefetches
                        && let Some(later) = a.indices.get(entry + Units::<UNIT, UNITS, T>::AHEAD)
                    {
                        y.prefetch(later.index());
                    }
                    let mut total = if columns.start == 0 { zero } else { zero.load(partial) };
                    for at in 0..UNIT / LANES {
                        let mut sums = zero;
                        for step in 0..UNITS {
                            // The last unit but one comes first. It is cut where the last one starts.
                            let unit = (2 * UNITS - 2 + step) % UNITS;
                            // SAFETY: a view's columns are below `cols`, and `y` has as many rows.
                            let terms =
                                zero.load(&unsafe { y.get(col.index(), unit) }.as_chunks().0[at]);
                            sums = sums
                                .add_product(zero.load(&factors[unit].as_chunks().0[at]), terms);
                            if step == 0 && UNITS > 1 {
                                sums = sums.first(
                                    ((columns.len() - 1) % UNIT + 1).saturating_sub(at * LANES),
                                );
                            }
                        }
                        total = total.plus(sums);
                    }
                    *partial = total.lanes();
                    entry += 1;
                }
                if entry == end {
                    return row;
                }
            }
            row += 1;
        }
    }
}
