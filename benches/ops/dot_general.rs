//! A batch of sparse matrices, in every layout, times a batch of dense ones.
//!
//! The baseline multiplies the dense form, which it gets in set-up. On a GPU it is cuSPARSE, which gets one
//! block-diagonal matrix.

use opbench::Result;
use opbench::kernels::cuda::cusparse::Plan;
use opbench::kernels::cuda::{CudaBcoo, CudaBcsr, CudaTensor};
use opbench::kernels::ndarray::linalg::general_mat_mul;
use opbench::kernels::ndarray::{Array3, LinalgScalar};
use opbench::kernels::ops::dot_general::{Dims, cuda, dot_general};
use opbench::prelude::*;

use crate::sizes::CUDA;

configs! {
    pub(crate) SIZE { shape in [(8, 256, 256)], density in [0.02], n in [32] }
    BCOO { format in ["bcoo"], layout in bcoo_layouts(3, 0).filter(|layout| layout.n_sparse > 0) }
    BCSR { format in ["bcsr"], layout in bcsr_layouts(3, 0) }
}

/// `[batch, rows, inner]` times `[batch, inner, n]`.
pub(crate) fn batched_product() -> Dims {
    Dims { contracting: [vec![2], vec![1]], batch: [vec![0], vec![0]] }
}

fn dense_product<T: LinalgScalar>(a: ArrayView3<T>, b: ArrayView3<T>) -> Array3<T> {
    let mut c = Array3::zeros((a.dim().0, a.dim().1, b.dim().2));
    for ((a, b), mut c) in a.outer_iter().zip(b.outer_iter()).zip(c.outer_iter_mut()) {
        general_mat_mul(T::one(), &a, &b, T::zero(), &mut c);
    }
    c
}

/// A reference may take a sparse input as dense, and any input in a wider type.
pub(crate) fn expected(a: ArrayView3<f64>, b: ArrayView3<f64>) -> Array3<f64> {
    dense_product(a, b)
}

#[op_bench(
    op = "dot_general", name = "dense", baseline, configs = SIZE * BCOO, tags = ["layouts"],
    check = expected,
)]
fn dense_bcoo(
    #[sparse(shape, density = density, layout = layout)] a: &Bcoo<f32>,
    #[dense(shape[0], shape[2], n)] b: ArrayView3<f32>,
) -> Result<impl FnMut() -> Array3<f32>> {
    let a = a.to_dense()?;
    Ok(move || dense_product(a.view().into_dimensionality().expect("it has three sizes"), b))
}

#[op_bench(op = "dot_general", name = "opbench", configs = SIZE * BCOO, tags = ["layouts"])]
fn bcoo(
    #[sparse(shape, density = density, layout = layout)] a: &Bcoo<f32>,
    #[dense(shape[0], shape[2], n)] b: ArrayViewD<f32>,
) -> impl FnMut() -> Result<Tensor<f32>> {
    let dims = batched_product();
    move || dot_general(a, b.view(), &dims)
}

#[op_bench(
    op = "dot_general", name = "dense", baseline, configs = SIZE * BCSR, tags = ["layouts"],
    check = expected,
)]
fn dense_bcsr(
    #[sparse(shape, density = density, layout = layout)] a: &Bcsr<f32>,
    #[dense(shape[0], shape[2], n)] b: ArrayView3<f32>,
) -> Result<impl FnMut() -> Array3<f32>> {
    let a = a.to_dense()?;
    Ok(move || dense_product(a.view().into_dimensionality().expect("it has three sizes"), b))
}

#[op_bench(op = "dot_general", name = "opbench", configs = SIZE * BCSR, tags = ["layouts"])]
fn bcsr(
    #[sparse(shape, density = density, layout = layout)] a: &Bcsr<f32>,
    #[dense(shape[0], shape[2], n)] b: ArrayViewD<f32>,
) -> impl FnMut() -> Result<Tensor<f32>> {
    let dims = batched_product();
    move || dot_general(a, b.view(), &dims)
}

#[op_bench(
    op = "dot_general", name = "cusparse", baseline, configs = SIZE * BCOO * CUDA,
    tags = ["layouts"], check = expected,
)]
fn cusparse_bcoo<'a>(
    gpu: &'a Gpu,
    #[sparse(shape, density = density, layout = layout)] a: &CudaBcoo<f32>,
    #[dense(shape[0], shape[2], n)] b: &'a CudaTensor<f32>,
    #[out(shape[0], shape[1], n)] c: &'a mut CudaTensor<f32>,
) -> Result<impl FnMut() -> Result<()> + use<'a>> {
    let mut plan = Plan::dot_general(gpu, &a.download(gpu)?, b, &batched_product(), c)?;
    Ok(move || plan.run())
}

#[op_bench(op = "dot_general", name = "opbench", configs = SIZE * BCOO * CUDA, tags = ["layouts"])]
fn bcoo_on_gpu(
    gpu: &Gpu,
    #[sparse(shape, density = density, layout = layout)] a: &CudaBcoo<f32>,
    #[dense(shape[0], shape[2], n)] b: &CudaTensor<f32>,
    #[out(shape[0], shape[1], n)] c: &mut CudaTensor<f32>,
) -> Result<()> {
    cuda::dot_general(gpu, a, b, &batched_product(), c)
}

#[op_bench(
    op = "dot_general", name = "cusparse", baseline, configs = SIZE * BCSR * CUDA,
    tags = ["layouts"], check = expected,
)]
fn cusparse_bcsr<'a>(
    gpu: &'a Gpu,
    #[sparse(shape, density = density, layout = layout)] a: &CudaBcsr<f32>,
    #[dense(shape[0], shape[2], n)] b: &'a CudaTensor<f32>,
    #[out(shape[0], shape[1], n)] c: &'a mut CudaTensor<f32>,
) -> Result<impl FnMut() -> Result<()> + use<'a>> {
    let mut plan = Plan::dot_general(gpu, &a.download(gpu)?, b, &batched_product(), c)?;
    Ok(move || plan.run())
}

#[op_bench(op = "dot_general", name = "opbench", configs = SIZE * BCSR * CUDA, tags = ["layouts"])]
fn bcsr_on_gpu(
    gpu: &Gpu,
    #[sparse(shape, density = density, layout = layout)] a: &CudaBcsr<f32>,
    #[dense(shape[0], shape[2], n)] b: &CudaTensor<f32>,
    #[out(shape[0], shape[1], n)] c: &mut CudaTensor<f32>,
) -> Result<()> {
    cuda::dot_general(gpu, a, b, &batched_product(), c)
}
