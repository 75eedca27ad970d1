use super::Backend;
use crate::cuda::{CudaCoo, CudaCsr, CudaSlice, CudaTensor, Gpu};
use crate::ops::{
    self,
    dot_general::Dims,
    histogram::{Bin, Float},
};
use crate::sparse::{Bcoo, Bcsr};
use crate::{Element, Result};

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

    fn coo_to_csr<T: Element>(&self, x: &CudaCoo<T>) -> Result<CudaCsr<T>> {
        ops::coo_to_csr::cuda::coo_to_csr(self, x)
    }

    fn sparse_add<T: Element>(&self, a: &CudaCsr<T>, b: &CudaCsr<T>) -> Result<CudaCsr<T>> {
        ops::sparse_add::cuda::csr(self, a, b)
    }

    fn histc<T: Float>(
        &self,
        x: &CudaSlice<T>,
        min: T,
        max: T,
        counts: &mut CudaSlice<u32>,
    ) -> Result<()> {
        ops::histogram::cuda::histc(self, x, min, max, counts)
    }

    fn relu<T: Element + PartialOrd>(
        &self,
        x: &CudaTensor<T>,
        out: &mut CudaTensor<T>,
    ) -> Result<()> {
        ops::elementwise::cuda::relu(self, x, out)
    }

    fn add<T: Element>(
        &self,
        a: &CudaTensor<T>,
        b: &CudaTensor<T>,
        out: &mut CudaTensor<T>,
    ) -> Result<()> {
        ops::elementwise::cuda::add(self, a, b, out)
    }

    fn batched_histogram<T: Bin>(
        &self,
        x: &CudaTensor<T>,
        counts: &mut CudaTensor<u32>,
    ) -> Result<()> {
        ops::histogram::cuda::batched(self, x, counts)
    }

    fn dot_general_bcoo<T: Element>(
        &self,
        a: &Bcoo<T, u32, Self>,
        b: &CudaTensor<T>,
        dims: &Dims,
        out: &mut CudaTensor<T>,
    ) -> Result<()> {
        ops::dot_general::cuda::dot_general(self, a, b, dims, out)
    }

    fn dot_general_bcsr<T: Element>(
        &self,
        a: &Bcsr<T, u32, Self>,
        b: &CudaTensor<T>,
        dims: &Dims,
        out: &mut CudaTensor<T>,
    ) -> Result<()> {
        ops::dot_general::cuda::dot_general(self, a, b, dims, out)
    }

    fn sparse_cat_bcoo<T: Element>(
        &self,
        inputs: &[Bcoo<T, u32, Self>],
        dim: isize,
    ) -> Result<Bcoo<T, u32, Self>> {
        ops::sparse_cat::cuda::bcoo(self, inputs, dim)
    }

    fn sparse_cat_bcsr<T: Element>(
        &self,
        inputs: &[Bcsr<T, u32, Self>],
        dim: isize,
    ) -> Result<Bcsr<T, u32, Self>> {
        ops::sparse_cat::cuda::bcsr(self, inputs, dim)
    }
}
