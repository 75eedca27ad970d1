//! Dense forms of the ops. They share no code with the kernels, and work in `Complex64` to serve every type.

use opbench_kernels::Complex64;
use opbench_kernels::ndarray::{self, Axis, Dimension, indices};
use opbench_kernels::ops::dot_general::Dims;
use opbench_runtime::check::DenseOp;

pub(crate) type Array = ndarray::ArrayD<Complex64>;
type Matrix = ndarray::Array2<Complex64>;

pub(crate) fn identity() -> DenseOp<'static> {
    DenseOp::new(|x: Array| x)
}

pub(crate) fn add() -> DenseOp<'static> {
    DenseOp::new(|(a, b): (Array, Array)| a + b)
}

pub(crate) fn cat(dim: usize) -> DenseOp<'static> {
    DenseOp::new(move |(a, b): (Array, Array)| {
        ndarray::concatenate(Axis(dim), &[a.view(), b.view()])
    })
}

/// A matrix times a vector or a matrix.
pub(crate) fn matmul() -> DenseOp<'static> {
    dot_general(Dims { contracting: [vec![1], vec![0]], ..Dims::default() })
}

pub(crate) fn sddmm() -> DenseOp<'static> {
    DenseOp::new(|(a, x, y): (Matrix, Matrix, Matrix)| {
        Matrix::from_shape_fn(a.dim(), |(i, j)| a[[i, j]] * (&x.row(i) * &y.row(j)).sum())
    })
}

pub(crate) fn dot_general(Dims { contracting, batch }: Dims) -> DenseOp<'static> {
    DenseOp::new(move |(a, b): (Array, Array)| {
        let paired = [0, 1].map(|side| [&batch[side][..], &contracting[side]].concat());
        let [free_a, free_b] = [(0, &a), (1, &b)].map(|(side, x)| {
            Vec::from_iter((0..x.ndim()).filter(|dim| !paired[side].contains(dim)))
        });
        let outer = |of_a: &[usize], of_b: &[usize]| {
            let leading = batch[0].iter().chain(&free_a).map(|&dim| of_a[dim]);
            Vec::from_iter(leading.chain(free_b.iter().map(|&dim| of_b[dim])))
        };
        let mut out = Array::zeros(outer(a.shape(), b.shape()));
        for i in indices(a.shape()) {
            for j in indices(b.shape()) {
                if paired[0].iter().zip(&paired[1]).all(|(&of_a, &of_b)| i[of_a] == j[of_b]) {
                    out[&outer(i.slice(), j.slice())[..]] += a[&i] * b[&j];
                }
            }
        }
        out
    })
}

/// Pairs the given dimensions of `a` with those of a `b` that has them reversed, and then one free dimension.
pub(crate) fn pairing(a: &[usize], batch: &[usize], contracting: &[usize]) -> (Vec<usize>, Dims) {
    let paired = [batch, contracting].concat();
    let b = paired.iter().rev().map(|&dim| a[dim]).chain([2]).collect();
    let in_b = Vec::from_iter((0..paired.len()).rev());
    let dims = Dims {
        batch: [batch.to_vec(), in_b[..batch.len()].to_vec()],
        contracting: [contracting.to_vec(), in_b[batch.len()..].to_vec()],
    };
    (b, dims)
}
