//! From [`Data`] to the types that a check's closures name.

use opbench_kernels::ndarray::{self, Dimension};
use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Index};
use opbench_kernels::{Element, Tensor};

use super::align::widened;
use crate::base::{Result, ensure, invalid};
use crate::tensor::{Data, FromPart, Part, with_element_types};

/// What a closure can ask a [`DenseOp`](super::DenseOp) for, and what `compare` can take: a number, a `Vec`,
/// an `ndarray` array, a dense or sparse tensor, or a tuple of up to five of them. Formats and element types
/// are converted as needed.
pub trait FromData: Sized {
    /// How many tensors the type holds.
    #[doc(hidden)]
    const COUNT: usize = 1;

    /// Takes the first `COUNT` tensors.
    #[doc(hidden)]
    fn take(data: &mut Data) -> Result<Self>;
}

pub(super) fn typed<A: FromData>(mut data: Data) -> Result<A> {
    ensure!(data.0.len() == A::COUNT, "it takes {} tensors, not {}", A::COUNT, data.0.len());
    A::take(&mut data)
}

impl<T: Element> FromData for Tensor<T> {
    fn take(data: &mut Data) -> Result<Self> {
        Self::from_part(match data.0.remove(0) {
            sparse @ Part::Sparse(_) => widened(sparse),
            dense => dense,
        })
    }
}

impl<T: Element> FromData for Vec<T> {
    fn take(data: &mut Data) -> Result<Self> {
        Ok(Tensor::take(data)?.storage().to_vec())
    }
}

impl<T: Element, D: Dimension> FromData for ndarray::Array<T, D> {
    fn take(data: &mut Data) -> Result<Self> {
        let tensor = Tensor::take(data)?;
        let (shape, rank) = (tensor.shape(), D::NDIM.unwrap_or_default());
        ndarray::ArrayD::from_shape_vec(shape, tensor.storage().to_vec())
            .and_then(ndarray::ArrayD::into_dimensionality)
            .map_err(|_| invalid!("it takes an array of {rank} dimensions, not of shape {shape:?}"))
    }
}

macro_rules! scalars {
    ($($type:ty),+) => {$(
        impl FromData for $type {
            fn take(data: &mut Data) -> Result<Self> {
                let values = Vec::<Self>::take(data)?;
                ensure!(values.len() == 1, "it takes one number, not {}", values.len());
                Ok(values[0])
            }
        }
    )+};
}
with_element_types!(scalars);

macro_rules! sparse {
    ($($format:ident),+) => {$(
        impl<T: Element, I: Index> FromData for $format<T, I> {
            fn take(data: &mut Data) -> Result<Self> {
                Self::from_part(data.0.remove(0))
            }
        }
    )+};
}
sparse!(Coo, Csr, Bcoo, Bcsr);

macro_rules! tuples {
    ($([$($name:ident),+])+) => {$(
        impl<$($name: FromData),+> FromData for ($($name,)+) {
            const COUNT: usize = 0 $(+ $name::COUNT)+;

            fn take(data: &mut Data) -> Result<Self> {
                Ok(($($name::take(data)?,)+))
            }
        }
    )+};
}
tuples!([A] [A, B] [A, B, C] [A, B, C, D] [A, B, C, D, E]);
