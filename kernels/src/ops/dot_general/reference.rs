//! The product term by term, from coordinates. It shares only the validation with the tuned code.

use ndarray::ArrayViewD;

use super::Dims;
use super::plan::{Plan, check_shape, row_major, sizes};
use crate::allocation::zeros;
use crate::arithmetic::{cast_buffer, cast_vec, multiply_add};
use crate::sparse::SparseTensor;
use crate::sparse::entries::{ravel, unravel};
use crate::{Element, Result, Tensor};

/// A plain [`dot_general`](super::dot_general) that adds in [`Element::Wide`].
pub fn reference<T: Element>(
    a: &impl SparseTensor<T>,
    b: ArrayViewD<'_, T>,
    dims: &Dims,
) -> Result<Tensor<T>> {
    let plan = Plan::new(a.shape(), b.shape(), dims)?;
    let mut out = zeros::<T::Wide>(&[&plan.out_shape])?;
    let b_values = row_major(b.view());
    for_each_term(a, b.shape(), dims, &plan, |in_a, in_b, in_out| {
        out[in_out] = multiply_add(out[in_out], a.values()[in_a], b_values[in_b]);
    });
    Tensor::new(&plan.out_shape, cast_buffer(out))
}

/// A plain [`vjp`](super::vjp) that adds in [`Element::Wide`].
pub fn vjp_reference<T: Element>(
    a: &impl SparseTensor<T>,
    b: ArrayViewD<'_, T>,
    dims: &Dims,
    cotangent: ArrayViewD<'_, T>,
) -> Result<(Vec<T>, Tensor<T>)> {
    let plan = Plan::new(a.shape(), b.shape(), dims)?;
    check_shape("cotangent", cotangent.shape(), &plan.out_shape)?;
    let (b_values, cotangent) = (row_major(b.view()), row_major(cotangent));
    let mut grad_values = vec![T::Wide::ZERO; a.values().len()];
    let mut grad_b = zeros::<T::Wide>(&[b.shape()])?;
    for_each_term(a, b.shape(), dims, &plan, |in_a, in_b, in_out| {
        grad_values[in_a] = multiply_add(grad_values[in_a], cotangent[in_out], b_values[in_b]);
        grad_b[in_b] = multiply_add(grad_b[in_b], cotangent[in_out], a.values()[in_a]);
    });
    Ok((cast_vec(&grad_values), Tensor::new(b.shape(), cast_buffer(grad_b))?))
}

/// Calls `visit` with each term's positions in the stored values, in `b` and in the output.
fn for_each_term<T: Element>(
    a: &impl SparseTensor<T>,
    b_shape: &[usize],
    Dims { contracting, batch }: &Dims,
    Plan { free, out_shape, n, .. }: &Plan,
    mut visit: impl FnMut(usize, usize, usize),
) {
    let (dense, free_shape) = (&a.shape()[a.addressed_dims()..], sizes(b_shape, &free[1]));
    let block: usize = dense.iter().product();
    let (mut at_a, mut at_b) = (vec![0; a.shape().len()], vec![0; b_shape.len()]);
    let mut at_free = vec![0; free_shape.len()];
    a.for_each_entry(|entry, at| {
        at_a[..at.len()].copy_from_slice(at);
        for inner in 0..block {
            unravel(inner, dense, &mut at_a[at.len()..]);
            for [of_a, of_b] in [batch, contracting] {
                of_a.iter().zip(of_b).for_each(|(&of_a, &of_b)| at_b[of_b] = at_a[of_a]);
            }
            let out_row = ravel(batch[0].iter().chain(&free[0]).map(|&dim| at_a[dim]), out_shape);
            for column in 0..*n {
                unravel(column, &free_shape, &mut at_free);
                free[1].iter().zip(&at_free).for_each(|(&dim, &at)| at_b[dim] = at);
                visit(
                    entry * block + inner,
                    ravel(at_b.iter().copied(), b_shape),
                    out_row * n + column,
                );
            }
        }
    });
}
