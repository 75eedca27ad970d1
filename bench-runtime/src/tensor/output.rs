//! From typed values to [`Data`].

use opbench_kernels::ndarray::{self, ArrayBase, Dimension};
use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Index, Layout};
use opbench_kernels::{Buffer, Complex32, Complex64, Element, Tensor, bf16, f16};

use super::array::Array;
use super::data::{Data, Part};
use super::sparse::{Format, SparseArray};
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
scalars!(
    bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f16, bf16, f32, f64, Complex32,
    Complex64
);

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

/// `indptr` is empty for the coordinate formats.
fn sparse<T: Element, I: Index>(
    format: Format,
    (shape, layout, nse): (&[usize], Layout, usize),
    (indptr, indices, values): (&[I], &[I], &[T]),
) -> Result<Data> {
    let [batch, sparse, dense] = layout.split(shape)?;
    let (index_shape, indptr_shape) = match format {
        Format::Coo => (vec![sparse.len(), nse], None),
        Format::Bcoo => ([batch, &[nse, sparse.len()]].concat(), None),
        Format::Csr | Format::Bcsr => {
            ([batch, &[nse]].concat(), Some([batch, &[sparse[0] + 1]].concat()))
        }
    };
    let array = SparseArray {
        format,
        shape: shape.to_vec(),
        layout,
        values: Array::new(&[batch, &[nse], dense].concat(), values),
        indices: Array::new(&index_shape, indices),
        indptr: indptr_shape.map(|shape| Array::new(&shape, indptr)),
    };
    Ok(Part::Sparse(array).into())
}

impl<T: Element, I: Index> Output for Coo<T, I> {
    fn to_data(&self) -> Result<Data> {
        let layout = Layout::new(0, self.sparse_dim(), self.shape().len() - self.sparse_dim());
        sparse(
            Format::Coo,
            (self.shape(), layout, self.nnz()),
            (&[], self.indices(), self.values()),
        )
    }
}

impl<T: Element, I: Index> Output for Csr<T, I> {
    fn to_data(&self) -> Result<Data> {
        let buffers = (self.indptr(), self.indices(), self.values());
        sparse(Format::Csr, (&self.shape(), Layout::new(0, 2, 0), self.nnz()), buffers)
    }
}

impl<T: Element, I: Index> Output for Bcoo<T, I> {
    fn to_data(&self) -> Result<Data> {
        sparse(
            Format::Bcoo,
            (self.shape(), self.layout(), self.nse()),
            (&[], self.indices(), self.values()),
        )
    }
}

impl<T: Element, I: Index> Output for Bcsr<T, I> {
    fn to_data(&self) -> Result<Data> {
        let buffers = (self.indptr(), self.indices(), self.values());
        sparse(Format::Bcsr, (self.shape(), self.layout(), self.nse()), buffers)
    }
}

impl<T: Output, E: std::fmt::Display> Output for Result<T, E> {
    fn to_data(&self) -> Result<Data> {
        self.as_ref().map_err(|error| invalid!("{error}"))?.to_data()
    }
}
