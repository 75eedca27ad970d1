//! From CSR to slices.

use std::ops::Range;

use super::layout::{Band, Slice, Sliced, Window};
use crate::ops::spmv::cpu::ENTRIES_PER_THREAD;
use crate::parallel::{balanced_ranges, part_count, ranges};
use crate::simd::LANES;
use crate::sparse::{CsrView, Index};
use crate::{Buffer, Caches, Element};

/// Each band reads and writes `y` again, which pays only with this many entries in a row.
const LEAST_ENTRIES_PER_BAND: f64 = 2.5;
const MOST_WINDOW_ROWS: usize = 1 << u16::BITS;

/// The matrix in slices, or `None` if a band is too wide for columns of the type `C`.
pub(super) fn sliced<T: Element, I: Index, C: Element>(
    caches: &Caches,
    a: CsrView<T, I>,
) -> Option<Sliced<T, C>> {
    let band_count = band_count(caches, a);
    let mut lists = Lists {
        rows: Vec::with_capacity(a.rows()),
        columns: Vec::with_capacity(a.indices.len()),
        values: Vec::with_capacity(a.values.len()),
    };
    let mut windows = Vec::new();
    for rows in window_rows(caches, a) {
        let bands = if band_count == 1 {
            vec![lists.add_band(a, rows.clone())?]
        } else {
            let bands = a.bands(rows.clone(), band_count);
            let bands = bands.iter().map(|band| lists.add_band(band.view(), 0..rows.len()));
            bands.collect::<Option<_>>()?
        };
        windows.push(Window { rows, bands });
    }
    let Lists { rows, columns, values } = lists;
    Some(Sliced {
        windows,
        rows: rows.into(),
        columns: columns.into(),
        values: Buffer::from(values),
    })
}

/// A band of twice the first-level cache was as fast as one that fits, and needs half the passes.
fn band_count<T: Element, I: Index>(caches: &Caches, a: CsrView<T, I>) -> usize {
    // Between bands the sums rest in `y`, which must not round them.
    if T::DTYPE != T::Accumulator::DTYPE || !a.has_spread_rows() {
        return 1;
    }
    let wanted = a.cols.div_ceil(2 * caches.first / size_of::<T>());
    let affordable = a.indices.len() as f64 / a.rows() as f64 / LEAST_ENTRIES_PER_BAND;
    wanted.min(affordable as usize).max(1)
}

/// Windows of about equal work, as many for each thread.
fn window_rows<T: Element, I: Index>(
    caches: &Caches,
    a: CsrView<T, I>,
) -> impl Iterator<Item = Range<usize>> {
    let threads = part_count(a.work_before(a.rows()), ENTRIES_PER_THREAD);
    let count =
        a.rows().div_ceil(caches.first / 2 / size_of::<T>()).max(1).next_multiple_of(threads);
    balanced_ranges(a.rows(), count, move |row| a.work_before(row)).flat_map(|rows| {
        let parts = ranges(rows.len(), rows.len().div_ceil(MOST_WINDOW_ROWS).max(1));
        parts.map(move |part| rows.start + part.start..rows.start + part.end)
    })
}

struct Lists<T, C> {
    rows: Vec<u16>,
    columns: Vec<C>,
    values: Vec<T>,
}

/// A row's entries in one band.
#[derive(Clone, Copy)]
struct Row<'a, T, I> {
    number: u16,
    columns: &'a [I],
    values: &'a [T],
}

