//! Code that is generic over where its data lives.

mod gpu;
mod host;

use crate::ops::dot_general::Dims;
use crate::ops::histogram::{Bin, Float};
use crate::sparse::{Bcoo, Bcsr};
use crate::{Element, Error, Memory, Result};

/// A place where tensors live and ops run: the [`Host`](crate::Host) or a [`Gpu`](crate::cuda::Gpu).
///
/// On a GPU, an op queues its work, and the sparse ops take only `f32` and `f64`. Code that uses the batched
/// formats is generic over `B: Backend + Memory`, and names them as `Bcoo<f32, u32, B>`.
///
/// Every op has a default, which returns [`Error::Unsupported`]. So a backend of your own implements only
/// the ops that it has, and keeps compiling when a release adds one.
#[expect(
    unused_variables,
    reason = "the defaults ignore their arguments, and the docs show the names"
)]
pub trait Backend: Clone + Send + Sync + 'static {
    /// A run of elements.
    type Slice<T: Element>: ?Sized;
    /// A dense tensor.
    type Tensor<T: Element>;
    /// A sparse tensor in coordinate format, with `u32` indices.
    type Coo<T: Element>;
    /// A matrix in compressed sparse row format, with `u32` indices.
    type Csr<T: Element>;

    /// Joins `inputs` along `dim` into `out`. See [`ops::cat`](crate::ops::cat).
    fn cat<T: Element>(
        &self,
        inputs: &[Self::Tensor<T>],
        dim: isize,
        out: &mut Self::Tensor<T>,
    ) -> Result<()> {
        Err(missing::<Self>("cat"))
    }

    /// Counts how often each value occurs in `x`. See [`ops::histogram`](crate::ops::histogram).
    fn histogram<T: Bin>(&self, x: &Self::Slice<T>, counts: &mut Self::Slice<u32>) -> Result<()> {
        Err(missing::<Self>("histogram"))
    }

    /// Sorts the entries and adds up duplicates. See [`ops::coalesce`](crate::ops::coalesce).
    fn coalesce<T: Element>(&self, x: &Self::Coo<T>) -> Result<Self::Coo<T>> {
        Err(missing::<Self>("coalesce"))
    }

    /// Overwrites `out` with the dense form of `x`. See [`ops::to_dense`](crate::ops::to_dense).
    fn to_dense<T: Element>(&self, x: &Self::Coo<T>, out: &mut Self::Slice<T>) -> Result<()> {
        Err(missing::<Self>("to_dense"))
    }

    /// Overwrites `y` with `a · x`. See [`ops::spmv`](crate::ops::spmv).
    fn spmv<T: Element>(
        &self,
        a: &Self::Csr<T>,
        x: &Self::Slice<T>,
        y: &mut Self::Slice<T>,
    ) -> Result<()> {
        Err(missing::<Self>("spmv"))
    }

    /// Overwrites `c` with `a · b`, both of `n` columns. See [`ops::spmm`](crate::ops::spmm).
    fn spmm<T: Element>(
        &self,
        a: &Self::Csr<T>,
        b: &Self::Slice<T>,
        n: usize,
        c: &mut Self::Slice<T>,
    ) -> Result<()> {
        Err(missing::<Self>("spmm"))
    }

    /// Samples `x · yᵀ` at the entries of `a`, and scales by them. See [`ops::sddmm`](crate::ops::sddmm).
    fn sddmm<T: Element>(
        &self,
        a: &Self::Csr<T>,
        x: &Self::Slice<T>,
        y: &Self::Slice<T>,
        k: usize,
        out: &mut Self::Slice<T>,
    ) -> Result<()> {
        Err(missing::<Self>("sddmm"))
    }

    /// Sorts each row and adds up duplicates. See [`ops::coo_to_csr`](crate::ops::coo_to_csr).
    fn coo_to_csr<T: Element>(&self, x: &Self::Coo<T>) -> Result<Self::Csr<T>> {
        Err(missing::<Self>("coo_to_csr"))
    }

    /// The sum of two matrices. See [`ops::sparse_add`](crate::ops::sparse_add).
    fn sparse_add<T: Element>(&self, a: &Self::Csr<T>, b: &Self::Csr<T>) -> Result<Self::Csr<T>> {
        Err(missing::<Self>("sparse_add"))
    }

    /// Counts floats into equal bins from `min` to `max`. See [`ops::histogram::histc`](crate::ops::histogram::histc).
    fn histc<T: Float>(
        &self,
        x: &Self::Slice<T>,
        min: T,
        max: T,
        counts: &mut Self::Slice<u32>,
    ) -> Result<()> {
        Err(missing::<Self>("histc"))
    }

    /// Sets `out` to `x`, with 0 in place of each value below 0. See [`ops::elementwise`](crate::ops::elementwise).
    fn relu<T: Element + PartialOrd>(
        &self,
        x: &Self::Tensor<T>,
        out: &mut Self::Tensor<T>,
    ) -> Result<()> {
        Err(missing::<Self>("relu"))
    }

    /// Sets `out` to `a + b`, with broadcasting. See [`ops::elementwise`](crate::ops::elementwise).
    fn add<T: Element>(
        &self,
        a: &Self::Tensor<T>,
        b: &Self::Tensor<T>,
        out: &mut Self::Tensor<T>,
    ) -> Result<()> {
        Err(missing::<Self>("add"))
    }

    /// One histogram for each row of `x`. See [`ops::histogram::batched`](crate::ops::histogram::batched).
    fn batched_histogram<T: Bin>(
        &self,
        x: &Self::Tensor<T>,
        counts: &mut Self::Tensor<u32>,
    ) -> Result<()> {
        Err(missing::<Self>("batched_histogram"))
    }

    /// Overwrites `out` with a contraction of `a` and `b`. See [`ops::dot_general`](crate::ops::dot_general).
    fn dot_general_bcoo<T: Element>(
        &self,
        a: &Bcoo<T, u32, Self>,
        b: &Self::Tensor<T>,
        dims: &Dims,
        out: &mut Self::Tensor<T>,
    ) -> Result<()>
    where
        Self: Memory,
    {
        Err(missing::<Self>("dot_general_bcoo"))
    }

    /// As [`dot_general_bcoo`](Self::dot_general_bcoo), in the other batched format.
    fn dot_general_bcsr<T: Element>(
        &self,
        a: &Bcsr<T, u32, Self>,
        b: &Self::Tensor<T>,
        dims: &Dims,
        out: &mut Self::Tensor<T>,
    ) -> Result<()>
    where
        Self: Memory,
    {
        Err(missing::<Self>("dot_general_bcsr"))
    }

    /// Joins `inputs` along `dim`. See [`ops::sparse_cat`](crate::ops::sparse_cat).
    fn sparse_cat_bcoo<T: Element>(
        &self,
        inputs: &[Bcoo<T, u32, Self>],
        dim: isize,
    ) -> Result<Bcoo<T, u32, Self>>
    where
        Self: Memory,
    {
        Err(missing::<Self>("sparse_cat_bcoo"))
    }

    /// As [`sparse_cat_bcoo`](Self::sparse_cat_bcoo), in the other batched format.
    fn sparse_cat_bcsr<T: Element>(
        &self,
        inputs: &[Bcsr<T, u32, Self>],
        dim: isize,
    ) -> Result<Bcsr<T, u32, Self>>
    where
        Self: Memory,
    {
        Err(missing::<Self>("sparse_cat_bcsr"))
    }
}

fn missing<B>(op: &str) -> Error {
    Error::Unsupported(format!("the backend {} has no `{op}`", std::any::type_name::<B>()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tensor;
    use crate::sparse::{Coo, Csr};

    #[derive(Clone)]
    struct Empty;

    impl Backend for Empty {
        type Slice<T: Element> = [T];
        type Tensor<T: Element> = Tensor<T>;
        type Coo<T: Element> = Coo<T>;
        type Csr<T: Element> = Csr<T>;
    }

    #[test]
    fn an_op_that_a_backend_lacks_is_unsupported() {
        let error = Empty.histogram(&[1_u8], &mut [0; 2]).unwrap_err();
        assert!(
            matches!(error, Error::Unsupported(why) if why.ends_with("Empty has no `histogram`"))
        );
    }
}
