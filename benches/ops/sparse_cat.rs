//! Joining batched sparse tensors, in every layout where `dim` is not dense.
//!
//! The baseline joins the dense forms, which it gets in set-up.

use opbench::Result;
use opbench::kernels::cuda::{CudaBcoo, CudaBcsr, CudaTensor};
use opbench::kernels::ndarray::{ArrayD, Axis, ShapeError, concatenate};
use opbench::kernels::ops::cat;
use opbench::kernels::ops::sparse_cat::{self, reference};
use opbench::prelude::*;

use crate::sizes::CUDA;

configs! {
    SIZE { shape in [(8, 256, 256)], count in [4], density in [0.02], dim in [0, 1] }
    BCOO {
        format in ["bcoo"],
        layout in bcoo_layouts(3, 0).filter(|layout| layout.n_sparse > 0 && layout.n_dense < 2),
    }
    BCSR { format in ["bcsr"], layout in bcsr_layouts(3, 0) }
}

type Joined = Result<ArrayD<f32>, ShapeError>;

fn dense(inputs: Vec<Tensor<f32>>, dim: isize) -> impl FnMut() -> Joined {
    let axis = Axis(dim.rem_euclid(inputs[0].shape().len() as isize) as usize);
    move || concatenate(axis, &Vec::from_iter(inputs.iter().map(Tensor::view)))
}

#[op_bench(
    op = "sparse_cat", name = "dense", baseline, configs = SIZE * BCOO, tags = ["layouts"],
    check = |inputs: &[Bcoo<f32>], dim: isize| reference(inputs, dim),
)]
fn dense_bcoo(
    #[sparse(shape, count = count, density = density, layout = layout)] inputs: &[Bcoo<f32>],
    dim: isize,
) -> Result<impl FnMut() -> Joined> {
    Ok(dense(inputs.iter().map(Bcoo::to_dense).collect::<Result<_>>()?, dim))
}

#[op_bench(op = "sparse_cat", name = "opbench", configs = SIZE * BCOO, tags = ["layouts"])]
fn bcoo(
    #[sparse(shape, count = count, density = density, layout = layout)] inputs: &[Bcoo<f32>],
    dim: isize,
) -> Result<Bcoo<f32>> {
    sparse_cat::bcoo(inputs, dim)
}

#[op_bench(
    op = "sparse_cat", name = "dense", baseline, configs = SIZE * BCSR, tags = ["layouts"],
    check = |inputs: &[Bcsr<f32>], dim: isize| reference(inputs, dim),
)]
fn dense_bcsr(
    #[sparse(shape, count = count, density = density, layout = layout)] inputs: &[Bcsr<f32>],
    dim: isize,
) -> Result<impl FnMut() -> Joined> {
    Ok(dense(inputs.iter().map(Bcsr::to_dense).collect::<Result<_>>()?, dim))
}

#[op_bench(op = "sparse_cat", name = "opbench", configs = SIZE * BCSR, tags = ["layouts"])]
fn bcsr(
    #[sparse(shape, count = count, density = density, layout = layout)] inputs: &[Bcsr<f32>],
    dim: isize,
) -> Result<Bcsr<f32>> {
    sparse_cat::bcsr(inputs, dim)
}

#[op_bench(
    op = "sparse_cat", name = "dense", baseline, configs = SIZE * BCOO * CUDA, tags = ["layouts"],
    check = |inputs: &[Bcoo<f32>], dim: isize| reference(inputs, dim),
)]
fn dense_bcoo_on_gpu(
    gpu: &Gpu,
    #[sparse(shape, count = count, density = density, layout = layout)] inputs: &[CudaBcoo<f32>],
    dim: isize,
) -> Result<impl FnMut() -> Result<CudaTensor<f32>>> {
    dense_on_gpu(gpu, inputs.iter().map(|x| x.download(gpu)?.to_dense()), dim)
}

#[op_bench(op = "sparse_cat", name = "opbench", configs = SIZE * BCOO * CUDA, tags = ["layouts"])]
fn bcoo_on_gpu(
    gpu: &Gpu,
    #[sparse(shape, count = count, density = density, layout = layout)] inputs: &[CudaBcoo<f32>],
    dim: isize,
) -> Result<CudaBcoo<f32>> {
    sparse_cat::cuda::bcoo(gpu, inputs, dim)
}

#[op_bench(
    op = "sparse_cat", name = "dense", baseline, configs = SIZE * BCSR * CUDA, tags = ["layouts"],
    check = |inputs: &[Bcsr<f32>], dim: isize| reference(inputs, dim),
)]
fn dense_bcsr_on_gpu(
    gpu: &Gpu,
    #[sparse(shape, count = count, density = density, layout = layout)] inputs: &[CudaBcsr<f32>],
    dim: isize,
) -> Result<impl FnMut() -> Result<CudaTensor<f32>>> {
    dense_on_gpu(gpu, inputs.iter().map(|x| x.download(gpu)?.to_dense()), dim)
}

#[op_bench(op = "sparse_cat", name = "opbench", configs = SIZE * BCSR * CUDA, tags = ["layouts"])]
fn bcsr_on_gpu(
    gpu: &Gpu,
    #[sparse(shape, count = count, density = density, layout = layout)] inputs: &[CudaBcsr<f32>],
    dim: isize,
) -> Result<CudaBcsr<f32>> {
    sparse_cat::cuda::bcsr(gpu, inputs, dim)
}

fn dense_on_gpu(
    gpu: &Gpu,
    inputs: impl Iterator<Item = Result<Tensor<f32>>>,
    dim: isize,
) -> Result<impl FnMut() -> Result<CudaTensor<f32>>> {
    let inputs = inputs.map(|x| CudaTensor::upload(gpu, &x?)).collect::<Result<Vec<_>>>()?;
    let shape = cat::output_shape(&Vec::from_iter(inputs.iter().map(CudaTensor::shape)), dim)?;
    Ok(move || {
        // SAFETY: any bits are an `f32`, and the join overwrites them all.
        let data = unsafe { gpu.stream().alloc(shape.iter().product()) }?;
        let mut out = CudaTensor::new(&shape, data)?;
        gpu.cat(&inputs, dim, &mut out).map(|()| out)
    })
}