impl<T: Element, C: Element> Lists<T, C> {
    fn add_band<I: Index>(&mut self, a: CsrView<T, I>, rows: Range<usize>) -> Option<Band> {
        let columns = a.indices[a.entries(rows.clone())].iter().copied();
        let first_col = columns.clone().min().map_or(0, I::index);
        let span = columns.max().map_or(0, |last| last.index() + 1 - first_col);
        if span as u128 > 1 << (8 * size_of::<C>()) {
            return None;
        }
        let starts = [self.rows.len(), self.columns.len(), self.values.len()];
        let mut slices = Vec::new();
        let mut add = |slice, rows: &[Row<T, I>]| {
            self.add_slice(slice, rows, first_col);
            match slices.last_mut() {
                Some((last, count)) if *last == slice => *count += 1,
                _ => slices.push((slice, 1)),
            }
        };

        let rows = Vec::from_iter(a.each_row(rows).enumerate().map(|(number, entries)| Row {
            number: number as u16,
            columns: &a.indices[entries.clone()],
            values: &a.values[entries],
        }));
        let (mut rest, mut irregular) = (&rows[..], Vec::new());
        while let Some(row) = rest.first() {
            if let Some(slice) = rest.first_chunk().and_then(regular_slice) {
                add(slice, rest.split_off(..LANES).expect("there are enough rows"));
            } else {
                irregular.extend(Some(*row).filter(|row| !row.columns.is_empty()));
                rest = &rest[1..];
            }
        }

        let mut left_over = Vec::new();
        for equal in by_length(&irregular).chunk_by(|a, b| a.columns.len() == b.columns.len()) {
            let (whole, rest) = equal.as_chunks::<LANES>();
            whole.iter().for_each(|rows| add(Slice::Even { len: rows[0].columns.len() }, rows));
            left_over.extend_from_slice(rest);
        }
        for rows in left_over.chunks(LANES) {
            let lens =
                std::array::from_fn(|lane| rows.get(lane).map_or(0, |row| row.columns.len()));
            add(Slice::Ragged { lens }, rows);
        }
        Some(Band {
            cols: first_col..first_col + span,
            rows: starts[0]..self.rows.len(),
            columns: starts[1]..self.columns.len(),
            values: starts[2]..self.values.len(),
            slices,
        })
    }

    fn add_slice<I: Index>(&mut self, slice: Slice, rows: &[Row<T, I>], first_col: usize) {
        let column = |col: &I| ((col.index() - first_col) as u64).cast::<C>();
        match slice {
            Slice::Even { len } => {
                self.rows.extend(rows.iter().map(|row| row.number));
                for at in 0..len {
                    self.columns.extend(rows.iter().map(|row| column(&row.columns[at])));
                    self.values.extend(rows.iter().map(|row| row.values[at]));
                }
            }
            Slice::Diagonal { len } | Slice::Block { len } => {
                self.rows.push(rows[0].number);
                self.columns.extend(rows[0].columns.iter().map(column));
                (0..len).for_each(|at| self.values.extend(rows.iter().map(|row| row.values[at])));
            }
            Slice::Ragged { .. } => {
                for row in rows {
                    self.rows.push(row.number);
                    self.columns.extend(row.columns.iter().map(column));
                    self.values.extend_from_slice(row.values);
                }
            }
        }
    }
}

/// The kind of slice in which these consecutive rows share their columns, if there is one.
fn regular_slice<T, I: Index>(rows: &[Row<T, I>; LANES]) -> Option<Slice> {
    let len = rows[0].columns.len();
    let step = rows[1].columns.first()?.index().wrapping_sub(rows[0].columns.first()?.index());
    let slice = *[Slice::Block { len }, Slice::Diagonal { len }].get(step)?;
    let follows = |pair: &[Row<T, I>]| {
        let moved = pair[0].columns.iter().map(|col| col.index() + step);
        pair[1].columns.len() == len && moved.eq(pair[1].columns.iter().map(|col| col.index()))
    };
    rows.windows(2).all(follows).then_some(slice)
}

/// A stable counting sort. Rows of over 255 entries come last, in their order.
fn by_length<'a, T: Copy, I: Copy>(rows: &[Row<'a, T, I>]) -> Vec<Row<'a, T, I>> {
    let class = |row: &Row<T, I>| row.columns.len().min(255);
    let mut starts = [0; 257];
    rows.iter().for_each(|row| starts[class(row) + 1] += 1);
    (1..starts.len()).for_each(|class| starts[class] += starts[class - 1]);
    let mut sorted = rows.to_vec();
    for row in rows {
        sorted[starts[class(row)]] = *row;
        starts[class(row)] += 1;
    }
    sorted
}
