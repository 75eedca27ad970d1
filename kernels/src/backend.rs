//! Code that is generic over where its data lives.

use crate::cuda::{CudaCoo, CudaCsr, CudaSlice, CudaTensor, Gpu};
use crate::ops::{self, histogram::Bin};
use crate::sparse::{Coo, Csr};
use crate::{Element, Error, Host, Result, Tensor};

/// A place where tensors live and ops run: the [`Host`] or a [`Gpu`].
///
/// On a GPU, an op queues its work, and the sparse ops take only `f32` and `f64`.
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

    /// Joins `inputs` along `dim` into `out`. See [`ops::cat`].
    fn cat<T: Element>(
        &self,
        inputs: &[Self::Tensor<T>],
        dim: isize,
        out: &mut Self::Tensor<T>,
    ) -> Result<()> {
        Err(missing::<Self>("cat"))
    }

    /// Counts how often each value occurs in `x`. See [`ops::histogram`].
    fn histogram<T: Bin>(&self, x: &Self::Slice<T>, counts: &mut Self::Slice<u32>) -> Result<()> {
        Err(missing::<Self>("histogram"))
    }

    /// Sorts the entries and adds up duplicates. See [`ops::coalesce`].
    fn coalesce<T: Element>(&self, x: &Self::Coo<T>) -> Result<Self::Coo<T>> {
        Err(missing::<Self>("coalesce"))
    }

    /// Overwrites `out` with the dense form of `x`. See [`ops::to_dense`].
    fn to_dense<T: Element>(&self, x: &Self::Coo<T>, out: &mut Self::Slice<T>) -> Result<()> {
        Err(missing::<Self>("to_dense"))
    }

    /// Overwrites `y` with `a · x`. See [`ops::spmv`].
    fn spmv<T: Element>(
        &self,
        a: &Self::Csr<T>,
        x: &Self::Slice<T>,
        y: &mut Self::Slice<T>,
    ) -> Result<()> {
        Err(missing::<Self>("spmv"))
    }

    /// Overwrites `c` with `a · b`, both of `n` columns. See [`ops::spmm`].
    fn spmm<T: Element>(
        &self,
        a: &Self::Csr<T>,
        b: &Self::Slice<T>,
        n: usize,
        c: &mut Self::Slice<T>,
    ) -> Result<()> {
        Err(missing::<Self>("spmm"))
    }

    /// Samples `x · yᵀ` at the entries of `a`, and scales by them. See [`ops::sddmm`].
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
}

fn missing<B>(op: &str) -> Error {
    Error::Unsupported(format!("the backend {} has no `{op}`", std::any::type_name::<B>()))
}

impl Backend for Host {
    type Slice<T: Element> = [T];
    type Tensor<T: Element> = Tensor<T>;
    type Coo<T: Element> = Coo<T>;
    type Csr<T: Element> = Csr<T>;

    fn cat<T: Element>(&self, inputs: &[Tensor<T>], dim: isize, out: &mut Tensor<T>) -> Result<()> {
        ops::cat::cat(&Vec::from_iter(inputs.iter().map(Tensor::view)), dim, out.view_mut())
    }

    fn histogram<T: Bin>(&self, x: &[T], counts: &mut [u32]) -> Result<()> {
        ops::histogram::histogram(x, counts)
    }

    fn coalesce<T: Element>(&self, x: &Coo<T>) -> Result<Coo<T>> {
        Ok(ops::coalesce::coalesce(x))
    }

    fn to_dense<T: Element>(&self, x: &Coo<T>, out: &mut [T]) -> Result<()> {
        ops::to_dense::to_dense(x, out)
    }

    fn spmv<T: Element>(&self, a: &Csr<T>, x: &[T], y: &mut [T]) -> Result<()> {
        ops::spmv::spmv(a, x, y)
    }

    fn spmm<T: Element>(&self, a: &Csr<T>, b: &[T], n: usize, c: &mut [T]) -> Result<()> {
        ops::spmm::spmm(a, b, n, c)
    }

    fn sddmm<T: Element>(
        &self,
        a: &Csr<T>,
        x: &[T],
        y: &[T],
        k: usize,
        out: &mut [T],
    ) -> Result<()> {
        ops::sddmm::sddmm(a, x, y, k, out)
    }
}

impl Backend for Gpu {
    type Slice<T: Element> = CudaSlice<T>;
    type Tensor<T: Element> = CudaTensor<T>;
    type Coo<T: Element> = CudaCoo<T>;
    type Csr<T: Element> = CudaCsr<T>;

    fn cat<T: Element>(
        &self,
        inputs: &[CudaTensor<T>],
        dim: isize,
        out: &mut CudaTensor<T>,
    ) -> Result<()> {
        ops::cat::cuda::cat(self, inputs, dim, out)
    }

    fn histogram<T: Bin>(&self, x: &CudaSlice<T>, counts: &mut CudaSlice<u32>) -> Result<()> {
        ops::histogram::cuda::histogram(self, x, counts)
    }

    fn coalesce<T: Element>(&self, x: &CudaCoo<T>) -> Result<CudaCoo<T>> {
        ops::coalesce::cuda::coalesce(self, x)
    }

    fn to_dense<T: Element>(&self, x: &CudaCoo<T>, out: &mut CudaSlice<T>) -> Result<()> {
        ops::to_dense::cuda::to_dense(self, x, out)
    }

    fn spmv<T: Element>(
        &self,
        a: &CudaCsr<T>,
        x: &CudaSlice<T>,
        y: &mut CudaSlice<T>,
    ) -> Result<()> {
        ops::spmv::cuda::spmv(self, a, x, y)
    }

    fn spmm<T: Element>(
        &self,
        a: &CudaCsr<T>,
        b: &CudaSlice<T>,
        n: usize,
        c: &mut CudaSlice<T>,
    ) -> Result<()> {
        ops::spmm::cuda::spmm(self, a, b, n, c)
    }

    fn sddmm<T: Element>(
        &self,
        a: &CudaCsr<T>,
        x: &CudaSlice<T>,
        y: &CudaSlice<T>,
        k: usize,
        out: &mut CudaSlice<T>,
    ) -> Result<()> {
        ops::sddmm::cuda::sddmm(self, a, x, y, k, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
