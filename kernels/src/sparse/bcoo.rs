use super::Layout;
use super::index::{self, Index};
use crate::error::ensure;
use crate::{Buffer, Element, Host, Memory, Result, element_count};

/// A tensor in batched coordinate format, as in JAX.
///
/// Each batch stores `nse` entries. An entry with an index at or past its dimension's size is padding:
/// kernels skip it and never use its values.
#[derive(Debug, Clone, PartialEq)]
pub struct Bcoo<T: Element, I: Index = u32, M: Memory = Host> {
    pub(crate) shape: Vec<usize>,
    pub(crate) layout: Layout,
    pub(crate) nse: usize,
    pub(crate) indices: M::Buffer<I>,
    pub(crate) values: M::Buffer<T>,
}

impl<T: Element, I: Index> Bcoo<T, I> {
    /// A tensor from `indices` of shape `[batch.., nse, n_sparse]` and `values` of shape `[batch.., nse, dense..]`.
    pub fn new(
        shape: &[usize],
        layout: Layout,
        nse: usize,
        indices: impl Into<Buffer<I>>,
        values: impl Into<Buffer<T>>,
    ) -> Result<Self> {
        let (indices, values) = (indices.into(), values.into());
        let [batch, sparse, dense] = layout.split(shape)?;
        index::check_fits::<I>(sparse)?;
        check_length("indices", indices.len(), &[batch, &[nse, layout.n_sparse]])?;
        check_length("values", values.len(), &[batch, &[nse], dense])?;
        Ok(Self { shape: shape.to_vec(), layout, nse, indices, values })
    }
}

impl<T: Element, I: Index, M: Memory> Bcoo<T, I, M> {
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

    /// The indices, with shape `[batch.., nse, n_sparse]`.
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

/// Checks that a buffer has as many elements as the shape made of `parts`.
pub(super) fn check_length(name: &str, len: usize, parts: &[&[usize]]) -> Result<()> {
    let shape = parts.concat();
    ensure!(len == element_count(&shape)?, "{name} must have shape {shape:?}, but there are {len}");
    Ok(())
}
