//! Concatenation into an existing output. The rows are those of PyTorch's operator benchmark.

use std::error::Error;

use opbench::Result;
use opbench::kernels::cuda::CudaTensor;
use opbench::kernels::ndarray::{ArrayView, ArrayViewMut, Axis, Dimension};
use opbench::kernels::ops::cat;
use opbench::prelude::*;

use crate::sizes::{CPU, CUDA};

configs! {
    SHORT {
        (shape, count, dim) in [((1, 1, 1), 2, 0), ((512, 512, 2), 2, 1), ((128, 1024, 2), 2, 1)]
    }
    LONG {
        (shape, count, dim) in [
            ((1024, 1024, 2), 2, 0),
            ((1025, 1023, 2), 2, 1),
            ((1024, 1024, 2), 2, 2),
            ((64..=128, 111, 65), 5, 0),
            ((96, 64..=128, 64), 5, 1),
            ((128, 64, 64..=128), 5, 2),
            ((32..=64, 32, 64), 50, 0),
            ((32, 32..=64, 64), 50, 1),
            ((33, 65, 32..=64), 50, 2),
        ]
    }
    MULTIDIM {
        (shape, count, dim) in [
            ((64, 32, 4, 16, 32), 2, 2),
            ((16, 32, 4, 16, 32), 8, 2),
            ((9, 31, 5, 15, 33), 17, 4),
        ]
    }
    MANYINPUTS {
        (shape, count, dim) in [
            ([1..=10000], 100, 0),
            ([1..=1000], 1000, 0),
            ([1..=500], 2000, 0),
            ([1..=300], 3000, 0),
        ]
    }
    STATIC_RUNTIME {
        (shape, count, dim) in [
            ([(1, 160), (1, 14)], 2, 1),
            ([(1, 20, 40), (1, 4, 40), (1, 5, 40)], 3, 1),
            ([(1, 580), (1, 174)], 2, 1),
            ([(20, 160), (20, 14)], 2, 1),
            ([(20, 20, 40), (20, 4, 40), (20, 5, 40)], 3, 1),
            ([(20, 580), (20, 174)], 2, 1),
        ]
    }
    TYPES { (shape, count, dim) in [((100..=300, 256), 4, 0), ((256, 256, 1..=5), 4, -1)] }
    STRIDED {
        (steps, order) in [((1, 1, 2), (0, 1, 2)), ((2, 1, 1), (0, 1, 2)), ((1, 1, 1), (2, 1, 0))],
        dim in [0, 2],
    }
}

/// The output's shape. Inputs that do not join get any shape, and the kernel says what is wrong.
fn joined(shapes: Vec<Vec<usize>>, dim: isize) -> Vec<usize> {
    cat::output_shape(&shapes, dim).unwrap_or_default()
}

fn expected<T: Element>(inputs: &[ArrayViewD<T>], dim: isize) -> Result<Tensor<T>> {
    cat::reference(inputs, dim)
}

fn axis(dim: isize, rank: usize) -> Axis {
    Axis(dim.rem_euclid(rank as isize) as usize)
}

/// `ndarray::concatenate` would allocate its output.
fn assign_each<T: Element, D: Dimension>(
    inputs: &[ArrayView<T, D>],
    axis: Axis,
    mut out: ArrayViewMut<T, D>,
) {
    let mut start = 0;
    for input in inputs {
        let end = start + input.len_of(axis);
        out.slice_axis_mut(axis, (start..end).into()).assign(input);
        start = end;
    }
}

/// Set-up views each array as a matrix, since `ndarray` is slow on short last dimensions and dynamic ranks.
/// That takes contiguous arrays; `ndarray_strided` is for the others.
#[op_bench(op = "cat", baseline, types = [f32], check = expected::<T>, exempt = [strides])]
#[op_bench(configs = SHORT * CPU, tags = ["short"])]
#[op_bench(configs = LONG * CPU, tags = ["long"])]
#[op_bench(configs = MULTIDIM * CPU, tags = ["multidim"])]
#[op_bench(configs = MANYINPUTS * CPU, tags = ["manyinputs"])]
#[op_bench(configs = STATIC_RUNTIME * CPU, tags = ["static_runtime"])]
#[op_bench(configs = TYPES * CPU, tags = ["dtypes"], types = [u8, bf16, f64, Complex64])]
fn ndarray<T: Element>(
    #[dense(shape, count = count)] inputs: &[ArrayViewD<T>],
    dim: isize,
    #[out(joined(inputs, dim))] out: ArrayViewMutD<T>,
) -> Result<impl FnMut(), Box<dyn Error>> {
    cat::output_shape(&Vec::from_iter(inputs.iter().map(|input| input.shape())), dim)?;
    let rows = out.shape()[..axis(dim, out.ndim()).index()].iter().product();
    let as_matrix = |len: usize| (rows, len.checked_div(rows).unwrap_or(0));
    let inputs = inputs.iter().map(|x| x.view().into_shape_with_order(as_matrix(x.len())));
    let (inputs, shape) = (inputs.collect::<Result<Vec<_>, _>>()?, as_matrix(out.len()));
    let mut out = out.into_shape_with_order(shape)?;
    Ok(move || assign_each(&inputs, Axis(1), out.view_mut()))
}

