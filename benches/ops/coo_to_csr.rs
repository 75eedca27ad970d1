//! From unsorted entries, with the duplicates that chance gives, to a coalesced CSR matrix.

use crate::common::*;

#[op_bench(check = ops::coo_to_csr::reference::<f32, u32>)]
#[op_bench(configs = MATRICES, #[sparse(rows, cols, nnz = nnz, pattern = pattern, raw = true)] x)]
#[op_bench(configs = FILES, tags = ["convert"], #[file(matrix)] x)]
mod coo_to_csr {
    #[op_bench(baseline)]
    fn sprs(x: &Coo<f32>) -> SprsCsr {
        sprs_csr(x)
    }

    #[cfg(feature = "faer")]
    #[op_bench]
    fn faer(x: &Coo<f32>) -> impl FnMut() -> FaerResult {
        faer_csr(x)
    }

    #[op_bench]
    fn opbench(x: &Coo<f32>) -> Result<Csr<f32>> {
        ops::coo_to_csr::coo_to_csr(x)
    }

    #[op_bench(baseline, configs = MATRICES * CUDA)]
    fn cusparse(gpu: &Gpu, x: &CudaCoo<f32>) -> Result<impl FnMut() -> Result<CudaCsr<f32>>> {
        let mut plan = Plan::coo_to_csr(gpu, x)?;
        Ok(move || plan.run())
    }

    #[op_bench(name = "opbench", configs = MATRICES * CUDA)]
    fn on_gpu(gpu: &Gpu, x: &CudaCoo<f32>) -> Result<CudaCsr<f32>> {
        ops::coo_to_csr::cuda::coo_to_csr(gpu, x)
    }
}
