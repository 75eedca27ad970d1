//! Joining batched sparse tensors, in every layout where `dim` is not dense.
//!
//! The baseline joins the dense forms, which it gets in set-up.

use opbench::kernels::Memory;
use opbench::kernels::ndarray::{ArrayD, Axis, ShapeError, concatenate};

use crate::common::*;

configs! {
    SIZE { shape in [(8, 256, 256)], count in [4], density in [0.02], dim in [0, 1] }
    BCOO = SIZE * { format in ["bcoo"] }
        * { layout in bcoo_layouts(3, 0).filter(|it| it.n_sparse > 0 && it.n_dense < 2) };
    BCSR = SIZE * { format in ["bcsr"], layout in bcsr_layouts(3, 0) };
}

#[op_bench(configs = BCOO + BCSR)]
#[op_bench(check = |inputs: &[Bcoo<f32>], dim: isize| ops::sparse_cat::reference(inputs, dim))]
#[op_bench(tags = ["layouts"])]
#[op_bench(#[sparse(shape, count = count, density = density, layout = layout)] inputs)]
mod sparse_cat {
    fn densified(x: &impl SparseTensor<f32>) -> Result<Tensor<f32>> {
        Tensor::new(x.shape(), ops::to_dense::reference(x)?)
    }

    #[op_bench(baseline, formats = [Bcoo<f32>, Bcsr<f32>])]
    fn dense<S: SparseTensor<f32>>(
        inputs: &[S],
        dim: isize,
    ) -> Result<impl FnMut() -> Result<ArrayD<f32>, ShapeError>> {
        let inputs = inputs.iter().map(densified).collect::<Result<Vec<_>>>()?;
        let axis = Axis(dim.rem_euclid(inputs[0].shape().len() as isize) as usize);
        Ok(move || concatenate(axis, &Vec::from_iter(inputs.iter().map(Tensor::view))))
    }

    #[op_bench(name = "dense", baseline, formats = [Bcoo<f32>, Bcsr<f32>])]
    #[op_bench(configs = (BCOO + BCSR) * CUDA)]
    fn dense_on_gpu<S: SparseTensor<f32>>(
        gpu: &Gpu,
        inputs: &[S],
        dim: isize,
    ) -> Result<impl FnMut() -> Result<OnGpu<f32>>> {
        let shape = ops::cat::output_shape(&Vec::from_iter(inputs.iter().map(S::shape)), dim)?;
        let inputs = inputs.iter().map(|x| CudaTensor::upload(gpu, &densified(x)?));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        Ok(move || {
            // SAFETY: any bits are an `f32`, and the join overwrites them all.
            let data = unsafe { gpu.stream().alloc(shape.iter().product()) }?;
            let mut out = CudaTensor::new(&shape, data)?;
            gpu.cat(&inputs, dim, &mut out).map(|()| out)
        })
    }

    #[op_bench(name = "opbench", configs = BCOO + BCOO * CUDA)]
    fn bcoo<B: Backend + Memory>(
        backend: &B,
        inputs: &[Bcoo<f32, u32, B>],
        dim: isize,
    ) -> Result<Bcoo<f32, u32, B>> {
        backend.sparse_cat_bcoo(inputs, dim)
    }

    #[op_bench(name = "opbench", configs = BCSR + BCSR * CUDA)]
    fn bcsr<B: Backend + Memory>(
        backend: &B,
        inputs: &[Bcsr<f32, u32, B>],
        dim: isize,
    ) -> Result<Bcsr<f32, u32, B>> {
        backend.sparse_cat_bcsr(inputs, dim)
    }
}
