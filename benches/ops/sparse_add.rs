//! The sum of two sparse tensors, each with its own pattern.

use crate::common::*;

#[op_bench(configs = MATRICES)]
#[op_bench(configs = FILES, tags = ["matrix"], #[file(matrix)] a, #[file(matrix)] b)]
#[op_bench(check = ops::sparse_add::csr_reference::<f32, u32>)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] a)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] b)]
mod sparse_add {
    #[op_bench(baseline)]
    fn sprs(a: &Csr<f32>, b: &Csr<f32>) -> impl FnMut() -> SprsCsr {
        let (a, b) = (sprs_view(a), sprs_view(b));
        move || SprsCsr(&a + &b)
    }

    /// `faer` adds column-major matrices, which the transposes are.
    #[cfg(feature = "faer")]
    #[op_bench]
    fn faer(a: &Csr<f32>, b: &Csr<f32>) -> impl FnMut() -> FaerResult {
        let (a, b) = (faer_view(a).transpose(), faer_view(b).transpose());
        move || Ok(FaerCsr(faer::sparse::ops::add(a, b)?.into_transpose()))
    }

    #[op_bench]
    fn opbench(a: &Csr<f32>, b: &Csr<f32>) -> Result<Csr<f32>> {
        ops::sparse_add::csr(a, b)
    }

    #[op_bench(baseline, configs = MATRICES * CUDA)]
    fn cusparse<'a>(
        gpu: &Gpu,
        a: &'a CudaCsr<f32>,
        b: &'a CudaCsr<f32>,
    ) -> Result<impl FnMut() -> Result<CudaCsr<f32>>> {
        let mut plan = Plan::sparse_add(gpu, a, b)?;
        Ok(move || plan.run())
    }

    #[op_bench(name = "opbench", configs = MATRICES * CUDA)]
    fn on_gpu(gpu: &Gpu, a: &CudaCsr<f32>, b: &CudaCsr<f32>) -> Result<CudaCsr<f32>> {
        ops::sparse_add::cuda::csr(gpu, a, b)
    }
}

#[op_bench(
    op = "sparse_add", configs = SPARSE_BINARY, tags = ["fuzz"],
    #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)] a,
    #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)] b,
    check = ops::sparse_add::coo_reference::<f32, u32>,
)]
mod any_rank {
    #[op_bench(baseline)]
    fn plain(a: &Coo<f32>, b: &Coo<f32>) -> Result<Coo<f32>> {
        crate::coalesce::sort_and_add(&[a, b])
    }

    #[op_bench]
    fn opbench(a: &Coo<f32>, b: &Coo<f32>) -> Result<Coo<f32>> {
        ops::sparse_add::coo(a, b)
    }
}
