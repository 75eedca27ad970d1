//! A sparse tensor times a dense one, with any batch and contracting dimensions, as in JAX.
//!
//! The result's dimensions are the batch ones, then the other dimensions of `a`, then those of `b`.
//! Every format and layout is supported. The derivatives are with respect to the stored values and `b`;
//! nothing is conjugated, and padding gets a zero gradient.

mod cpu;
pub mod cuda;
mod plan;
mod reference;
#[cfg(test)]
mod tests;

use ndarray::ArrayViewD;
pub use reference::{reference, vjp_reference};

use self::plan::{Plan, check_shape};
use super::{spmm, spmv};
use crate::allocation::zeros;
use crate::sparse::SparseTensor;
use crate::tensor::check_dense;
use crate::{Buffer, Element, Result, Tensor};

/// The dimensions that a product pairs up. Each field is `[dimensions of a, dimensions of b]`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Dims {
    /// Dimensions that are summed over.
    pub contracting: [Vec<usize>; 2],
    /// Dimensions that the product is mapped over.
    pub batch: [Vec<usize>; 2],
}

/// The product of `a` and `b`.
///
/// ```
/// use opbench_kernels::ndarray::array;
/// use opbench_kernels::ops::dot_general::{Dims, dot_general};
/// use opbench_kernels::sparse::{Bcoo, Layout};
///
/// let a = Bcoo::<f32>::new(&[2, 3], Layout::new(0, 2, 0), 2, [0, 2, 1, 0], [2.0, 3.0])?;
/// let b = array![1.0, 10.0, 100.0].into_dyn();
/// let dims = Dims { contracting: [vec![1], vec![0]], ..Dims::default() };
/// assert_eq!(dot_general(&a, b.view(), &dims)?.storage(), [200.0, 3.0]);
/// # Ok::<(), opbench_kernels::Error>(())
/// ```
pub fn dot_general<T: Element>(
    a: &impl SparseTensor<T>,
    b: ArrayViewD<'_, T>,
    dims: &Dims,
) -> Result<Tensor<T>> {
    let plan = Plan::new(a.shape(), b.shape(), dims)?;
    let mut out = zeros(&[&plan.out_shape])?;
    contract(a, b, &plan, &mut out)?;
    Tensor::new(&plan.out_shape, out)
}

/// As [`dot_general`], into a tensor that is there.
pub(crate) fn dot_general_into<T: Element>(
    a: &impl SparseTensor<T>,
    b: ArrayViewD<'_, T>,
    dims: &Dims,
    mut out: ndarray::ArrayViewMutD<'_, T>,
) -> Result<()> {
    let plan = Plan::new(a.shape(), b.shape(), dims)?;
    check_shape("out", out.shape(), &plan.out_shape)?;
    match out.as_slice_mut() {
        Some(row_major) => contract(a, b, &plan, row_major),
        None => dot_general(a, b, dims).map(|result| out.assign(&result.view())),
    }
}

fn contract<T: Element>(
    a: &impl SparseTensor<T>,
    b: ArrayViewD<'_, T>,
    plan: &Plan,
    out: &mut [T],
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    spmm::spmm(&cpu::lower(a, plan, |_, _| {})?, &plan.b_matrix(b), plan.n, out)
}

/// The output's tangent, given the tangents of the stored values and of `b`.
pub fn jvp<T: Element>(
    a: &impl SparseTensor<T>,
    b: ArrayViewD<'_, T>,
    dims: &Dims,
    d_values: &[T],
    d_b: ArrayViewD<'_, T>,
) -> Result<Tensor<T>> {
    let plan = Plan::new(a.shape(), b.shape(), dims)?;
    check_dense("d_values", d_values, &[a.values().len()])?;
    check_shape("d_b", d_b.shape(), b.shape())?;
    let mut d_out = zeros(&[&plan.out_shape])?;
    if !d_out.is_empty() {
        let mut by_row = vec![T::ZERO; d_values.len()];
        let matrix = cpu::lower(a, &plan, |source, slot| by_row[slot] = d_values[source])?;
        let d_values = &by_row[..matrix.nnz()];
        spmm::jvp(&matrix, &plan.b_matrix(b), plan.n, d_values, &plan.b_matrix(d_b), &mut d_out)?;
    }
    Tensor::new(&plan.out_shape, d_out)
}

/// The gradients of the stored values and of `b`, given the output's cotangent.
pub fn vjp<T: Element>(
    a: &impl SparseTensor<T>,
    b: ArrayViewD<'_, T>,
    dims: &Dims,
    cotangent: ArrayViewD<'_, T>,
) -> Result<(Vec<T>, Tensor<T>)> {
    let plan = Plan::new(a.shape(), b.shape(), dims)?;
    check_shape("cotangent", cotangent.shape(), &plan.out_shape)?;
    let mut grad_values = vec![T::ZERO; a.values().len()];
    let mut grad_b = zeros(&[b.shape()])?;
    if !cotangent.is_empty() {
        let mut sources = vec![0; grad_values.len()];
        let matrix = cpu::lower(a, &plan, |source, slot| sources[slot] = source)?;
        let (b, cotangent) = (plan.b_matrix(b.view()), plan::row_major(cotangent));
        let mut grads = Buffer::zeros(matrix.nnz());
        match plan.n {
            1 => spmv::vjp(&matrix, &b, &cotangent, &mut grads, &mut grad_b)?,
            n => spmm::vjp(&matrix, &b, n, &cotangent, &mut grads, &mut grad_b)?,
        }
        sources.iter().zip(&*grads).for_each(|(&source, &grad)| grad_values[source] = grad);
    }
    Ok((grad_values, plan.b_tensor(b.shape(), grad_b)?))
}
