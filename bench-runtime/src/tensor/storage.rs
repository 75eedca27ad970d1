//! One view of the buffers of all four typed sparse formats.

use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Index, Layout};
use opbench_kernels::{DType, Element};

use super::array::Array;
use super::data::Part;
use super::sparse::{Format, SparseArray};
use super::typed::FromPart;
use crate::base::Result;

pub(crate) struct Storage<'a> {
    pub(crate) format: Format,
    pub(crate) shape: Vec<usize>,
    pub(crate) layout: Layout,
    /// The stored entries of each batch.
    pub(crate) nse: usize,
    /// `None` if the type does not know.
    pub(crate) coalesced: Option<bool>,
    /// The row offsets, indices and values. The coordinate formats have no offsets.
    buffers: [(DType, &'a [u8]); 3],
}

pub(crate) trait SparseTensor: FromPart {
    const DTYPE: DType;
    const INDEX: DType;

    fn storage(&self) -> Storage<'_>;
}

macro_rules! formats {
    ($($format:ident, |$it:ident| $layout:expr, $nse:expr, $coalesced:expr, $indptr:expr;)+) => {$(
        impl<T: Element, I: Index> SparseTensor for $format<T, I> {
            const DTYPE: DType = T::DTYPE;
            const INDEX: DType = I::DTYPE;

            fn storage(&self) -> Storage<'_> {
                let $it = self;
                let buffers = [raw::<I>($indptr), raw(self.indices()), raw(self.values())];
                let (format, shape) = (Format::$format, self.shape().to_vec());
                Storage { format, shape, layout: $layout, nse: $nse, coalesced: $coalesced, buffers }
            }
        }
    )+};
}

formats! {
    Coo, |it| Layout::new(0, it.sparse_dim(), it.shape().len() - it.sparse_dim()), it.nnz(), Some(it.is_coalesced()), &[];
    Csr, |it| Layout::new(0, 2, 0), it.nnz(), Some(it.is_coalesced()), it.indptr();
    Bcoo, |it| it.layout(), it.nse(), None, &[];
    Bcsr, |it| it.layout(), it.nse(), None, it.indptr();
}

fn raw<T: Element>(elements: &[T]) -> (DType, &[u8]) {
    (T::DTYPE, bytemuck::cast_slice(elements))
}

impl Storage<'_> {
    pub(crate) fn bytes(&self) -> usize {
        self.buffers.iter().map(|(_, bytes)| bytes.len()).sum()
    }

    pub(crate) fn into_part(self) -> Result<Part> {
        let Self { format, shape, layout, nse, buffers: [indptr, indices, values], .. } = self;
        let [batch, sparse, dense] = layout.split(&shape)?;
        let copy = |(dtype, bytes): (_, &[u8]), shape| Array { dtype, shape, bytes: bytes.into() };
        let values = copy(values, [batch, &[nse], dense].concat());
        let indices = copy(indices, format.index_shape(batch, sparse.len(), nse));
        let indptr =
            format.is_compressed().then(|| copy(indptr, [batch, &[sparse[0] + 1]].concat()));
        Ok(Part::Sparse(SparseArray { format, shape, layout, values, indices, indptr }))
    }
}
