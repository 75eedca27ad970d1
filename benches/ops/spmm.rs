//! A CSR matrix times a dense matrix of `n` columns.

#[cfg(feature = "faer")]
use faer::{Accum, MatMut, MatRef, Par, sparse::linalg::matmul::sparse_dense_matmul};

use crate::common::*;

#[op_bench(check = ops::spmm::reference::<f32, u32>(a, b, n), flops = 2 * a.nnz() * n, samples = 8)]
#[op_bench(configs = PRODUCTS * BOTH)]
#[op_bench(configs = FILES * WIDTH, tags = ["matrix"], #[file(matrix)] a)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] a)]
#[op_bench(#[dense(a.cols(), n)] b, #[out(a.rows(), n)] c)]
mod spmm {
    #[op_bench(baseline)]
    fn sprs(a: &Csr<f32>, b: ArrayView2<f32>, c: ArrayViewMut2<f32>) -> impl FnMut() {
        sprs_spmm(a, b, c)
    }

    /// `faer` reads `b` a column at a time, so it gets a column-major copy.
    #[cfg(feature = "faer")]
    #[op_bench]
    fn faer(a: &Csr<f32>, b: &[f32], n: usize, c: &mut [f32]) -> impl FnMut() {
        let (a, b) = (faer_view(a), MatRef::from_row_major_slice(b, a.cols(), n).to_owned());
        move || {
            let c = MatMut::from_row_major_slice_mut(c, a.nrows(), n);
            sparse_dense_matmul(c, Accum::Replace, a, b.as_ref(), 1.0, Par::rayon(0));
        }
    }

    #[op_bench(baseline, configs = PRODUCTS * CUDA)]
    fn cusparse<'a>(
        gpu: &Gpu,
        a: &'a CudaCsr<f32>,
        b: &'a Floats,
        n: usize,
        c: &'a mut Floats,
    ) -> Result<impl FnMut() -> Done> {
        let mut plan = Plan::spmm(gpu, a, b, n, c)?;
        Ok(move || plan.run())
    }

    #[op_bench]
    fn opbench<B: Backend>(
        backend: &B,
        a: &B::Csr<f32>,
        b: &B::Slice<f32>,
        n: usize,
        c: &mut B::Slice<f32>,
    ) -> Done {
        backend.spmm(a, b, n, c)
    }
}
