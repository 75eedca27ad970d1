use std::ops::Range;

use super::index::{self, Index};
use crate::error::ensure;
use crate::{Buffer, Element, Host, Memory, Result};

/// A matrix in compressed sparse row format.
///
/// `indptr` rises from 0 to the number of entries, and every column is within bounds. A row may be
/// unsorted or hold duplicates, unless the matrix [is coalesced](Self::is_coalesced).
#[derive(Debug, Clone, PartialEq)]
pub struct Csr<T: Element, I: Index = u32, M: Memory = Host> {
    pub(crate) shape: [usize; 2],
    pub(crate) indptr: M::Buffer<I>,
    pub(crate) indices: M::Buffer<I>,
    pub(crate) values: M::Buffer<T>,
    pub(crate) coalesced: bool,
}

impl<T: Element, I: Index> Csr<T, I> {
    /// A matrix of `[rows, cols]` from its row offsets, column indices and values.
    pub fn new(
        shape: [usize; 2],
        indptr: impl Into<Buffer<I>>,
        indices: impl Into<Buffer<I>>,
        values: impl Into<Buffer<T>>,
    ) -> Result<Self> {
        let (indptr, indices, values) = (indptr.into(), indices.into(), values.into());
        let [rows, cols] = shape;
        index::check_fits::<I>(&shape)?;
        ensure!(
            indptr.len().checked_sub(1) == Some(rows),
            "indptr has {} offsets for {rows} rows",
            indptr.len()
        );
        let nnz = index::check_indptr(&indptr)?;
        ensure!(
            indices.len() == nnz && values.len() == nnz,
            "indptr ends at {nnz}, but there are {} indices and {} values",
            indices.len(),
            values.len()
        );
        for (entry, col) in indices.iter().enumerate() {
            ensure!(col.index() < cols, "entry {entry} is in column {col:?} of {cols}");
        }
        let coalesced = index::rows_rise(&indptr, &indices);
        Ok(Self { shape, indptr, indices, values, coalesced })
    }

    /// The positions of one row's entries in the indices and values.
    #[inline]
    pub fn row_range(&self, row: usize) -> Range<usize> {
        self.indptr[row].index()..self.indptr[row + 1].index()
    }
}

impl<T: Element, I: Index, M: Memory> Csr<T, I, M> {
    /// The numbers of rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.shape[1]
    }

    /// The number of stored entries, duplicates included.
    pub fn nnz(&self) -> usize {
        M::len(&self.indices)
    }

    /// Whether every row's columns are sorted and distinct.
    pub fn is_coalesced(&self) -> bool {
        self.coalesced
    }

    /// Where each row starts in the indices and values, followed by their length.
    pub fn indptr(&self) -> &M::Elements<I> {
        M::elements(&self.indptr)
    }

    /// Each entry's column.
    pub fn indices(&self) -> &M::Elements<I> {
        M::elements(&self.indices)
    }

    /// Each entry's value.
    pub fn values(&self) -> &M::Elements<T> {
        M::elements(&self.values)
    }

    /// The values, for writing.
    pub fn values_mut(&mut self) -> &mut M::Elements<T> {
        M::elements_mut(&mut self.values)
    }
}
