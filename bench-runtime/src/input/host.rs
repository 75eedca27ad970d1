//! The input types that live on the host.

use opbench_kernels::ndarray::{self, Dimension};
use opbench_kernels::ops::coo_to_csr::coo_to_csr;
use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Index};
use opbench_kernels::{Buffer, DType, Element, Host, Scalar, Tensor};

use super::description::Description;
use super::source::{Input, Source};
use crate::base::{Error, Result, ensure, invalid};
use crate::params::{FromValue, Value};
use crate::tensor::{Format, FromPart};

macro_rules! tensors {
    ($([$($generics:tt)*] $type:ty, |$source:ident| $build:expr;)+) => {$(
        impl<T: Element, $($generics)*> Input for $type {
            const DTYPE: Option<DType> = Some(T::DTYPE);

            fn build($source: &Source<'_>) -> Result<Self> {
                $build
            }

            fn restore(&mut self, original: &Self) -> Result<()> {
                self.clone_from(original);
                Ok(())
            }
        }
    )+};
}

tensors! {
    [] Tensor<T>, |source| source.dense(T::DTYPE, true).and_then(|(array, recipe)| recipe.tensor(array));
    [] Buffer<T>, |source| match source.description {
        Description::Param(list) => Vec::from_value(list)?.iter().map(element).collect(),
        _ => source.dense(T::DTYPE, false).and_then(|(array, recipe)| Ok(recipe.flat(array)?.into_buffer())),
    };
    [] Vec<T>, |source| Ok(Buffer::build(source)?.to_vec());
    [D: Dimension + 'static] ndarray::Array<T, D>, |source| {
        let tensor = Tensor::build(source)?;
        tensor.view().to_owned().into_dimensionality().map_err(|_| wrong_rank::<D>(tensor.shape()))
    };
    [I: Index] Coo<T, I>, |source| source.sparse(Format::Coo, |part, _| Self::from_part(part));
    [I: Index] Csr<T, I>, |source| source.sparse(Format::Csr, |part, is_file| {
        if is_file { coo_to_csr(&Coo::from_part(part)?) } else { Self::from_part(part) }
    });
    [I: Index] Bcoo<T, I>, |source| source.sparse(Format::Bcoo, |part, _| Self::from_part(part));
    [I: Index] Bcsr<T, I>, |source| source.sparse(Format::Bcsr, |part, _| Self::from_part(part));
}

/// One item of a list parameter that is taken as a slice, such as a shape as `&[usize]`.
fn element<T: Element>(value: &Value) -> Result<T> {
    let scalar = match *value {
        Value::Int(int) => Scalar::Int(int),
        Value::Bool(flag) => Scalar::Int(flag.into()),
        _ => Scalar::Real(f64::from_value(value)?),
    };
    let element = T::from_scalar(scalar);
    let is_held = T::DTYPE.epsilon().is_some() || element.to_scalar() == scalar;
    ensure!(is_held, "{} cannot hold {value}", T::DTYPE);
    Ok(element)
}

pub(super) fn wrong_rank<D: Dimension>(shape: &[usize]) -> Error {
    invalid!("its type has {} dimensions, but its shape is {shape:?}", D::NDIM.unwrap_or_default())
}

/// A parameter's value, converted.
pub(super) struct Param<T>(pub(super) T);

impl<T: FromValue + 'static> Input for Param<T> {
    fn build(source: &Source<'_>) -> Result<Self> {
        T::from_value(source.value()?).map(Self)
    }
}

/// The tensors of a list.
pub struct List<I>(pub(super) Vec<I>);

impl<I: Input> Input for List<I> {
    const ON_GPU: bool = I::ON_GPU;
    const DTYPE: Option<DType> = I::DTYPE;

    fn build(source: &Source<'_>) -> Result<Self> {
        source.items()?.map(|item| I::build(&item)).collect::<Result<_>>().map(Self)
    }
}

impl Input for Host {
    fn build(_: &Source<'_>) -> Result<Self> {
        Ok(Self)
    }
}
