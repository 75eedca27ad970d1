//! Conversions between the formats.

use std::collections::HashMap;

use ndarray::ArrayViewD;

use super::counts::counts_to_starts;
use super::entries::{ravel, unravel};
use super::index::{self, Index};
use super::{Bcoo, Bcsr, Coo, Csr, Entries, Layout};
use crate::allocation::zeros;
use crate::arithmetic::add_to;
use crate::error::ensure;
use crate::simd::Simd;
use crate::{Buffer, Element, Result, element_count};

impl<T: Element, I: Index> Coo<T, I> {
    /// The blocks of `dense` that are not all zero, as a coalesced tensor.
    pub fn from_dense(dense: ArrayViewD<'_, T>, sparse_dim: usize) -> Result<Self> {
        let shape = dense.shape();
        ensure!(
            sparse_dim <= shape.len(),
            "sparse_dim {sparse_dim} is past the rank of shape {shape:?}"
        );
        let mut coo = CooBuilder::new(shape, sparse_dim)?;
        let elements = dense.as_standard_layout();
        let elements = elements.as_slice().expect("the layout is standard");
        let mut at = vec![0; sparse_dim];
        for (position, block) in elements.chunks(coo.block.max(1)).enumerate() {
            if block.iter().any(|&value| value != T::ZERO) {
                unravel(position, &shape[..sparse_dim], &mut at);
                coo.push(&at, block);
            }
        }
        coo.finish()
    }

    /// The same matrix in CSR format. A hybrid matrix gives an entry for each stored value.
    pub fn to_csr(&self) -> Result<Csr<T, I>> {
        let [rows, cols] = self.matrix_shape()?;
        if self.sparse_dim != 2 {
            return self.with_sparse_dim(2)?.to_csr();
        }
        index::check_fits::<I>(&[self.nnz])?;
        let mut indptr = zeros::<I>(&[&[rows.saturating_add(1)]])?;
        let (mut indices, mut values) = (Buffer::zeros(self.nnz), Buffer::zeros(self.nnz));
        let (in_rows, in_cols) = (self.indices_of(0), self.indices_of(1));
        let cursors = &mut indptr[1..];
        // SAFETY: every row is below `rows`. A row's cursor starts after the entries of all earlier
        // rows and moves once for each of its own, so it stays below `nnz`.
        unsafe {
            for row in in_rows {
                let count = cursors.get_unchecked_mut(row.index());
                *count = count.plus(I::ONE);
            }
            counts_to_starts(Simd::best(), cursors);
            let (indices, values) = (&mut indices[..], &mut values[..]);
            for ((row, &col), &value) in in_rows.iter().zip(in_cols).zip(self.values()) {
                let cursor = cursors.get_unchecked_mut(row.index());
                let slot = std::mem::replace(cursor, cursor.plus(I::ONE)).index();
                (*indices.get_unchecked_mut(slot), *values.get_unchecked_mut(slot)) = (col, value);
            }
        }
        let coalesced = index::rows_rise(&indptr, &indices);
        Ok(Csr { shape: [rows, cols], indptr, indices, values, coalesced })
    }

