//! A CSR matrix times a vector.

#[cfg(feature = "faer")]
use faer::{Accum, ColMut, ColRef, Par, sparse::linalg::matmul::sparse_dense_matmul};

use crate::common::*;

#[op_bench(check = ops::spmv::reference::<f32, u32>)]
#[op_bench(configs = MATRICES * BOTH)]
#[op_bench(configs = FILES, tags = ["matrix"], #[file(matrix)] a)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] a)]
#[op_bench(#[dense(a.cols())] x, #[out(a.rows())] y)]
mod spmv {
    #[op_bench(baseline)]
    fn sprs(a: &Csr<f32>, x: &[f32], y: &mut [f32]) -> impl FnMut() {
        sprs_spmv(a, x, y)
    }

    #[cfg(feature = "faer")]
    #[op_bench]
    fn faer(a: &Csr<f32>, x: &[f32], y: &mut [f32]) -> impl FnMut() {
        let (a, x) = (faer_view(a), ColRef::from_slice(x).as_mat());
        move || {
            let y = ColMut::from_slice_mut(y).as_mat_mut();
            sparse_dense_matmul(y, Accum::Replace, a, x, 1.0, Par::rayon(0));
        }
    }

    #[op_bench(baseline, configs = MATRICES * CUDA)]
    fn cusparse<'a>(
        gpu: &Gpu,
        a: &'a CudaCsr<f32>,
        x: &'a Floats,
        y: &'a mut Floats,
    ) -> Result<impl FnMut() -> Done> {
        let mut plan = Plan::spmv(gpu, a, x, y)?;
        Ok(move || plan.run())
    }

    #[op_bench]
    fn opbench<B: Backend>(
        backend: &B,
        a: &B::Csr<f32>,
        x: &B::Slice<f32>,
        y: &mut B::Slice<f32>,
    ) -> Done {
        backend.spmv(a, x, y)
    }
}
