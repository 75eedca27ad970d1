//! `relu` and `add` on fuzzed shapes, with steps, permuted memory orders and broadcasting.

use opbench::Result;
use opbench::kernels::cuda::CudaTensor;
use opbench::kernels::ndarray::Zip;
use opbench::kernels::ops::elementwise::{self, add_reference, relu_reference};
use opbench::prelude::*;
use opbench::presets::{DENSE_BINARY, DENSE_UNARY};

use crate::sizes::CUDA;

// Tensors on a GPU are row-major, so these have no steps or orders.
configs! {
    SHORT { shape in [(255, 257)] }
    LONG { shape in [(1024, 1024), (4096, 4096)] }
    SHORT_PAIRS { (shape, other) in [((255, 257), (255, 257)), ((255, 257), (1, 257))] }
    LONG_PAIRS { shape in [(4096, 4096)], other in [(4096, 4096), (1, 4096), (4096, 1)] }
}

#[op_bench(
    op = "relu", name = "ndarray", baseline, configs = DENSE_UNARY, tags = ["fuzz"],
    check = |x: ArrayViewD<f32>| relu_reference(x),
)]
fn ndarray_relu(
    #[dense(k, rank = dim, steps = step, permute = !contiguous)] x: ArrayViewD<f32>,
    #[out(x.shape())] out: ArrayViewMutD<f32>,
) {
    Zip::from(out).and(x).for_each(|out, &x| *out = if x < 0.0 { 0.0 } else { x });
}

#[op_bench(op = "relu", name = "opbench", configs = DENSE_UNARY, tags = ["fuzz"])]
fn relu(
    #[dense(k, rank = dim, steps = step, permute = !contiguous)] x: ArrayViewD<f32>,
    #[out(x.shape())] out: ArrayViewMutD<f32>,
) -> Result<()> {
    elementwise::relu(x, out)
}

#[op_bench(
    op = "add", name = "ndarray", baseline, configs = DENSE_BINARY, tags = ["fuzz"],
    check = |a: ArrayViewD<f32>, b: ArrayViewD<f32>| add_reference(a, b),
)]
fn ndarray_add(
    #[dense(k, rank = dim, steps = step, permute = !contiguous)] a: ArrayViewD<f32>,
    #[dense(y_k, rank = dim, steps = y_step, permute = !y_contiguous)] b: ArrayViewD<f32>,
    #[out(a.shape())] out: ArrayViewMutD<f32>,
) {
    Zip::from(out).and(a).and_broadcast(b).for_each(|out, a, b| *out = a + b);
}

#[op_bench(op = "add", name = "opbench", configs = DENSE_BINARY, tags = ["fuzz"])]
fn add(
    #[dense(k, rank = dim, steps = step, permute = !contiguous)] a: ArrayViewD<f32>,
    #[dense(y_k, rank = dim, steps = y_step, permute = !y_contiguous)] b: ArrayViewD<f32>,
    #[out(a.shape())] out: ArrayViewMutD<f32>,
) -> Result<()> {
    elementwise::add(a, b, out)
}

#[op_bench(op = "relu", name = "elements", baseline, check = |x: ArrayViewD<T>| relu_reference(x), types = [f32, bf16])]
#[op_bench(configs = SHORT * CUDA, tags = ["short"])]
#[op_bench(configs = LONG * CUDA, tags = ["long"])]
fn relu_by_elements_on_gpu<T: Element + PartialOrd>(
    gpu: &Gpu,
    #[dense(shape)] x: &CudaTensor<T>,
    #[out(shape)] out: &mut CudaTensor<T>,
) -> Result<()> {
    elementwise::cuda::relu_by_elements(gpu, x, out)
}

#[op_bench(op = "relu", name = "opbench", types = [f32, bf16])]
#[op_bench(configs = SHORT * CUDA, tags = ["short"])]
#[op_bench(configs = LONG * CUDA, tags = ["long"])]
fn relu_on_gpu<T: Element + PartialOrd>(
    gpu: &Gpu,
    #[dense(shape)] x: &CudaTensor<T>,
    #[out(shape)] out: &mut CudaTensor<T>,
) -> Result<()> {
    elementwise::cuda::relu(gpu, x, out)
}

#[op_bench(op = "add", name = "elements", baseline, check = |a: ArrayViewD<T>, b: ArrayViewD<T>| add_reference(a, b), types = [f32, bf16])]
#[op_bench(configs = SHORT_PAIRS * CUDA, tags = ["short"])]
#[op_bench(configs = LONG_PAIRS * CUDA, tags = ["long"])]
fn add_by_elements_on_gpu<T: Element>(
    gpu: &Gpu,
    #[dense(shape)] a: &CudaTensor<T>,
    #[dense(other)] b: &CudaTensor<T>,
    #[out(shape)] out: &mut CudaTensor<T>,
) -> Result<()> {
    elementwise::cuda::add_by_elements(gpu, a, b, out)
}

#[op_bench(op = "add", name = "opbench", types = [f32, bf16])]
#[op_bench(configs = SHORT_PAIRS * CUDA, tags = ["short"])]
#[op_bench(configs = LONG_PAIRS * CUDA, tags = ["long"])]
fn add_on_gpu<T: Element>(
    gpu: &Gpu,
    #[dense(shape)] a: &CudaTensor<T>,
    #[dense(other)] b: &CudaTensor<T>,
    #[out(shape)] out: &mut CudaTensor<T>,
) -> Result<()> {
    elementwise::cuda::add(gpu, a, b, out)
}
