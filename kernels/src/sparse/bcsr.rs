use super::Layout;
use super::bcoo::check_length;
use super::index::{self, Index};
use crate::error::ensure;
use crate::{Buffer, Element, Host, Memory, Result};

/// A tensor in batched compressed sparse row format, as in JAX. It has exactly two sparse dimensions.
///
/// Each batch stores `nse` entries. Those past the end of the batch's `indptr`, and those whose column
/// is out of bounds, are padding: kernels skip them and never use their values.
#[derive(Debug, Clone, PartialEq)]
pub struct Bcsr<T: Element, I: Index = u32, M: Memory = Host> {
    pub(crate) shape: Vec<usize>,
    pub(crate) layout: Layout,
    pub(crate) nse: usize,
    pub(crate) indptr: M::Buffer<I>,
    pub(crate) indices: M::Buffer<I>,
    pub(crate) values: M::Buffer<T>,
}

impl<T: Element, I: Index> Bcsr<T, I> {
    /// A tensor from `indptr` of shape `[batch.., rows + 1]`, `indices` of shape `[batch.., nse]` and
    /// `values` of shape `[batch.., nse, dense..]`.
    pub fn new(
        shape: &[usize],
        layout: Layout,
        nse: usize,
        indptr: impl Into<Buffer<I>>,
        indices: impl Into<Buffer<I>>,
        values: impl Into<Buffer<T>>,
    ) -> Result<Self> {
        let (indptr, indices, values) = (indptr.into(), indices.into(), values.into());
        let (batch, [rows, cols], dense) = layout.split_matrices(shape)?;
        index::check_fits::<I>(&[rows, cols, nse])?;
        check_length("indptr", indptr.len(), &[batch, &[rows.saturating_add(1)]])?;
        check_length("indices", indices.len(), &[batch, &[nse]])?;
        check_length("values", values.len(), &[batch, &[nse], dense])?;
        for (batch, offsets) in indptr.chunks(rows + 1).enumerate() {
            let end = index::check_indptr(offsets)?;
            ensure!(end <= nse, "indptr of batch {batch} ends at {end}, past nse {nse}");
        }
        Ok(Self { shape: shape.to_vec(), layout, nse, indptr, indices, values })
    }
}

impl<T: Element, I: Index, M: Memory> Bcsr<T, I, M> {
    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Which dimensions are batch, sparse and dense.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The number of stored entries in each batch, padding included.
    pub fn nse(&self) -> usize {
        self.nse
    }

    /// Where each row starts within its batch, with shape `[batch.., rows + 1]`.
    pub fn indptr(&self) -> &M::Elements<I> {
        M::elements(&self.indptr)
    }

    /// Each entry's column, with shape `[batch.., nse]`.
    pub fn indices(&self) -> &M::Elements<I> {
        M::elements(&self.indices)
    }

    /// The values, with shape `[batch.., nse, dense..]`.
    pub fn values(&self) -> &M::Elements<T> {
        M::elements(&self.values)
    }

    /// The values, for writing.
    pub fn values_mut(&mut self) -> &mut M::Elements<T> {
        M::elements_mut(&mut self.values)
    }
}
