use super::index::{self, Index};
use crate::error::ensure;
use crate::{Buffer, Element, Error, Host, Memory, Result, element_count};

/// A tensor in coordinate format, as in PyTorch.
///
/// The first `sparse_dim` dimensions are addressed by indices, all within bounds. Each entry holds one
/// block of the remaining, dense dimensions.
#[derive(Debug, Clone, PartialEq)]
pub struct Coo<T: Element, I: Index = u32, M: Memory = Host> {
    pub(crate) shape: Vec<usize>,
    pub(crate) sparse_dim: usize,
    pub(crate) nnz: usize,
    /// `[sparse_dim, nnz]`
    pub(crate) indices: M::Buffer<I>,
    /// `[nnz, dense..]`
    pub(crate) values: M::Buffer<T>,
    pub(crate) coalesced: bool,
}

impl<T: Element, I: Index> Coo<T, I> {
    /// A tensor from row-major `indices` of shape `[sparse_dim, nnz]` and `values` of shape `[nnz, dense..]`.
    pub fn new(
        shape: &[usize],
        sparse_dim: usize,
        indices: impl Into<Buffer<I>>,
        values: impl Into<Buffer<T>>,
    ) -> Result<Self> {
        let (indices, values) = (indices.into(), values.into());
        ensure!(
            sparse_dim <= shape.len(),
            "sparse_dim {sparse_dim} is past the rank of shape {shape:?}"
        );
        index::check_fits::<I>(&shape[..sparse_dim])?;
        let block = element_count(&shape[sparse_dim..])?;
        let nnz =
            indices.len().checked_div(sparse_dim).or(values.len().checked_div(block)).unwrap_or(0);
        ensure!(
            indices.len() == nnz * sparse_dim && Some(values.len()) == nnz.checked_mul(block),
            "{} indices and {} values do not make whole entries of {sparse_dim} indices and {block} values",
            indices.len(),
            values.len()
        );
        let mut coo =
            Self { shape: shape.to_vec(), sparse_dim, nnz, indices, values, coalesced: false };
        for (dim, &size) in shape[..sparse_dim].iter().enumerate() {
            for (entry, index) in coo.indices_of(dim).iter().enumerate() {
                ensure!(
                    index.index() < size,
                    "entry {entry} has index {index:?} in dimension {dim} of size {size}"
                );
            }
        }
        coo.coalesced = (1..nnz).all(|entry| coo.coordinates(entry - 1).lt(coo.coordinates(entry)));
        Ok(coo)
    }

    /// Every entry's index in one sparse dimension: for a matrix, 0 gives the rows and 1 the columns.
    pub fn indices_of(&self, dim: usize) -> &[I] {
        &self.indices[dim * self.nnz..][..self.nnz]
    }

    pub(crate) fn coordinates(&self, entry: usize) -> impl Iterator<Item = usize> {
        (0..self.sparse_dim).map(move |dim| self.indices[dim * self.nnz + entry].index())
    }
}

impl<T: Element, I: Index, M: Memory> Coo<T, I, M> {
    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of leading dimensions that the indices address.
    pub fn sparse_dim(&self) -> usize {
        self.sparse_dim
    }

    /// The number of stored entries, duplicates included.
    pub fn nnz(&self) -> usize {
        self.nnz
    }

    /// Whether the entries are sorted by their coordinates and distinct.
    pub fn is_coalesced(&self) -> bool {
        self.coalesced
    }

    /// All indices, with shape `[sparse_dim, nnz]`.
    pub fn indices(&self) -> &M::Elements<I> {
        M::elements(&self.indices)
    }

    /// The values, with shape `[nnz, dense..]`.
    pub fn values(&self) -> &M::Elements<T> {
        M::elements(&self.values)
    }

    /// The values, for writing.
    pub fn values_mut(&mut self) -> &mut M::Elements<T> {
        M::elements_mut(&mut self.values)
    }

    pub(crate) fn matrix_shape(&self) -> Result<[usize; 2]> {
        self.shape[..].try_into().map_err(|_| {
            Error::Invalid(format!("CSR needs a matrix, but the shape is {:?}", self.shape))
        })
    }

    /// The number of values in one entry.
    pub(crate) fn block(&self) -> usize {
        self.shape[self.sparse_dim..].iter().product()
    }
}
