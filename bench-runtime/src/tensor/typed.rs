//! From a [`Part`] to the typed tensors, moving the buffers where the formats agree.

use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Index, Layout};
use opbench_kernels::{Element, Tensor};

use super::array::Array;
use super::data::Part;
use super::sparse::{Format, SparseArray};
use crate::base::Result;

pub(crate) trait FromPart: Sized {
    fn from_part(part: Part) -> Result<Self>;
}

impl<T: Element> FromPart for Tensor<T> {
    fn from_part(part: Part) -> Result<Self> {
        let array = part.into_dense()?;
        Self::new(&array.shape.clone(), array.into_buffer())
    }
}

enum Typed<T: Element, I: Index> {
    Coo(Coo<T, I>),
    Csr(Csr<T, I>),
    Bcoo(Bcoo<T, I>),
    Bcsr(Bcsr<T, I>),
}

impl<T: Element, I: Index> Typed<T, I> {
    fn new(part: Part) -> Result<Self> {
        let sparse = match part {
            Part::Sparse(sparse) => sparse,
            dense => {
                let tensor = Tensor::<T>::from_part(dense)?;
                return Coo::from_dense(tensor.view(), tensor.shape().len()).map(Self::Coo);
            }
        };
        let nse = sparse.nse();
        let SparseArray { format, shape, layout, values, indices, indptr } = sparse;
        let (values, indices) = (values.into_buffer::<T>(), indices.into_buffer::<I>());
        let indptr =
            || indptr.map(Array::into_buffer::<I>).expect("compressed formats have an indptr");
        Ok(match format {
            Format::Coo => Self::Coo(Coo::new(&shape, layout.n_sparse, indices, values)?),
            Format::Csr => Self::Csr(Csr::new([shape[0], shape[1]], indptr(), indices, values)?),
            Format::Bcoo => Self::Bcoo(Bcoo::new(&shape, layout, nse, indices, values)?),
            Format::Bcsr => Self::Bcsr(Bcsr::new(&shape, layout, nse, indptr(), indices, values)?),
        })
    }

    fn into_coo(self) -> Result<Coo<T, I>> {
        match self {
            Self::Coo(coo) => Ok(coo),
            Self::Csr(csr) => csr.to_coo(),
            batched => batched.into_bcoo()?.to_coo(),
        }
    }

    fn into_bcoo(self) -> Result<Bcoo<T, I>> {
        match self {
            Self::Bcoo(bcoo) => Ok(bcoo),
            Self::Bcsr(bcsr) => bcsr.to_bcoo(),
            plain => {
                let coo = plain.into_coo()?;
                let n_sparse = coo.sparse_dim();
                coo.to_bcoo(Layout::new(0, n_sparse, coo.shape().len() - n_sparse), None)
            }
        }
    }
}

impl<T: Element, I: Index> FromPart for Coo<T, I> {
    fn from_part(part: Part) -> Result<Self> {
        Typed::new(part)?.into_coo()
    }
}

impl<T: Element, I: Index> FromPart for Csr<T, I> {
    fn from_part(part: Part) -> Result<Self> {
        match Typed::new(part)? {
            Typed::Csr(csr) => Ok(csr),
            other => other.into_coo()?.to_csr(),
        }
    }
}

impl<T: Element, I: Index> FromPart for Bcoo<T, I> {
    fn from_part(part: Part) -> Result<Self> {
        Typed::new(part)?.into_bcoo()
    }
}

impl<T: Element, I: Index> FromPart for Bcsr<T, I> {
    fn from_part(part: Part) -> Result<Self> {
        match Typed::new(part)? {
            Typed::Bcsr(bcsr) => Ok(bcsr),
            other => other.into_bcoo()?.to_bcsr(),
        }
    }
}