    /// The same tensor in any BCOO layout, with `nse` entries in each batch, or else as few as will do.
    ///
    /// Where sparse dimensions become dense, entries that fall in one block are added up.
    pub fn to_bcoo(&self, layout: Layout, nse: Option<usize>) -> Result<Bcoo<T, I>> {
        let [batch_shape, sparse, dense] = layout.split(&self.shape)?;
        let Layout { n_batch, n_sparse, .. } = layout;
        if self.sparse_dim != n_batch + n_sparse {
            return self.with_sparse_dim(n_batch + n_sparse)?.to_bcoo(layout, nse);
        }
        // Without entries there may be more batches than memory could count.
        let mut filled = zeros::<u64>(&[batch_shape, &[self.nnz.min(1)]])?;
        let batch_of = |entry| ravel(self.coordinates(entry), batch_shape);
        (0..self.nnz).for_each(|entry| filled[batch_of(entry)] += 1);
        let needed = filled.iter().max().map_or(0, |count| count.index());
        let nse = nse.unwrap_or(needed);
        ensure!(nse >= needed, "nse is {nse}, but a batch has {needed} entries");

        let mut indices = zeros(&[batch_shape, &[nse, n_sparse]])?;
        let mut values = zeros(&[batch_shape, &[nse], dense])?;
        for (index, &size) in indices.iter_mut().zip(sparse.iter().cycle()) {
            *index = I::from_index(size);
        }
        filled.fill(0);
        let block = self.block();
        self.for_each_entry(|entry, at| {
            let batch = batch_of(entry);
            let slot = batch * nse + filled[batch].index();
            filled[batch] += 1;
            for (index, &at) in indices[slot * n_sparse..].iter_mut().zip(&at[n_batch..]) {
                *index = I::from_index(at);
            }
            values[slot * block..][..block].copy_from_slice(&self.values[entry * block..][..block]);
        });
        Bcoo::new(&self.shape, layout, nse, indices, values)
    }

    /// Splits blocks into smaller ones, or gathers entries into larger blocks.
    pub(crate) fn with_sparse_dim(&self, sparse_dim: usize) -> Result<Self> {
        let mut coo = CooBuilder::new(&self.shape, sparse_dim)?;
        let (old_block, new_block) = (self.block(), coo.block);
        let values_of = |entry: usize| &self.values[entry * old_block..][..old_block];
        if sparse_dim >= self.sparse_dim {
            let mut at = vec![0; sparse_dim];
            let split_shape = &self.shape[self.sparse_dim..sparse_dim];
            self.for_each_entry(|entry, leading| {
                at[..leading.len()].copy_from_slice(leading);
                for (position, block) in values_of(entry).chunks(new_block.max(1)).enumerate() {
                    unravel(position, split_shape, &mut at[leading.len()..]);
                    coo.push(&at, block);
                }
            });
            return coo.finish();
        }
        let mut slots = HashMap::new();
        self.for_each_entry(|_, at| {
            if !slots.contains_key(&at[..sparse_dim]) {
                slots.insert(at[..sparse_dim].to_vec(), slots.len());
                coo.push(&at[..sparse_dim], &[]);
            }
        });
        let mut values = zeros(&[&[slots.len(), new_block]])?;
        self.for_each_entry(|entry, at| {
            let (leading, inner) = at.split_at(sparse_dim);
            let inner = ravel(inner.iter().copied(), &self.shape[sparse_dim..]);
            add_to(&mut values[slots[leading] * new_block + inner * old_block..], values_of(entry));
        });
        Coo::new(&self.shape, sparse_dim, coo.indices.concat(), values)
    }
}

impl<T: Element, I: Index> Csr<T, I> {
    /// The same matrix in coordinate format.
    pub fn to_coo(&self) -> Result<Coo<T, I>> {
        let nnz = self.nnz();
        let mut indices = Buffer::zeros(2 * nnz);
        for row in 0..self.rows() {
            indices[self.row_range(row)].fill(I::from_index(row));
        }
        indices[nnz..].copy_from_slice(&self.indices);
        let (shape, values) = (self.shape.to_vec(), self.values.clone());
        Ok(Coo { shape, sparse_dim: 2, nnz, indices, values, coalesced: self.coalesced })
    }
}

impl<T: Element, I: Index> Bcoo<T, I> {
    /// The same tensor without padding. Its batch dimensions become sparse ones.
    pub fn to_coo(&self) -> Result<Coo<T, I>> {
        let mut coo = CooBuilder::new(&self.shape, self.addressed_dims())?;
        let block = coo.block;
        self.for_each_entry(|entry, at| coo.push(at, &self.values[entry * block..][..block]));
        coo.finish()
    }

