//! A batch of sparse matrices, in every layout, times a batch of dense ones.
//!
//! The baseline multiplies the dense form, which it gets in set-up. On a GPU it is cuSPARSE, which gets one
//! block-diagonal matrix.

use opbench::kernels::cuda::{CudaBcoo, CudaBcsr, CudaSparse};
use opbench::kernels::ndarray::{Array3, LinalgScalar, linalg::general_mat_mul};
use opbench::kernels::ops::dot_general::Dims;

use crate::common::*;

configs! {
    pub(crate) SIZE { shape in [(8, 256, 256)], density in [0.02], n in [32] }
    FORMATS = { format in ["bcoo"], layout in bcoo_layouts(3, 0).filter(|it| it.n_sparse > 0) }
        + { format in ["bcsr"], layout in bcsr_layouts(3, 0) };
    ON_GPU = SIZE * FORMATS * CUDA;
}

/// `[batch, rows, inner]` times `[batch, inner, n]`.
pub(crate) fn batched_product() -> Dims {
    Dims { contracting: [vec![2], vec![1]], batch: [vec![0], vec![0]] }
}

#[op_bench(configs = SIZE * FORMATS)]
#[op_bench(tags = ["layouts"], check = dense_product::<f64>)]
#[op_bench(#[sparse(shape, density = density, layout = layout)] a)]
#[op_bench(#[dense(shape[0], shape[2], n)] b, #[out(shape[0], shape[1], n)] c)]
mod dot_general {
    /// A reference may take a sparse input as dense, and any input in a wider type.
    fn dense_product<T: LinalgScalar>(a: ArrayView3<T>, b: ArrayView3<T>) -> Array3<T> {
        let mut c = Array3::zeros((a.dim().0, a.dim().1, b.dim().2));
        for ((a, b), mut c) in a.outer_iter().zip(b.outer_iter()).zip(c.outer_iter_mut()) {
            general_mat_mul(T::one(), &a, &b, T::zero(), &mut c);
        }
        c
    }

    #[op_bench(baseline, formats = [Bcoo<f32>, Bcsr<f32>])]
    fn dense<S: SparseTensor<f32>>(
        a: &S,
        b: ArrayView3<f32>,
    ) -> Result<impl FnMut() -> Array3<f32>> {
        let a = Tensor::new(a.shape(), ops::to_dense::reference(a)?)?;
        Ok(move || dense_product(a.view().into_dimensionality().expect("it has three sizes"), b))
    }

    #[op_bench(formats = [Bcoo<f32>, Bcsr<f32>])]
    fn opbench<S: SparseTensor<f32>>(
        a: &S,
        b: ArrayViewD<f32>,
    ) -> impl FnMut() -> Result<Tensor<f32>> {
        let dims = batched_product();
        move || ops::dot_general::dot_general(a, b.view(), &dims)
    }

    /// The plan builds its matrix from the host's.
    #[op_bench(baseline, configs = ON_GPU, formats = [Bcoo<f32>, Bcsr<f32>])]
    fn cusparse<'a, S: SparseTensor<f32>>(
        gpu: &Gpu,
        a: &S,
        b: &'a OnGpu<f32>,
        c: &'a mut OnGpu<f32>,
    ) -> Result<impl FnMut() -> Done> {
        let mut plan = Plan::dot_general(gpu, a, b, &batched_product(), c)?;
        Ok(move || plan.run())
    }

    #[op_bench(name = "opbench", configs = ON_GPU, formats = [CudaBcoo<f32>, CudaBcsr<f32>])]
    fn on_gpu<S: CudaSparse<f32>>(gpu: &Gpu, a: &S, b: &OnGpu<f32>, c: &mut OnGpu<f32>) -> Done {
        ops::dot_general::cuda::dot_general(gpu, a, b, &batched_product(), c)
    }
}