#[op_bench(op = "cat", types = [f32])]
#[op_bench(configs = SHORT * CPU, tags = ["short"])]
#[op_bench(configs = LONG * CPU, tags = ["long"])]
#[op_bench(configs = MULTIDIM * CPU, tags = ["multidim"])]
#[op_bench(configs = MANYINPUTS * CPU, tags = ["manyinputs"])]
#[op_bench(configs = STATIC_RUNTIME * CPU, tags = ["static_runtime"])]
#[op_bench(configs = TYPES * CPU, tags = ["dtypes"], types = [u8, bf16, f64, Complex64])]
#[op_bench(op = "cat_limit", configs = LIMIT, tags = ["limit"])]
fn opbench<T: Element>(
    #[dense(shape, count = count)] inputs: &[ArrayViewD<T>],
    dim: isize,
    #[out(joined(inputs, dim))] out: ArrayViewMutD<T>,
) -> Result<()> {
    cat::cat(inputs, dim, out)
}

#[op_bench(op = "cat", baseline, types = [f32], check = expected::<T>)]
#[op_bench(configs = SHORT * CUDA, tags = ["short"])]
#[op_bench(configs = LONG * CUDA, tags = ["long"])]
#[op_bench(configs = MULTIDIM * CUDA, tags = ["multidim"])]
#[op_bench(configs = MANYINPUTS * CUDA, tags = ["manyinputs"])]
#[op_bench(configs = STATIC_RUNTIME * CUDA, tags = ["static_runtime"])]
#[op_bench(configs = TYPES * CUDA, tags = ["dtypes"], types = [u8, bf16, f64, Complex64])]
fn copies<T: Element>(
    gpu: &Gpu,
    #[dense(shape, count = count)] inputs: &[CudaTensor<T>],
    dim: isize,
    #[out(joined(inputs, dim))] out: &mut CudaTensor<T>,
) -> Result<()> {
    cat::cuda::by_copies(gpu, inputs, dim, out)
}

#[op_bench(op = "cat", name = "opbench", types = [f32])]
#[op_bench(configs = SHORT * CUDA, tags = ["short"])]
#[op_bench(configs = LONG * CUDA, tags = ["long"])]
#[op_bench(configs = MULTIDIM * CUDA, tags = ["multidim"])]
#[op_bench(configs = MANYINPUTS * CUDA, tags = ["manyinputs"])]
#[op_bench(configs = STATIC_RUNTIME * CUDA, tags = ["static_runtime"])]
#[op_bench(configs = TYPES * CUDA, tags = ["dtypes"], types = [u8, bf16, f64, Complex64])]
fn on_gpu<T: Element>(
    gpu: &Gpu,
    #[dense(shape, count = count)] inputs: &[CudaTensor<T>],
    dim: isize,
    #[out(joined(inputs, dim))] out: &mut CudaTensor<T>,
) -> Result<()> {
    cat::cuda::cat(gpu, inputs, dim, out)
}

configs! {
    LIMIT = SHORT + LONG + MULTIDIM + MANYINPUTS + STATIC_RUNTIME;
}

/// What a join could cost at best on one thread: one copy of the finished answer.
#[op_bench(
    op = "cat_limit", baseline, configs = LIMIT, tags = ["limit"], types = [f32],
    check = expected::<T>,
)]
fn memcpy<T: Element>(
    #[dense(shape, count = count)] inputs: &[ArrayViewD<T>],
    dim: isize,
    #[out(joined(inputs, dim))] out: &mut [T],
) -> Result<impl FnMut()> {
    let answer = expected(inputs, dim)?.into_storage();
    Ok(move || out.copy_from_slice(&answer))
}

#[op_bench(
    op = "cat", name = "ndarray", baseline, configs = STRIDED, tags = ["strided"],
    check = expected::<f32>,
)]
fn ndarray_strided(
    #[dense(48, 96, 80, count = 3, steps = steps, order = order)] inputs: &[ArrayView3<f32>],
    dim: isize,
    #[out(joined(inputs, dim))] out: ArrayViewMut3<f32>,
) {
    assign_each(inputs, axis(dim, 3), out);
}

#[op_bench(op = "cat", name = "opbench", configs = STRIDED, tags = ["strided"])]
fn strided(
    #[dense(48, 96, 80, count = 3, steps = steps, order = order)] inputs: &[ArrayViewD<f32>],
    dim: isize,
    #[out(joined(inputs, dim))] out: ArrayViewMutD<f32>,
) -> Result<()> {
    cat::cat(inputs, dim, out)
}
