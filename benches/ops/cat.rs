//! Concatenation into an existing output. The rows are those of PyTorch's operator benchmark.

use opbench::kernels::ndarray::{ArrayView, ArrayViewMut, Axis, Dimension};
use opbench::kernels::ops::cat;

use crate::common::*;

configs! {
    SHORT { (shape, count, dim) in [
        ((1, 1, 1), 2, 0), ((512, 512, 2), 2, 1), ((128, 1024, 2), 2, 1),
    ] }
    LONG { (shape, count, dim) in [
        ((1024, 1024, 2), 2, 0), ((1025, 1023, 2), 2, 1), ((1024, 1024, 2), 2, 2),
        ((64..=128, 111, 65), 5, 0), ((96, 64..=128, 64), 5, 1), ((128, 64, 64..=128), 5, 2),
        ((32..=64, 32, 64), 50, 0), ((32, 32..=64, 64), 50, 1), ((33, 65, 32..=64), 50, 2),
    ] }
    MULTIDIM { (shape, count, dim) in [
        ((64, 32, 4, 16, 32), 2, 2), ((16, 32, 4, 16, 32), 8, 2), ((9, 31, 5, 15, 33), 17, 4),
    ] }
    MANYINPUTS { (shape, count, dim) in [
        ([1..=10000], 100, 0), ([1..=1000], 1000, 0), ([1..=500], 2000, 0), ([1..=300], 3000, 0),
    ] }
    STATIC_RUNTIME { (shape, count, dim) in [
        ([(1, 160), (1, 14)], 2, 1), ([(1, 20, 40), (1, 4, 40), (1, 5, 40)], 3, 1),
        ([(1, 580), (1, 174)], 2, 1), ([(20, 160), (20, 14)], 2, 1),
        ([(20, 20, 40), (20, 4, 40), (20, 5, 40)], 3, 1), ([(20, 580), (20, 174)], 2, 1),
    ] }
    ROWS = SHORT * { tags = ["short"] } + LONG * { tags = ["long"] }
        + MULTIDIM * { tags = ["multidim"] } + MANYINPUTS * { tags = ["manyinputs"] }
        + STATIC_RUNTIME * { tags = ["static_runtime"] };
    TYPES { (shape, count, dim) in [((100..=300, 256), 4, 0), ((256, 256, 1..=5), 4, -1)] }
    STRIDED {
        (steps, order) in [((1, 1, 2), (0, 1, 2)), ((2, 1, 1), (0, 1, 2)), ((1, 1, 1), (2, 1, 0))],
        dim in [0, 2],
    }
}

fuzzed_params! {
    /// Any proportions, from a few elements to 32 MB.
    RAGGED {
        k[3] in loguniform(1..=512),
        count in loguniform(2..=64),
        strict dim in [0, 1, 2],
        where k0 * k1 * k2 * count <= 1 << 23,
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

#[op_bench(op = "cat", types = [f32], check = expected::<T>)]
#[op_bench(configs = ROWS * BOTH)]
#[op_bench(configs = TYPES * BOTH, tags = ["dtypes"], types = [u8, bf16, f64, Complex64])]
#[op_bench(configs = RAGGED * CPU, tags = ["irregular"], #[dense(k, count = count)] inputs)]
#[op_bench(#[dense(shape, count = count)] inputs, #[out(joined(inputs, dim))] out)]
mod contiguous {
    /// Set-up views each array as a matrix, since `ndarray` is slow on short last dimensions and dynamic ranks.
    /// That takes contiguous arrays; the module `strided` is for the others.
    #[op_bench(baseline, exempt = [strides])]
    fn ndarray<T: Element>(
        inputs: &[ArrayViewD<T>],
        dim: isize,
        out: ArrayViewMutD<T>,
    ) -> Result<impl FnMut(), Box<dyn std::error::Error>> {
        cat::output_shape(&Vec::from_iter(inputs.iter().map(|input| input.shape())), dim)?;
        let rows = out.shape()[..axis(dim, out.ndim()).index()].iter().product();
        let as_matrix = |len: usize| (rows, len.checked_div(rows).unwrap_or(0));
        let inputs = inputs.iter().map(|x| x.view().into_shape_with_order(as_matrix(x.len())));
        let (inputs, shape) = (inputs.collect::<Result<Vec<_>, _>>()?, as_matrix(out.len()));
        let mut out = out.into_shape_with_order(shape)?;
        Ok(move || assign_each(&inputs, Axis(1), out.view_mut()))
    }

    #[op_bench(name = "opbench")]
    fn on_host<T: Element>(inputs: &[ArrayViewD<T>], dim: isize, out: ArrayViewMutD<T>) -> Done {
        cat::cat(inputs, dim, out)
    }

    #[op_bench(baseline)]
    fn copies<T: Element>(gpu: &Gpu, inputs: &[OnGpu<T>], dim: isize, out: &mut OnGpu<T>) -> Done {
        cat::cuda::by_copies(gpu, inputs, dim, out)
    }

    #[op_bench]
    fn opbench<T: Element>(gpu: &Gpu, inputs: &[OnGpu<T>], dim: isize, out: &mut OnGpu<T>) -> Done {
        cat::cuda::cat(gpu, inputs, dim, out)
    }
}

#[op_bench(configs = SHORT + LONG + MULTIDIM + MANYINPUTS + STATIC_RUNTIME, tags = ["limit"])]
#[op_bench(types = [f32], check = expected::<T>)]
#[op_bench(#[dense(shape, count = count)] inputs, #[out(joined(inputs, dim))] out)]
mod cat_limit {
    /// What a join could cost at best on one thread: one copy of the finished answer.
    #[op_bench(baseline)]
    fn memcpy(inputs: &[ArrayViewD<f32>], dim: isize, out: &mut [f32]) -> Result<impl FnMut()> {
        let answer = expected(inputs, dim)?.into_storage();
        Ok(move || out.copy_from_slice(&answer))
    }

    #[op_bench]
    fn opbench(inputs: &[ArrayViewD<f32>], dim: isize, out: ArrayViewMutD<f32>) -> Done {
        cat::cat(inputs, dim, out)
    }
}

#[op_bench(op = "cat", configs = STRIDED, tags = ["strided"], check = expected::<f32>)]
#[op_bench(#[dense(48, 96, 80, count = 3, steps = steps, order = order)] inputs)]
#[op_bench(#[out(joined(inputs, dim))] out)]
mod strided {
    #[op_bench(baseline)]
    fn ndarray(inputs: &[ArrayView3<f32>], dim: isize, out: ArrayViewMut3<f32>) {
        assign_each(inputs, axis(dim, 3), out);
    }

    #[op_bench]
    fn opbench(inputs: &[ArrayViewD<f32>], dim: isize, out: ArrayViewMutD<f32>) -> Done {
        cat::cat(inputs, dim, out)
    }
}
