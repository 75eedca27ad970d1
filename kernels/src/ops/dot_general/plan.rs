//! Any product as a product of two matrices.
//!
//! `b` becomes `[batch × contracting, free]` and the output `[batch × free of a, free of b]`. The
//! coordinates of an element of `a` then give its row and its column, both linearly.

use std::borrow::Cow;

use ndarray::ArrayViewD;

use super::Dims;
use crate::error::ensure;
use crate::tensor::row_major_strides;
use crate::{Buffer, Element, Result, Tensor, element_count};

pub(super) struct Plan {
    pub(super) out_shape: Vec<usize>,
    /// The dimensions of `a` and of `b` that are neither batch nor contracting ones.
    pub(super) free: [Vec<usize>; 2],
    /// The shape of `a` as a matrix.
    pub(super) shape: [usize; 2],
    /// What each dimension of `a` adds to the row, and to the column.
    pub(super) strides: [Vec<usize>; 2],
    /// The number of columns of `b` as a matrix.
    pub(super) n: usize,
    /// The dimensions of `b`, in the order of its matrix.
    pub(super) b_order: Vec<usize>,
}

impl Plan {
    pub(super) fn new(a: &[usize], b: &[usize], dims: &Dims) -> Result<Self> {
        let Dims { contracting, batch } = dims;
        let free = [
            free_dims("a", a, &batch[0], &contracting[0])?,
            free_dims("b", b, &batch[1], &contracting[1])?,
        ];
        for (kind, [of_a, of_b]) in [("contracting", contracting), ("batch", batch)] {
            let (a, b) = (sizes(a, of_a), sizes(b, of_b));
            ensure!(a == b, "the {kind} dimensions have sizes {a:?} in a, but {b:?} in b");
        }
        let out_shape = [sizes(a, &batch[0]), sizes(a, &free[0]), sizes(b, &free[1])].concat();
        element_count(&out_shape)?;
        let (mut shape, mut strides) = ([0; 2], [vec![0; a.len()], vec![0; a.len()]]);
        for (axis, inner) in [&free[0], &contracting[0]].into_iter().enumerate() {
            let dims = [&batch[0][..], inner].concat();
            let sizes = sizes(a, &dims);
            shape[axis] = element_count(&sizes)?;
            for (dim, stride) in dims.into_iter().zip(row_major_strides(&sizes)) {
                strides[axis][dim] = stride;
            }
        }
        let n = element_count(&sizes(b, &free[1]))?;
        let b_order = [&batch[1][..], &contracting[1], &free[1]].concat();
        Ok(Self { out_shape, free, shape, strides, n, b_order })
    }

    /// `b` as a row-major matrix.
    pub(super) fn b_matrix<'a, T: Element>(&self, b: ArrayViewD<'a, T>) -> Cow<'a, [T]> {
        row_major(b.permuted_axes(&self.b_order[..]))
    }

    /// The inverse of [`b_matrix`](Self::b_matrix), as a row-major tensor.
    pub(super) fn b_tensor<T: Element>(
        &self,
        shape: &[usize],
        matrix: Buffer<T>,
    ) -> Result<Tensor<T>> {
        let permuted = Tensor::new(&sizes(shape, &self.b_order), matrix)?;
        if self.b_order.is_sorted() {
            return Ok(permuted);
        }
        let mut tensor = Tensor::zeros(shape)?;
        tensor.view_mut().permuted_axes(&self.b_order[..]).assign(&permuted.view());
        Ok(tensor)
    }
}

pub(super) fn row_major<T: Element>(view: ArrayViewD<'_, T>) -> Cow<'_, [T]> {
    match view.to_slice() {
        Some(slice) => slice.into(),
        None => view.as_standard_layout().into_owned().into_raw_vec_and_offset().0.into(),
    }
}

pub(super) fn check_shape(name: &str, shape: &[usize], expected: &[usize]) -> Result<()> {
    ensure!(shape == expected, "{name} must have shape {expected:?}, not {shape:?}");
    Ok(())
}

/// The items at some positions.
pub(super) fn sizes(shape: &[usize], dims: &[usize]) -> Vec<usize> {
    dims.iter().map(|&dim| shape[dim]).collect()
}

fn free_dims(
    name: &str,
    shape: &[usize],
    batch: &[usize],
    contracting: &[usize],
) -> Result<Vec<usize>> {
    let paired = [batch, contracting].concat();
    for (position, dim) in paired.iter().enumerate() {
        ensure!(*dim < shape.len(), "{name} has shape {shape:?}, and so no dimension {dim}");
        ensure!(!paired[..position].contains(dim), "dimension {dim} of {name} is named twice");
    }
    Ok((0..shape.len()).filter(|dim| !paired.contains(dim)).collect())
}