    /// The same tensor in BCSR format, with the same `nse`. Padding moves to the tail with its values.
    pub fn to_bcsr(&self) -> Result<Bcsr<T, I>> {
        let (layout, nse) = (self.layout, self.nse);
        let (batch_shape, [rows, cols], dense) = layout.split_matrices(&self.shape)?;
        index::check_fits::<I>(&[nse])?;
        let block = element_count(dense)?;
        let mut indptr = zeros(&[batch_shape, &[rows.saturating_add(1)]])?;
        let mut indices = Buffer::zeros(self.indices.len() / 2);
        let mut values = Buffer::zeros(self.values.len());
        for (batch, indptr) in indptr.chunks_mut(rows + 1).enumerate() {
            let first = batch * nse;
            let pairs = &self.indices.as_chunks().0[first..];
            let row_of = |entry: usize| {
                let [row, col] = pairs[entry].map(I::index);
                (row < rows && col < cols).then_some(row)
            };
            group_by_row(nse, row_of, indptr, |entry, slot| {
                indices[first + slot] =
                    row_of(entry).map_or(I::from_index(cols), |_| pairs[entry][1]);
                values[(first + slot) * block..][..block]
                    .copy_from_slice(&self.values[(first + entry) * block..][..block]);
            });
        }
        Bcsr::new(&self.shape, layout, nse, indptr, indices, values)
    }
}

impl<T: Element, I: Index> Bcsr<T, I> {
    /// The same tensor in BCOO format. Every value keeps its position, padding included.
    pub fn to_bcoo(&self) -> Result<Bcoo<T, I>> {
        let n_batch = self.layout.n_batch;
        let pair = |at: &[usize]| [at[n_batch], at[n_batch + 1]].map(I::from_index);
        let mut indices = vec![pair(&self.shape); self.indices.len()];
        self.for_each_entry(|entry, at| indices[entry] = pair(at));
        Bcoo::new(&self.shape, self.layout, self.nse, indices.as_flattened(), self.values.clone())
    }
}

/// Collects entries one at a time.
pub(crate) struct CooBuilder<'a, T, I> {
    shape: &'a [usize],
    block: usize,
    indices: Vec<Vec<I>>,
    values: Vec<T>,
}

impl<'a, T: Element, I: Index> CooBuilder<'a, T, I> {
    pub(crate) fn new(shape: &'a [usize], sparse_dim: usize) -> Result<Self> {
        index::check_fits::<I>(&shape[..sparse_dim])?;
        let block = element_count(&shape[sparse_dim..])?;
        Ok(Self { shape, block, indices: vec![Vec::new(); sparse_dim], values: Vec::new() })
    }

    pub(crate) fn push(&mut self, at: &[usize], block: &[T]) {
        self.indices.iter_mut().zip(at).for_each(|(indices, &at)| indices.push(I::from_index(at)));
        self.values.extend_from_slice(block);
    }

    pub(crate) fn finish(self) -> Result<Coo<T, I>> {
        Coo::new(self.shape, self.indices.len(), self.indices.concat(), self.values)
    }
}

/// A stable counting sort. Fills the zeroed `indptr` and calls `place(entry, slot)` for each entry.
/// Entries without a row go last.
fn group_by_row<I: Index>(
    entries: usize,
    row_of: impl Fn(usize) -> Option<usize>,
    indptr: &mut [I],
    mut place: impl FnMut(usize, usize),
) {
    // Each row's end serves as its cursor, and so arrives at its final value.
    let cursors = &mut indptr[1..];
    for row in (0..entries).filter_map(&row_of) {
        cursors[row] = cursors[row].plus(I::ONE);
    }
    let mut tail = counts_to_starts(Simd::best(), cursors);
    for entry in 0..entries {
        let cursor = row_of(entry).map_or(&mut tail, |row| &mut cursors[row]);
        place(entry, cursor.index());
        *cursor = cursor.plus(I::ONE);
    }
}
