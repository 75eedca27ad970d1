//! A borrowed CSR matrix, on which the products and their derivatives work.

use std::ops::Range;

use super::{Csr, Index};
use crate::parallel::{balanced_ranges, take};
use crate::tensor::check_dense;
use crate::{Element, Result, parallel};

/// The structure of a [`Csr`], with all its invariants, and a value for each entry.
#[derive(Clone, Copy)]
pub(crate) struct CsrView<'a, T, I> {
    pub(crate) cols: usize,
    pub(crate) indptr: &'a [I],
    pub(crate) indices: &'a [I],
    pub(crate) values: &'a [T],
}

impl<T: Element, I: Index> Csr<T, I> {
    pub(crate) fn view(&self) -> CsrView<'_, T, I> {
        let Self { indptr, indices, values, .. } = self;
        CsrView { cols: self.cols(), indptr, indices, values }
    }

    /// A view with other values, such as tangents. An error calls them `name`.
    pub(crate) fn view_with<'a>(
        &'a self,
        name: &str,
        values: &'a [T],
    ) -> Result<CsrView<'a, T, I>> {
        check_dense(name, values, &[self.nnz()])?;
        Ok(CsrView { values, ..self.view() })
    }
}

impl<T: Element, I: Index> CsrView<'_, T, I> {
    #[inline(always)]
    pub(crate) fn rows(self) -> usize {
        self.indptr.len() - 1
    }

    /// A copy, which does not know whether it is coalesced.
    pub(crate) fn to_csr(self) -> Csr<T, I> {
        Csr {
            shape: [self.rows(), self.cols],
            indptr: self.indptr.into(),
            indices: self.indices.into(),
            values: self.values.into(),
            coalesced: false,
        }
    }

    /// The positions of the entries of some rows.
    #[inline(always)]
    pub(crate) fn entries(self, rows: Range<usize>) -> Range<usize> {
        self.indptr[rows.start].index()..self.indptr[rows.end].index()
    }

    /// The positions of the entries of each of some rows.
    #[inline(always)]
    pub(crate) fn each_row(self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.indptr[rows.start..=rows.end].windows(2).map(|ends| ends[0].index()..ends[1].index())
    }

    /// The work of the rows before this one, in entries.
    #[inline(always)]
    pub(crate) fn work_before(self, row: usize) -> usize {
        // Starting and finishing a row costs about as much as this many entries.
        const ROW_COST: usize = 4;
        self.indptr[row].index() + ROW_COST * row
    }

    /// Whether most rows are sorted and far from banded, judging by the middle half of a few.
    pub(crate) fn has_spread_rows(self) -> bool {
        const SAMPLES: usize = 32;
        let is_spread = |sample: &usize| {
            let row = sample * self.rows() / SAMPLES;
            let cols = &self.indices[self.entries(row..row + 1)];
            let quartile = |quarters: usize| cols[cols.len() * quarters / 4].index();
            !cols.is_empty() && quartile(3).saturating_sub(quartile(1)) > self.cols / 4
        };
        self.rows() > 0 && (0..SAMPLES).filter(is_spread).count() > SAMPLES * 3 / 4
    }

    /// Ranges of rows with about equal work, one for each thread that `least` entries keep busy.
    pub(crate) fn row_parts(self, least: usize) -> impl Iterator<Item = Range<usize>> {
        let count = parallel::part_count(self.work_before(self.rows()), least.max(1));
        balanced_ranges(self.rows(), count, move |row| self.work_before(row))
    }

    /// Runs `work` on ranges of rows in parallel, each with its rows of `out`, which has `n` columns.
    #[inline]
    pub(crate) fn for_row_parts(
        self,
        least: usize,
        n: usize,
        mut out: &mut [T],
        work: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) {
        if self.work_before(self.rows()) < least {
            return work(0..self.rows(), out);
        }
        let count = parallel::fine_part_count(self.work_before(self.rows()), least.max(1));
        let parts = balanced_ranges(self.rows(), count, |row| self.work_before(row))
            .map(|rows| (rows.clone(), take(&mut out, rows.len() * n)));
        parallel::for_each(parts, |(rows, out)| work(rows, out));
    }
}

/// Whether nearly every row is as long as the one before, so that the CPU predicts its end.
#[inline(always)]
pub(crate) fn has_even_rows<I: Index>(indptr: &[I]) -> bool {
    let Some(later) = indptr.get(2..) else { return true };
    let triples = indptr.iter().zip(&indptr[1..]).zip(later);
    let changes =
        triples.map(|((&start, &middle), &end)| u32::from(start.plus(end) != middle.plus(middle)));
    changes.sum::<u32>() as usize <= later.len() / 8
}
