//! The backward passes: from the output's cotangent to the gradients of the stored values and dense inputs.
//!
//! `backward_of` checks each against differences of its forward function in `f64`, and gives the tag
//! `backward`. The baselines are the plain references, which add in `f64` and allocate their results.

use opbench::kernels::ops::{dot_general, sddmm, spmm, spmv, to_dense};

use crate::common::*;
use crate::dot_general::{SIZE, batched_product};

type Gradient = Vec<f32>;
type Pair = Result<(Gradient, Gradient)>;
type Triple = Result<(Gradient, Gradient, Gradient)>;

#[op_bench(configs = SMALL, backward_of = spmv::reference::<f64, u32>)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] a, #[dense(cols)] x)]
#[op_bench(#[dense(rows)] cotangent, #[out(nnz)] grad_a, #[out(cols)] grad_x)]
mod spmv_backward {
    #[op_bench(baseline)]
    fn reference(a: &Csr<f32>, x: &[f32], cotangent: &[f32]) -> Pair {
        spmv::vjp_reference(a, x, cotangent)
    }

    #[op_bench]
    fn opbench(
        a: &Csr<f32>,
        x: &[f32],
        cotangent: &[f32],
        grad_a: &mut [f32],
        grad_x: &mut [f32],
    ) -> Done {
        spmv::vjp(a, x, cotangent, grad_a, grad_x)
    }
}

#[op_bench(configs = SMALL * WIDTH, backward_of = spmm::reference::<f64, u32>(a, b, n))]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] a, #[dense(cols, n)] b)]
#[op_bench(#[dense(rows, n)] cotangent, #[out(nnz)] grad_a, #[out(cols, n)] grad_b)]
mod spmm_backward {
    #[op_bench(baseline)]
    fn reference(a: &Csr<f32>, b: &[f32], n: usize, cotangent: &[f32]) -> Pair {
        spmm::vjp_reference(a, b, n, cotangent)
    }

    #[op_bench]
    fn opbench(
        a: &Csr<f32>,
        b: &[f32],
        n: usize,
        cotangent: &[f32],
        grad_a: &mut [f32],
        grad_b: &mut [f32],
    ) -> Done {
        spmm::vjp(a, b, n, cotangent, grad_a, grad_b)
    }
}

#[op_bench(configs = SMALL * WIDTH, backward_of = sddmm::reference::<f64, u32>(a, x, y, n))]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] a)]
#[op_bench(#[dense(rows, n)] x, #[dense(cols, n)] y, #[dense(nnz)] cotangent)]
#[op_bench(#[out(nnz)] grad_a, #[out(rows, n)] grad_x, #[out(cols, n)] grad_y)]
mod sddmm_backward {
    #[op_bench(baseline)]
    fn reference(a: &Csr<f32>, x: &[f32], y: &[f32], n: usize, cotangent: &[f32]) -> Triple {
        sddmm::vjp_reference(a, x, y, n, cotangent)
    }

    #[op_bench]
    #[expect(clippy::too_many_arguments, reason = "each input has a gradient")]
    fn opbench(
        a: &Csr<f32>,
        x: &[f32],
        y: &[f32],
        n: usize,
        cotangent: &[f32],
        grad_a: &mut [f32],
        grad_x: &mut [f32],
        grad_y: &mut [f32],
    ) -> Done {
        sddmm::vjp(a, x, y, n, cotangent, grad_a, grad_x, grad_y)
    }
}

#[op_bench(configs = { (rows, cols, nnz, pattern) in [(1024, 1024, 50_000, "uniform")] })]
#[op_bench(backward_of = |x: &Coo<f64>| to_dense::reference(x))]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] x, #[dense(rows, cols)] cotangent)]
mod to_dense_backward {
    #[op_bench(baseline)]
    fn reference(x: &Coo<f32>, cotangent: &[f32]) -> Result<Gradient> {
        to_dense::vjp_reference(x, cotangent)
    }

    #[op_bench]
    fn opbench(x: &Coo<f32>, cotangent: &[f32], #[out(nnz)] grad_x: &mut [f32]) -> Done {
        to_dense::vjp(x, cotangent, grad_x)
    }
}

configs! {
    LAYOUTS { layout in bcoo_layouts(3, 0).filter(|it| it.n_dense == 0 && it.n_sparse > 1) }
}

#[op_bench(configs = SIZE * LAYOUTS, backward_of = product)]
#[op_bench(#[sparse(shape, density = density, layout = layout)] a)]
#[op_bench(#[dense(shape[0], shape[2], n)] b, #[dense(shape[0], shape[1], n)] cotangent)]
mod dot_general_backward {
    fn product(a: &Bcoo<f64>, b: ArrayViewD<f64>) -> Result<Tensor<f64>> {
        dot_general::reference(a, b, &batched_product())
    }

    type Gradients = Result<(Gradient, Tensor<f32>)>;

    #[op_bench(baseline)]
    fn reference(a: &Bcoo<f32>, b: ArrayViewD<f32>, cotangent: ArrayViewD<f32>) -> Gradients {
        dot_general::vjp_reference(a, b, &batched_product(), cotangent)
    }

    #[op_bench]
    fn opbench(a: &Bcoo<f32>, b: ArrayViewD<f32>, cotangent: ArrayViewD<f32>) -> Gradients {
        dot_general::vjp(a, b, &batched_product(), cotangent)
    }
}
