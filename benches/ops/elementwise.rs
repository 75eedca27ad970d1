//! `relu` and `add` on fuzzed shapes, with steps, permuted memory orders and broadcasting.

use opbench::kernels::ndarray::Zip;
use opbench::kernels::ops::elementwise::{self, add_reference, cuda, relu_reference};

use crate::common::*;

#[op_bench(configs = DENSE_UNARY, tags = ["fuzz"], check = |x: ArrayViewD<f32>| relu_reference(x))]
#[op_bench(#[dense(k, rank = dim, steps = step, permute = !contiguous)] x, #[out(x.shape())] out)]
mod relu {
    #[op_bench(baseline)]
    fn ndarray(x: ArrayViewD<f32>, out: ArrayViewMutD<f32>) {
        Zip::from(out).and(x).for_each(|out, &x| *out = if x < 0.0 { 0.0 } else { x });
    }

    #[op_bench]
    fn opbench(x: ArrayViewD<f32>, out: ArrayViewMutD<f32>) -> Done {
        elementwise::relu(x, out)
    }
}

#[op_bench(configs = DENSE_BINARY, tags = ["fuzz"])]
#[op_bench(check = |a: ArrayViewD<f32>, b: ArrayViewD<f32>| add_reference(a, b))]
#[op_bench(#[dense(k, rank = dim, steps = step, permute = !contiguous)] a, #[out(a.shape())] out)]
#[op_bench(#[dense(y_k, rank = dim, steps = y_step, permute = !y_contiguous)] b)]
mod add {
    #[op_bench(baseline)]
    fn ndarray(a: ArrayViewD<f32>, b: ArrayViewD<f32>, out: ArrayViewMutD<f32>) {
        Zip::from(out).and(a).and_broadcast(b).for_each(|out, a, b| *out = a + b);
    }

    #[op_bench]
    fn opbench(a: ArrayViewD<f32>, b: ArrayViewD<f32>, out: ArrayViewMutD<f32>) -> Done {
        elementwise::add(a, b, out)
    }
}

// Tensors on a GPU are row-major, so these have no steps or orders.
configs! {
    SHAPES = { shape in [(255, 257)], tags = ["short"] }
        + { shape in [(1024, 1024), (4096, 4096)], tags = ["long"] };
    PAIRS = { shape in [(255, 257)], other in [(255, 257), (1, 257)], tags = ["short"] }
        + { shape in [(4096, 4096)], other in [(4096, 4096), (1, 4096), (4096, 1)] }
            * { tags = ["long"] };
}

#[op_bench(op = "relu", configs = SHAPES * CUDA, types = [f32, bf16])]
#[op_bench(check = |x: ArrayViewD<T>| relu_reference(x), #[dense(shape)] x, #[out(shape)] out)]
mod relu_on_gpu {
    #[op_bench(baseline)]
    fn elements<T: Element + PartialOrd>(gpu: &Gpu, x: &OnGpu<T>, out: &mut OnGpu<T>) -> Done {
        cuda::relu_by_elements(gpu, x, out)
    }

    #[op_bench]
    fn opbench<T: Element + PartialOrd>(gpu: &Gpu, x: &OnGpu<T>, out: &mut OnGpu<T>) -> Done {
        cuda::relu(gpu, x, out)
    }
}

#[op_bench(op = "add", configs = PAIRS * CUDA, types = [f32, bf16])]
#[op_bench(check = |a: ArrayViewD<T>, b: ArrayViewD<T>| add_reference(a, b))]
#[op_bench(#[dense(shape)] a, #[dense(other)] b, #[out(shape)] out)]
mod add_on_gpu {
    #[op_bench(baseline)]
    fn elements<T: Element>(gpu: &Gpu, a: &OnGpu<T>, b: &OnGpu<T>, out: &mut OnGpu<T>) -> Done {
        cuda::add_by_elements(gpu, a, b, out)
    }

    #[op_bench]
    fn opbench<T: Element>(gpu: &Gpu, a: &OnGpu<T>, b: &OnGpu<T>, out: &mut OnGpu<T>) -> Done {
        cuda::add(gpu, a, b, out)
    }
}
