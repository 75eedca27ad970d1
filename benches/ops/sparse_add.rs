//! The sum of two sparse tensors, each with its own pattern.

use faer::sparse::FaerError;
use opbench::Result;
use opbench::kernels::cuda::CudaCsr;
use opbench::kernels::cuda::cusparse::Plan;
use opbench::kernels::ops::sparse_add::{self, coo_reference, csr_reference};
use opbench::prelude::*;
use opbench::presets::SPARSE_BINARY;

use crate::coalesce::sort_and_add;
use crate::libraries::{FaerCsr, SprsCsr, faer_view, sprs_view};
use crate::sizes::{CUDA, IRREGULAR, LARGE, SMALL};

#[op_bench(op = "sparse_add", baseline, check = csr_reference::<f32, u32>)]
#[op_bench(configs = SMALL, tags = ["short"])]
#[op_bench(configs = LARGE, tags = ["long"])]
#[op_bench(configs = IRREGULAR, tags = ["irregular"])]
fn sprs(
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] a: &Csr<f32>,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] b: &Csr<f32>,
) -> impl FnMut() -> SprsCsr {
    let (a, b) = (sprs_view(a), sprs_view(b));
    move || SprsCsr(&a + &b)
}

/// `faer` adds column-major matrices, which the transposes are.
#[op_bench(op = "sparse_add")]
#[op_bench(configs = SMALL, tags = ["short"])]
#[op_bench(configs = LARGE, tags = ["long"])]
#[op_bench(configs = IRREGULAR, tags = ["irregular"])]
fn faer(
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] a: &Csr<f32>,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] b: &Csr<f32>,
) -> impl FnMut() -> Result<FaerCsr, FaerError> {
    let (a, b) = (faer_view(a).transpose(), faer_view(b).transpose());
    move || Ok(FaerCsr(faer::sparse::ops::add(a, b)?.into_transpose()))
}

#[op_bench(op = "sparse_add")]
#[op_bench(configs = SMALL, tags = ["short"])]
#[op_bench(configs = LARGE, tags = ["long"])]
#[op_bench(configs = IRREGULAR, tags = ["irregular"])]
fn opbench(
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] a: &Csr<f32>,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] b: &Csr<f32>,
) -> Result<Csr<f32>> {
    sparse_add::csr(a, b)
}

#[op_bench(
    op = "sparse_add", baseline, configs = SPARSE_BINARY, tags = ["fuzz"],
    check = coo_reference::<f32, u32>,
)]
fn plain(
    #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)]
    a: &Coo<f32>,
    #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)]
    b: &Coo<f32>,
) -> Result<Coo<f32>> {
    sort_and_add(&[a, b])
}

#[op_bench(op = "sparse_add", name = "opbench", configs = SPARSE_BINARY, tags = ["fuzz"])]
fn fuzzed(
    #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)]
    a: &Coo<f32>,
    #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)]
    b: &Coo<f32>,
) -> Result<Coo<f32>> {
    sparse_add::coo(a, b)
}

#[op_bench(op = "sparse_add", baseline, check = csr_reference::<f32, u32>)]
#[op_bench(configs = SMALL * CUDA, tags = ["short"])]
#[op_bench(configs = LARGE * CUDA, tags = ["long"])]
#[op_bench(configs = IRREGULAR * CUDA, tags = ["irregular"])]
fn cusparse<'a>(
    gpu: &'a Gpu,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] a: &'a CudaCsr<f32>,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] b: &'a CudaCsr<f32>,
) -> Result<impl FnMut() -> Result<CudaCsr<f32>>> {
    let mut plan = Plan::sparse_add(gpu, a, b)?;
    Ok(move || plan.run())
}

#[op_bench(op = "sparse_add", name = "opbench")]
#[op_bench(configs = SMALL * CUDA, tags = ["short"])]
#[op_bench(configs = LARGE * CUDA, tags = ["long"])]
#[op_bench(configs = IRREGULAR * CUDA, tags = ["irregular"])]
fn on_gpu(
    gpu: &Gpu,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] a: &CudaCsr<f32>,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern)] b: &CudaCsr<f32>,
) -> Result<CudaCsr<f32>> {
    sparse_add::cuda::csr(gpu, a, b)
}
