//! From unsorted entries, with the duplicates that chance gives, to a coalesced CSR matrix.

use faer::sparse::{CreationError, SparseRowMat, Triplet};
use opbench::Result;
use opbench::kernels::cuda::cusparse::Plan;
use opbench::kernels::cuda::{CudaCoo, CudaCsr};
use opbench::kernels::ops::coo_to_csr::{coo_to_csr, cuda, reference};
use opbench::prelude::*;
use sprs::TriMatIter;

use crate::libraries::{FaerCsr, SprsCsr};
use crate::sizes::{CUDA, FILES, IRREGULAR, LARGE, SMALL};

#[op_bench(op = "coo_to_csr", baseline, check = reference::<f32, u32>)]
#[op_bench(configs = SMALL, tags = ["short"])]
#[op_bench(configs = LARGE, tags = ["long"])]
#[op_bench(configs = IRREGULAR, tags = ["irregular"])]
pub(crate) fn sprs(
    #[sparse(rows, cols, nnz = nnz, pattern = pattern, raw = true)] x: &Coo<f32>,
) -> SprsCsr {
    let (shape, rows, cols) = ((x.shape()[0], x.shape()[1]), x.indices_of(0), x.indices_of(1));
    SprsCsr(TriMatIter::new(shape, x.nnz(), rows.iter(), cols.iter(), x.values().iter()).into_csr())
}

#[op_bench(op = "coo_to_csr")]
#[op_bench(configs = SMALL, tags = ["short"])]
#[op_bench(configs = LARGE, tags = ["long"])]
#[op_bench(configs = IRREGULAR, tags = ["irregular"])]
pub(crate) fn faer(
    #[sparse(rows, cols, nnz = nnz, pattern = pattern, raw = true)] x: &Coo<f32>,
) -> impl FnMut() -> Result<FaerCsr, CreationError> {
    let entries = x.indices_of(0).iter().zip(x.indices_of(1)).zip(x.values());
    let triplets =
        Vec::from_iter(entries.map(|((&row, &col), &value)| Triplet::new(row, col, value)));
    move || SparseRowMat::try_new_from_triplets(x.shape()[0], x.shape()[1], &triplets).map(FaerCsr)
}

#[op_bench(op = "coo_to_csr")]
#[op_bench(configs = SMALL, tags = ["short"])]
#[op_bench(configs = LARGE, tags = ["long"])]
#[op_bench(configs = IRREGULAR, tags = ["irregular"])]
fn opbench(
    #[sparse(rows, cols, nnz = nnz, pattern = pattern, raw = true)] x: &Coo<f32>,
) -> Result<Csr<f32>> {
    coo_to_csr(x)
}

#[op_bench(
    op = "coo_to_csr", name = "sprs", baseline, configs = FILES, tags = ["convert"],
    check = reference::<f32, u32>,
)]
fn sprs_file(#[file(matrix)] x: &Coo<f32>) -> SprsCsr {
    sprs(x)
}

#[op_bench(op = "coo_to_csr", name = "faer", configs = FILES, tags = ["convert"])]
fn faer_file(#[file(matrix)] x: &Coo<f32>) -> impl FnMut() -> Result<FaerCsr, CreationError> {
    faer(x)
}

#[op_bench(op = "coo_to_csr", name = "opbench", configs = FILES, tags = ["convert"])]
fn file(#[file(matrix)] x: &Coo<f32>) -> Result<Csr<f32>> {
    coo_to_csr(x)
}

#[op_bench(op = "coo_to_csr", baseline, check = reference::<f32, u32>)]
#[op_bench(configs = SMALL * CUDA, tags = ["short"])]
#[op_bench(configs = LARGE * CUDA, tags = ["long"])]
#[op_bench(configs = IRREGULAR * CUDA, tags = ["irregular"])]
fn cusparse<'a>(
    gpu: &'a Gpu,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern, raw = true)] x: &'a CudaCoo<f32>,
) -> Result<impl FnMut() -> Result<CudaCsr<f32>>> {
    let mut plan = Plan::coo_to_csr(gpu, x)?;
    Ok(move || plan.run())
}

#[op_bench(op = "coo_to_csr", name = "opbench")]
#[op_bench(configs = SMALL * CUDA, tags = ["short"])]
#[op_bench(configs = LARGE * CUDA, tags = ["long"])]
#[op_bench(configs = IRREGULAR * CUDA, tags = ["irregular"])]
fn on_gpu(
    gpu: &Gpu,
    #[sparse(rows, cols, nnz = nnz, pattern = pattern, raw = true)] x: &CudaCoo<f32>,
) -> Result<CudaCsr<f32>> {
    cuda::coo_to_csr(gpu, x)
}
