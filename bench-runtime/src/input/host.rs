//! The input types that live on the host.

use opbench_kernels::ndarray::{self, Dimension, IxDyn, ShapeBuilder};
use opbench_kernels::ops::coo_to_csr::coo_to_csr;
use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Index};
use opbench_kernels::{Buffer, DType, Element, Host, Scalar, Tensor};

use super::description::Description;
use super::owned::Owned;
use super::source::{Input, Origin, Source, Strides};
use crate::base::{Error, Result, ensure, invalid};
use crate::params::{FromValue, Value};
use crate::tensor::{Array, Dense, Format, FromPart};

macro_rules! tensors {
    ($([$($generics:tt)*] $type:ty, |$source:ident| $build:expr $(, |$it:ident| $elements:expr)?;)+) => {$(
        impl<T: Element, $($generics)*> Input for $type {
            const DTYPE: Option<DType> = Some(T::DTYPE);
            const ORIGIN: Origin<Self> = Origin::BUILT_IN;

            fn build($source: &Source<'_>) -> Result<Self> {
                $build
            }

            fn restore(&mut self, original: &Self) -> Result<()> {
                self.clone_from(original);
                Ok(())
            }

            $(fn buffer(&self) -> Option<(usize, usize)> {
                let $it = self;
                let elements: &[T] = $elements;
                Some((elements.as_ptr().addr(), size_of_val(elements)))
            })?
        }
    )+};
}

tensors! {
    [] Tensor<T>, |source| strided(source, T::DTYPE, Strides::NotNegative).and_then(|(array, recipe)| recipe.tensor(array)), |it| it.storage();
    [] Buffer<T>, |source| match source.description {
        Description::Param(list) => Vec::from_value(list)?.iter().map(element).collect(),
        _ => flat(source, T::DTYPE).map(Array::into_buffer),
    }, |it| it;
    [] Vec<T>, |source| Ok(owned(source, &source.build::<Buffer<T>>()?)), |it| it;
    [D: Dimension + 'static] ndarray::Array<T, D>, |source| {
        let tensor = source.build::<Tensor<T>>()?;
        let array = tensor.view().to_owned();
        // This keeps the order of the dimensions in memory.
        let layout = array.raw_dim().strides(IxDyn(&Vec::from_iter(array.strides().iter().map(|&it| it as usize))));
        let elements = owned(source, array.as_slice_memory_order().expect("an owned array has no gaps"));
        let array = ndarray::Array::from_shape_vec(layout, elements).expect("the layout is the array's own");
        array.into_dimensionality().map_err(|_| wrong_rank::<D>(tensor.shape()))
    }, |it| it.as_slice_memory_order()?;
    [I: Index] Coo<T, I>, |source| source.sparse(Format::Coo, |part, _| Self::from_part(part));
    [I: Index] Csr<T, I>, |source| source.sparse(Format::Csr, |part, is_file| {
        if is_file { coo_to_csr(&Coo::from_part(part)?) } else { Self::from_part(part) }
    });
    [I: Index] Bcoo<T, I>, |source| source.sparse(Format::Bcoo, |part, _| Self::from_part(part));
    [I: Index] Bcsr<T, I>, |source| source.sparse(Format::Bcsr, |part, _| Self::from_part(part));
}

pub(super) fn strided(
    source: &Source<'_>,
    dtype: DType,
    strides: Strides,
) -> Result<(Array, Dense)> {
    let (array, recipe) = source.dense(dtype, strides)?;
    let mut storage = recipe.laid_out(recipe.flipped(array))?;
    if source.passing.is_some() {
        source.log.borrow_mut().view_rank = recipe.shape.len();
        storage = source.place(|placer| placer.strided(storage, &recipe)).expect("it is passed");
    }
    Ok((storage, recipe))
}

fn flat(source: &Source<'_>, dtype: DType) -> Result<Array> {
    let (array, recipe) = source.dense(dtype, Strides::None)?;
    let mut storage = recipe.flat(array)?;
    if source.passing.is_some() {
        storage = source.place(|placer| placer.array(storage)).expect("it is passed");
    }
    Ok(storage)
}

fn owned<T: Element>(source: &Source<'_>, values: &[T]) -> Vec<T> {
    source.place(|placer| placer.vec(values)).unwrap_or_else(|| values.to_vec())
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
    const ORIGIN: Origin<Self> = Origin::new(I::ORIGIN.is_built_in)
        .disposing(|list: Self| list.0.into_iter().for_each(I::ORIGIN.dispose));

    fn build(source: &Source<'_>) -> Result<Self> {
        let mut tensors = Vec::new();
        for item in source.items()? {
            let earlier = source.log.borrow().spans.len();
            tensors.push(Owned::new(I::build(&item)?));
            for span in &mut source.log.borrow_mut().spans[earlier..] {
                span.label = format!("[{}]{}", tensors.len() - 1, span.label);
            }
        }
        Ok(Self(tensors.into_iter().map(Owned::into_inner).collect()))
    }
}

impl Input for Host {
    fn build(_: &Source<'_>) -> Result<Self> {
        Ok(Self)
    }
}
