//! `x · yᵀ` at the entries of a CSR matrix, times their values. Neither `sprs` nor `faer` has it.

use crate::common::*;

#[op_bench(check = ops::sddmm::reference::<f32, u32>(a, x, y, n), flops = 2 * a.nnz() * n, samples = 8)]
#[op_bench(configs = PRODUCTS * BOTH)]
#[op_bench(configs = FILES * WIDTH, tags = ["matrix"], #[file(matrix)] a)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] a)]
#[op_bench(#[dense(a.rows(), n)] x, #[dense(a.cols(), n)] y, #[out(a.nnz())] out)]
mod sddmm {
    #[op_bench(baseline)]
    fn ndarray(a: &Csr<f32>, x: ArrayView2<f32>, y: ArrayView2<f32>, out: &mut [f32]) {
        for (row, x) in x.rows().into_iter().enumerate() {
            for entry in a.row_range(row) {
                out[entry] = a.values()[entry] * x.dot(&y.row(a.indices()[entry] as usize));
            }
        }
    }

    #[op_bench(baseline, configs = PRODUCTS * CUDA)]
    fn cusparse<'a>(
        gpu: &Gpu,
        a: &'a CudaCsr<f32>,
        x: &'a Floats,
        y: &'a Floats,
        n: usize,
        out: &'a mut Floats,
    ) -> Result<impl FnMut() -> Done> {
        let mut plan = Plan::sddmm(gpu, a, x, y, n, out)?;
        Ok(move || plan.run())
    }

    #[op_bench]
    fn opbench<B: Backend>(
        backend: &B,
        a: &B::Csr<f32>,
        x: &B::Slice<f32>,
        y: &B::Slice<f32>,
        n: usize,
        out: &mut B::Slice<f32>,
    ) -> Done {
        backend.sddmm(a, x, y, n, out)
    }
}
