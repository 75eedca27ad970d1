//! What all formats have in common: a list of entries, each a block of values at some coordinates.

use std::ops::Range;

use super::offsets::{locate_in_rows, locate_tuples, split_by_batch};
use super::{Bcoo, Bcsr, Coo, Csr, Index};
use crate::Element;

/// A sparse tensor in any format: [`Coo`], [`Csr`], [`Bcoo`] or [`Bcsr`].
pub trait SparseTensor<T: Element>: sealed::Entries + Sync {
    /// The size of each dimension.
    fn shape(&self) -> &[usize];
    /// The stored values, padding included.
    fn values(&self) -> &[T];
}

pub(crate) mod sealed {
    use std::ops::Range;

    /// The structure of a sparse tensor. Entry `e` owns the `e`-th block of the stored values.
    pub trait Entries {
        /// The number of leading dimensions that an entry's coordinates address.
        fn addressed_dims(&self) -> usize;
        /// Calls `visit` with the position and coordinates of each entry that is not padding, in stored order.
        fn for_each_entry(&self, visit: impl FnMut(usize, &[usize]));
        /// For each entry from `first` on, writes the sum of its coordinates times `strides`, or `PADDING`.
        fn locate(&self, first: usize, strides: &[usize], offsets: &mut [usize]);
        /// A range that holds all entries whose first coordinate is in `leading`, if the format tells.
        fn entries_within(&self, leading: Range<usize>) -> Option<Range<usize>>;
        /// Whether the entries are known to be in row-major order.
        fn is_ordered(&self) -> bool {
            false
        }
        /// If the format has a quicker way than [`locate`](Self::locate), calls `visit` with each of
        /// `entries` and the row-major position of its block, and returns true.
        fn try_for_positions(
            &self,
            _entries: Range<usize>,
            _visit: impl FnMut(usize, usize),
        ) -> bool {
            false
        }
    }
}
use sealed::Entries;

macro_rules! sparse_tensors {
    ($($format:ident),+) => {$(
        impl<T: Element, I: Index> SparseTensor<T> for $format<T, I> {
            fn shape(&self) -> &[usize] {
                &self.shape
            }
            fn values(&self) -> &[T] {
                &self.values
            }
        }
    )+};
}
sparse_tensors!(Coo, Csr, Bcoo, Bcsr);

impl<T: Element, I: Index> Entries for Coo<T, I> {
    fn addressed_dims(&self) -> usize {
        self.sparse_dim
    }

    fn for_each_entry(&self, mut visit: impl FnMut(usize, &[usize])) {
        let mut at = vec![0; self.sparse_dim];
        for entry in 0..self.nnz {
            at.iter_mut().zip(self.coordinates(entry)).for_each(|(at, index)| *at = index);
            visit(entry, &at);
        }
    }

    #[inline(always)]
    fn locate(&self, first: usize, strides: &[usize], offsets: &mut [usize]) {
        offsets.fill(0);
        for (dim, stride) in strides[..self.sparse_dim].iter().enumerate() {
            for (offset, index) in offsets.iter_mut().zip(&self.indices_of(dim)[first..]) {
                *offset += index.index() * stride;
            }
        }
    }

    fn entries_within(&self, leading: Range<usize>) -> Option<Range<usize>> {
        let start = |at| self.indices_of(0).partition_point(|index| index.index() < at);
        (self.coalesced && self.sparse_dim > 0).then(|| start(leading.start)..start(leading.end))
    }

    fn is_ordered(&self) -> bool {
        self.coalesced
    }

    #[inline(always)]
    fn try_for_positions(
        &self,
        entries: Range<usize>,
        mut visit: impl FnMut(usize, usize),
    ) -> bool {
        let indices_of = |dim| &self.indices_of(dim)[entries.clone()];
        match self.sparse_dim {
            1 => {
                for (entry, at) in entries.clone().zip(indices_of(0)) {
                    visit(entry, at.index());
                }
            }
            2 => {
                let cols = self.shape[1];
                for (entry, (row, col)) in
                    entries.clone().zip(indices_of(0).iter().zip(indices_of(1)))
                {
                    visit(entry, row.index() * cols + col.index());
                }
            }
            _ => return false,
        }
        true
    }
}

impl<T: Element, I: Index> Entries for Csr<T, I> {
    fn addressed_dims(&self) -> usize {
        2
    }

    fn for_each_entry(&self, mut visit: impl FnMut(usize, &[usize])) {
        for row in 0..self.rows() {
            for entry in self.row_range(row) {
                visit(entry, &[row, self.indices[entry].index()]);
            }
        }
    }

    #[inline(always)]
    fn locate(&self, first: usize, strides: &[usize], offsets: &mut [usize]) {
        locate_in_rows(&self.indptr, &self.indices, self.cols(), first, 0, strides, offsets);
    }

    fn entries_within(&self, rows: Range<usize>) -> Option<Range<usize>> {
        Some(self.view().entries(rows))
    }

    fn is_ordered(&self) -> bool {
        self.coalesced
    }

