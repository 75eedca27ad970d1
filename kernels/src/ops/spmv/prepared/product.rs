//! Slices times a vector.

use super::layout::{Band, Slice, Sliced};
use crate::ops::spmv::cpu::ENTRIES_PER_THREAD;
use crate::ops::spmv::terms::{Terms, gather, lane_sums};
use crate::parallel::take;
use crate::simd::vector::cast_lanes;
use crate::simd::{LANES, Simd, Vector, indices, with_vector};
use crate::{Element, parallel};

pub(super) fn multiply<T: Element, C: Element>(
    simd: Simd,
    a: &Sliced<T, C>,
    x: &[T],
    mut y: &mut [T],
) {
    let count = parallel::part_count(a.values.len() + a.rows.len(), ENTRIES_PER_THREAD);
    let parts = parallel::ranges(a.windows.len(), count).map(|windows| {
        let windows = &a.windows[windows];
        (windows, take(&mut y, windows[windows.len() - 1].rows.end - windows[0].rows.start))
    });
    parallel::for_each(parts, |(windows, mut y)| {
        for window in windows {
            let y = take(&mut y, window.rows.len());
            y.fill(T::ZERO);
            for (at, band) in window.bands.iter().enumerate() {
                let reader = Reader {
                    rows: &a.rows[band.rows.clone()],
                    columns: &a.columns[band.columns.clone()],
                    values: &a.values[band.values.clone()],
                    x: &x[band.cols.clone()],
                    y,
                    adds: at > 0,
                };
                with_vector!(simd, T::Accumulator, zero => reader.multiply(zero, band));
            }
        }
    });
}

/// What is left of a band's lists, with the band's part of `x` and the window's part of `y`.
///
/// By the layout, every row lies within `y` and every column within `x`.
struct Reader<'a, T, C> {
    rows: &'a [u16],
    columns: &'a [C],
    values: &'a [T],
    x: &'a [T],
    y: &'a mut [T],
    /// Whether `y` holds the sums of earlier bands.
    adds: bool,
}

impl<T: Element, C: Element> Reader<'_, T, C> {
    #[inline(always)]
    fn multiply<V: Vector<T::Accumulator>>(mut self, zero: V, band: &Band) {
        for &(ref slice, count) in &band.slices {
            match *slice {
                Slice::Even { len } => self.even(zero, len, count),
                Slice::Diagonal { len } => self.regular::<true, V>(zero, len, count),
                Slice::Block { len } => self.regular::<false, V>(zero, len, count),
                Slice::Ragged { ref lens } => {
                    for _ in 0..count {
                        self.ragged(zero, lens);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn even<V: Vector<T::Accumulator>>(&mut self, zero: V, len: usize, count: usize) {
        let columns = next(&mut self.columns, count * len * LANES).as_chunks().0.chunks_exact(len);
        let values = next(&mut self.values, count * len * LANES).as_chunks().0.chunks_exact(len);
        let rows = next(&mut self.rows, count * LANES).as_chunks().0;
        for ((columns, values), rows) in columns.zip(values).zip(rows) {
            // SAFETY: the rows lie within `y`, and the columns within `x`.
            unsafe {
                let mut sums = if self.adds { gather(zero, self.y, rows) } else { zero };
                for (columns, values) in columns.iter().zip(values) {
                    sums = sums.add_product(gather(zero, self.x, columns), zero.load(values));
                }
                for (row, sum) in indices(rows).into_iter().zip(sums.lanes()) {
                    *self.y.get_unchecked_mut(row) = sum.cast();
                }
            }
        }
    }

    #[inline(always)]
    fn regular<const IS_DIAGONAL: bool, V: Vector<T::Accumulator>>(
        &mut self,
        zero: V,
        len: usize,
        count: usize,
    ) {
        let columns = next(&mut self.columns, count * len).chunks_exact(len);
        let values = next(&mut self.values, count * len * LANES).as_chunks().0.chunks_exact(len);
        for ((columns, values), &row) in columns.zip(values).zip(next(&mut self.rows, count)) {
            let y = self.y[row.into()..].first_chunk_mut().expect("the rows lie within `y`");
            let mut sums = if self.adds { zero.load(y) } else { zero };
            for (column, values) in columns.iter().zip(values) {
                let column = column.cast::<u64>() as usize;
                let x = if IS_DIAGONAL {
                    zero.load(&self.x[column..column + LANES].as_chunks().0[0])
                } else {
                    zero.load(&[self.x[column]; LANES])
                };
                sums = sums.add_product(x, zero.load(values));
            }
            *y = cast_lanes(&sums.lanes());
        }
    }

    #[inline(always)]
    fn ragged<V: Vector<T::Accumulator>>(&mut self, zero: V, lens: &[usize; LANES]) {
        // SAFETY: the columns lie within `x`. A band ends with these slices, so all that is left is theirs.
        let terms = unsafe { Terms::new(self.columns, self.values, self.x) };
        let (mut sums, mut end, mut count) = ([zero; LANES], 0, 0);
        for (sums, &len) in sums.iter_mut().zip(lens).take_while(|(_, len)| **len > 0) {
            *sums = lane_sums(
                zero,
                end..end + len,
                #[inline(always)]
                |at| terms.products(zero, at),
            );
            end += len;
            count += 1;
        }
        next(&mut self.columns, end);
        next(&mut self.values, end);
        for (&row, sum) in next(&mut self.rows, count).iter().zip(V::totals(&sums).lanes()) {
            let y = &mut self.y[usize::from(row)];
            *y = sum.plus(y.cast()).cast();
        }
    }
}

/// Takes the first `len` elements off a list.
#[inline(always)]
fn next<'a, T>(list: &mut &'a [T], len: usize) -> &'a [T] {
    list.split_off(..len).expect("the lists hold every slice")
}
