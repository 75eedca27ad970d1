//! Products with a matrix that is rearranged in set-up. Their rival is the peer `opbench.peers.mkl`.
//!
//! `opbench_unprepared` is the one-call kernel, and `opbench_preparing` takes all steps from CSR to one
//! product. Together they tell after how many calls preparing pays. A program that prepares a matrix uses it
//! again and again, so the matrix `repeats`.

use crate::common::*;

configs! {
    SHAPES = SMALL + LARGE + IRREGULAR;
}

#[op_bench(check = ops::spmv::reference::<f32, u32>, tags = ["prepared"])]
#[op_bench(configs = SHAPES)]
#[op_bench(configs = FILES, #[file(matrix)] a)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern, repeats = true)] a)]
#[op_bench(#[dense(a.cols())] x, #[out(a.rows())] y)]
mod spmv_prepared {
    #[op_bench(baseline)]
    fn sprs(a: &Csr<f32>, x: &[f32], y: &mut [f32]) -> impl FnMut() {
        sprs_spmv(a, x, y)
    }

    #[op_bench]
    fn opbench(a: &Csr<f32>, x: &[f32], y: &mut [f32]) -> impl FnMut() -> Done {
        let a = ops::spmv::Prepared::new(a);
        move || a.multiply(x, y)
    }

    #[op_bench]
    fn opbench_unprepared(a: &Csr<f32>, x: &[f32], y: &mut [f32]) -> Done {
        ops::spmv::spmv(a, x, y)
    }

    #[op_bench]
    fn opbench_preparing(a: &Csr<f32>, x: &[f32], y: &mut [f32]) -> Done {
        ops::spmv::Prepared::new(a).multiply(x, y)
    }
}

#[op_bench(check = ops::spmm::reference::<f32, u32>(a, b, n), tags = ["prepared"])]
#[op_bench(flops = 2 * a.nnz() * n, samples = 8)]
#[op_bench(configs = SHAPES * WIDTH)]
#[op_bench(configs = FILES * WIDTH, #[file(matrix)] a)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern, repeats = true)] a)]
#[op_bench(#[dense(a.cols(), n)] b, #[out(a.rows(), n)] c)]
mod spmm_prepared {
    #[op_bench(baseline)]
    fn sprs(a: &Csr<f32>, b: ArrayView2<f32>, c: ArrayViewMut2<f32>) -> impl FnMut() {
        sprs_spmm(a, b, c)
    }

    #[op_bench]
    fn opbench(a: &Csr<f32>, b: &[f32], n: usize, c: &mut [f32]) -> impl FnMut() -> Done {
        let a = ops::spmm::Prepared::new(a, n);
        move || a.multiply(b, c)
    }

    #[op_bench]
    fn opbench_unprepared(a: &Csr<f32>, b: &[f32], n: usize, c: &mut [f32]) -> Done {
        ops::spmm::spmm(a, b, n, c)
    }

    #[op_bench]
    fn opbench_preparing(a: &Csr<f32>, b: &[f32], n: usize, c: &mut [f32]) -> Done {
        ops::spmm::Prepared::new(a, n).multiply(b, c)
    }
}