    #[inline(always)]
    fn try_for_positions(
        &self,
        entries: Range<usize>,
        mut visit: impl FnMut(usize, usize),
    ) -> bool {
        let Range { mut start, end } = entries;
        let ends = &self.indptr[1..];
        let mut row = if start == 0 { 0 } else { ends.partition_point(|end| end.index() <= start) };
        while start < end {
            let entries = start..end.min(ends[row].index());
            start = entries.end;
            for (entry, col) in entries.clone().zip(&self.indices[entries]) {
                visit(entry, row * self.cols() + col.index());
            }
            row += 1;
        }
        true
    }
}

impl<T: Element, I: Index> Entries for Bcoo<T, I> {
    fn addressed_dims(&self) -> usize {
        self.layout.n_batch + self.layout.n_sparse
    }

    fn for_each_entry(&self, mut visit: impl FnMut(usize, &[usize])) {
        // With nothing stored, the number of batches is bounded by no buffer.
        if self.indices.is_empty() && self.values.is_empty() {
            return;
        }
        let (n_batch, n_sparse) = (self.layout.n_batch, self.layout.n_sparse);
        let (batch_shape, sizes) = self.shape.split_at(n_batch);
        let mut at = vec![0; n_batch + n_sparse];
        for batch in 0..batch_shape.iter().product() {
            unravel(batch, batch_shape, &mut at[..n_batch]);
            for entry in batch * self.nse..(batch + 1) * self.nse {
                let indices = &self.indices[entry * n_sparse..][..n_sparse];
                if indices.iter().zip(sizes).all(|(index, &size)| index.index() < size) {
                    at[n_batch..].iter_mut().zip(indices).for_each(|(at, i)| *at = i.index());
                    visit(entry, &at);
                }
            }
        }
    }

    #[inline(always)]
    fn locate(&self, first: usize, strides: &[usize], offsets: &mut [usize]) {
        let (n_batch, n_sparse) = (self.layout.n_batch, self.layout.n_sparse);
        let batches = split_by_batch(&self.shape[..n_batch], self.nse, first, strides, offsets);
        for (batch, first, base, offsets) in batches {
            let indices = &self.indices[(batch * self.nse + first) * n_sparse..];
            let (sizes, strides) = (&self.shape[n_batch..], &strides[n_batch..]);
            // A constant rank lets the common cases vectorise.
            match n_sparse {
                0 => offsets.fill(base),
                1 => locate_tuples(indices, &sizes[..1], strides, base, offsets),
                2 => locate_tuples(indices, &sizes[..2], strides, base, offsets),
                _ => locate_tuples(indices, &sizes[..n_sparse], strides, base, offsets),
            }
        }
    }

    fn entries_within(&self, leading: Range<usize>) -> Option<Range<usize>> {
        let inner =
            self.shape[..self.layout.n_batch].get(1..)?.iter().product::<usize>() * self.nse;
        Some(leading.start * inner..leading.end * inner)
    }
}

impl<T: Element, I: Index> Entries for Bcsr<T, I> {
    fn addressed_dims(&self) -> usize {
        self.layout.n_batch + 2
    }

    fn for_each_entry(&self, mut visit: impl FnMut(usize, &[usize])) {
        let n_batch = self.layout.n_batch;
        let (rows, cols) = (self.shape[n_batch], self.shape[n_batch + 1]);
        let mut at = vec![0; n_batch + 2];
        for (batch, indptr) in self.indptr.chunks(rows + 1).enumerate() {
            unravel(batch, &self.shape[..n_batch], &mut at[..n_batch]);
            let first = batch * self.nse;
            for row in 0..rows {
                for entry in first + indptr[row].index()..first + indptr[row + 1].index() {
                    let col = self.indices[entry].index();
                    if col < cols {
                        at[n_batch..].copy_from_slice(&[row, col]);
                        visit(entry, &at);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn locate(&self, first: usize, strides: &[usize], offsets: &mut [usize]) {
        let n_batch = self.layout.n_batch;
        let (rows, cols) = (self.shape[n_batch], self.shape[n_batch + 1]);
        let batches = split_by_batch(&self.shape[..n_batch], self.nse, first, strides, offsets);
        for (batch, first, base, offsets) in batches {
            let indptr = &self.indptr[batch * (rows + 1)..][..=rows];
            let indices = &self.indices[batch * self.nse..];
            locate_in_rows(indptr, indices, cols, first, base, &strides[n_batch..], offsets);
        }
    }

    fn entries_within(&self, leading: Range<usize>) -> Option<Range<usize>> {
        let Some(inner) = self.shape[..self.layout.n_batch].get(1..) else {
            return Some(self.indptr[leading.start].index()..self.indptr[leading.end].index());
        };
        let inner = inner.iter().product::<usize>() * self.nse;
        Some(leading.start * inner..leading.end * inner)
    }
}

/// The position of coordinates in a row-major array. Sizes past the coordinates are ignored.
pub(crate) fn ravel(at: impl IntoIterator<Item = usize>, shape: &[usize]) -> usize {
    at.into_iter().zip(shape).fold(0, |position, (index, size)| position * size + index)
}

/// The coordinates of a position in a row-major array.
pub(crate) fn unravel(mut position: usize, shape: &[usize], at: &mut [usize]) {
    for (at, size) in at.iter_mut().zip(shape).rev() {
        *at = position % size;
        position /= size;
    }
}
