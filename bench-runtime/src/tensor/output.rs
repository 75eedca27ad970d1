//! From typed values to [`Data`].

use opbench_kernels::ndarray::{self, ArrayBase, Dimension};
use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Index};
use opbench_kernels::{Buffer, Element, Tensor};

use super::array::{Array, with_element_types};
use super::data::{Data, Part};
use super::storage::SparseTensor;
use crate::base::{Result, invalid};

/// A result that opbench can compare and save: a return value, an `#[out]` argument or an in-place input.
///
/// Elements, slices, vectors, arrays, dense and sparse tensors, strings, options and tuples implement it.
/// Implement it for a type of your own by calling `to_data` on the fields that matter.
pub trait Output {
    /// Copies the value to the host.
    fn to_data(&self) -> Result<Data>;
}

fn dense<T: Element>(shape: &[usize], values: impl Into<Buffer<T>>) -> Result<Data> {
    Ok(Part::Dense(Array::new(shape, values)).into())
}

macro_rules! scalars {
    ($($type:ty),+) => {$(
        impl Output for $type {
            fn to_data(&self) -> Result<Data> {
                dense(&[], [*self])
            }
        }
    )+};
}
with_element_types!(scalars);

macro_rules! sequences {
    ($([$($generics:tt)*] $type:ty),+) => {$(
        impl<T: Element, $($generics)*> Output for $type {
            fn to_data(&self) -> Result<Data> {
                dense::<T>(&[self.len()], &self[..])
            }
        }
    )+};
}
sequences!([] [T], [] Vec<T>, [] Buffer<T>, [const N: usize] [T; N]);

macro_rules! tuples {
    ($(($($name:ident $field:tt),*))+) => {$(
        impl<$($name: Output),*> Output for ($($name,)*) {
            fn to_data(&self) -> Result<Data> {
                let fields: Vec<Data> = vec![$(self.$field.to_data()?),*];
                Ok(fields.into_iter().collect())
            }
        }
    )+};
}
tuples!(() (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

impl Output for Data {
    fn to_data(&self) -> Result<Data> {
        Ok(self.clone())
    }
}

impl Output for String {
    fn to_data(&self) -> Result<Data> {
        self.as_bytes().to_data()
    }
}

impl<T: Output + ?Sized> Output for &T {
    fn to_data(&self) -> Result<Data> {
        T::to_data(self)
    }
}

impl<T: Output + ?Sized> Output for Box<T> {
    fn to_data(&self) -> Result<Data> {
        T::to_data(self)
    }
}

impl<T: Output> Output for Option<T> {
    fn to_data(&self) -> Result<Data> {
        self.as_ref().map_or_else(|| false.to_data(), |value| (true, value).to_data())
    }
}

impl<T: Element, S: ndarray::Data<Elem = T>, D: Dimension> Output for ArrayBase<S, D> {
    fn to_data(&self) -> Result<Data> {
        match self.as_slice() {
            Some(values) => dense(self.shape(), values),
            None => dense(self.shape(), Tensor::from(self.view()).into_storage()),
        }
    }
}

impl<T: Element> Output for Tensor<T> {
    fn to_data(&self) -> Result<Data> {
        self.view().to_data()
    }
}

macro_rules! sparse {
    ($($format:ident),+) => {$(
        impl<T: Element, I: Index> Output for $format<T, I> {
            fn to_data(&self) -> Result<Data> {
                self.storage().into_part().map(Data::from)
            }
        }
    )+};
}
sparse!(Coo, Csr, Bcoo, Bcsr);

impl<T: Output, E: std::fmt::Display> Output for Result<T, E> {
    fn to_data(&self) -> Result<Data> {
        self.as_ref().map_err(|error| invalid!("{error}"))?.to_data()
    }
}
