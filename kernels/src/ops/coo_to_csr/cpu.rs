use std::mem::MaybeUninit;

use crate::allocation::zeros;
use crate::ops::coalesce::cpu::{by_rows_alone, coalesce, has_short_keys, sort_entries};
use crate::parallel::take;
use crate::simd::Simd;
use crate::sparse::deal::Entry;
use crate::sparse::sort::{Bucket, Duplicates, total_len};
use crate::sparse::{Coo, Csr, Index, index};
use crate::{Buffer, Element, Result, parallel};

/// The end of a longer row is found sooner by bisection than by passing each entry.
const LONG_ROW: usize = 48;

pub(crate) fn coo_to_csr<T: Element, I: Index>(
    simd: Simd,
    x: &Coo<T, I>,
    shape: [usize; 2],
) -> Result<Csr<T, I>> {
    index::check_fits::<I>(&[x.nnz])?;
    if !x.coalesced
        && let Some(csr) = by_rows_alone(x)
    {
        return Ok(csr);
    }
    let mut indptr = zeros::<I>(&[&[shape[0].saturating_add(1)]])?;
    let ends = &mut indptr[1..];
    let (indices, values) = if x.coalesced || x.key_bits() > 64 {
        let x = coalesce(simd, x);
        note_ends(x.indices_of(0).iter().map(|row| row.index()), 0, ends);
        fill_empty_rows(0, ends);
        (x.indices_of(1).into(), x.values.clone())
    } else if has_short_keys(simd, x) {
        sort_into_rows::<u32, T, I>(simd, x, ends)
    } else {
        sort_into_rows::<u64, T, I>(simd, x, ends)
    };
    Ok(Csr { shape, indptr, indices, values, coalesced: true })
}

/// Writes the end of each row over zeros, and returns the columns and the values.
fn sort_into_rows<K: Index, T: Element, I: Index>(
    simd: Simd,
    x: &Coo<T, I>,
    ends: &mut [I],
) -> (Buffer<I>, Buffer<T>) {
    let sorted = sort_entries::<K, T, T, I>(simd, x, &x.values, Duplicates::Sum);
    let nnz = total_len(&sorted.buckets);
    let mut cols = Buffer::unwritten(nnz);
    let mut values = Buffer::unwritten(nnz);
    let first_row_of = |buckets: &[Bucket]| {
        let first_key = sorted.entries[buckets[0].entries.start].key;
        x.field(0).reader::<K, I>(buckets[0].high)(first_key).index()
    };
    let mut rest =
        Part { first_row: 0, first_entry: 0, ends, cols: &mut cols, values: &mut values };
    let mut shares = sorted.shares().peekable();
    let parts = std::iter::from_fn(|| {
        let buckets = shares.next()?;
        // A row that two threads share belongs to the second, which knows its end.
        let end_row = shares.peek().map_or(x.shape[0], |next| first_row_of(next));
        Some((buckets, rest.take(end_row - rest.first_row, total_len(buckets))))
    });
    parallel::for_each(parts, |(buckets, part)| {
        simd.run(
            #[inline(always)]
            || part.fill(x, &sorted.entries, buckets),
        );
    });
    // SAFETY: the parts cover both buffers, and each has been filled.
    unsafe { (cols.into_written(nnz), values.into_written(nnz)) }
}

/// One thread's rows and entries of the result.
struct Part<'a, T, I> {
    first_row: usize,
    first_entry: usize,
    ends: &'a mut [I],
    cols: &'a mut [MaybeUninit<I>],
    values: &'a mut [MaybeUninit<T>],
}

impl<T: Element, I: Index> Part<'_, T, I> {
    /// Splits off the start.
    fn take(&mut self, rows: usize, entries: usize) -> Self {
        let part = Self {
            ends: take(&mut self.ends, rows),
            cols: take(&mut self.cols, entries),
            values: take(&mut self.values, entries),
            ..*self
        };
        self.first_row += rows;
        self.first_entry += entries;
        part
    }

    #[inline(always)]
    fn fill<K: Index>(
        mut self,
        x: &Coo<T, I>,
        entries: &[Entry<K, T::Accumulator>],
        buckets: &[Bucket],
    ) {
        let mut first_entry = self.first_entry;
        for bucket in buckets {
            let entries = &entries[bucket.entries.clone()];
            let keys = entries.iter().map(|entry| entry.key);
            x.field(1).unpack(bucket.high, keys, take(&mut self.cols, entries.len()));
            for (value, entry) in take(&mut self.values, entries.len()).iter_mut().zip(entries) {
                value.write(entry.value.cast());
            }
            let row_of = x.field(0).reader::<K, I>(bucket.high);
            let row_of = |entry: &Entry<K, _>| row_of(entry.key).index() - self.first_row;
            let rows = row_of(&entries[0])..row_of(&entries[entries.len() - 1]) + 1;
            if entries.len() >= LONG_ROW * rows.len() {
                for (row, end) in rows.clone().zip(self.ends.iter_mut().skip(rows.start)) {
                    *end = I::from_index(
                        first_entry + entries.partition_point(|it| row_of(it) <= row),
                    );
                }
            } else {
                note_ends(entries.iter().map(row_of), first_entry, self.ends);
            }
            first_entry += entries.len();
        }
        fill_empty_rows(self.first_entry, self.ends);
    }
}

/// Each entry from `first` on stores its end as its row's end, and the last store stands. Looking for
/// the ends of rows would mispredict a branch at each.
#[inline(always)]
fn note_ends<I: Index>(rows: impl Iterator<Item = usize>, first: usize, ends: &mut [I]) {
    for (end, row) in (first + 1..).zip(rows) {
        let Some(row_end) = ends.get_mut(row) else { break };
        *row_end = I::from_index(end);
    }
}

/// A row without entries ends where the one before does.
#[inline(always)]
fn fill_empty_rows<I: Index>(start: usize, ends: &mut [I]) {
    let mut end = I::from_index(start);
    for row_end in ends {
        end = end.max(*row_end);
        *row_end = end;
    }
}
