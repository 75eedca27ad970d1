use super::Backend;
use crate::ops::{
    self,
    dot_general::Dims,
    histogram::{Bin, Float},
};
use crate::sparse::{Bcoo, Bcsr, Coo, Csr};
use crate::{Element, Host, Result, Tensor};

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

    fn coo_to_csr<T: Element>(&self, x: &Coo<T>) -> Result<Csr<T>> {
        ops::coo_to_csr::coo_to_csr(x)
    }

    fn sparse_add<T: Element>(&self, a: &Csr<T>, b: &Csr<T>) -> Result<Csr<T>> {
        ops::sparse_add::csr(a, b)
    }

    fn histc<T: Float>(&self, x: &[T], min: T, max: T, counts: &mut [u32]) -> Result<()> {
        ops::histogram::histc(x, min, max, counts)
    }

    fn relu<T: Element + PartialOrd>(&self, x: &Tensor<T>, out: &mut Tensor<T>) -> Result<()> {
        ops::elementwise::relu(x.view(), out.view_mut())
    }

    fn add<T: Element>(&self, a: &Tensor<T>, b: &Tensor<T>, out: &mut Tensor<T>) -> Result<()> {
        ops::elementwise::add(a.view(), b.view(), out.view_mut())
    }

    fn batched_histogram<T: Bin>(&self, x: &Tensor<T>, counts: &mut Tensor<u32>) -> Result<()> {
        ops::histogram::batched(x.view(), counts.view_mut())
    }

    fn dot_general_bcoo<T: Element>(
        &self,
        a: &Bcoo<T, u32, Self>,
        b: &Tensor<T>,
        dims: &Dims,
        out: &mut Tensor<T>,
    ) -> Result<()> {
        ops::dot_general::dot_general_into(a, b.view(), dims, out.view_mut())
    }

    fn dot_general_bcsr<T: Element>(
        &self,
        a: &Bcsr<T, u32, Self>,
        b: &Tensor<T>,
        dims: &Dims,
        out: &mut Tensor<T>,
    ) -> Result<()> {
        ops::dot_general::dot_general_into(a, b.view(), dims, out.view_mut())
    }

    fn sparse_cat_bcoo<T: Element>(
        &self,
        inputs: &[Bcoo<T, u32, Self>],
        dim: isize,
    ) -> Result<Bcoo<T, u32, Self>> {
        ops::sparse_cat::bcoo(inputs, dim)
    }

    fn sparse_cat_bcsr<T: Element>(
        &self,
        inputs: &[Bcsr<T, u32, Self>],
        dim: isize,
    ) -> Result<Bcsr<T, u32, Self>> {
        ops::sparse_cat::bcsr(inputs, dim)
    }
}
