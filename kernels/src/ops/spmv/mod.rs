//! A CSR matrix times a dense vector.
//!
//! The derivatives are with respect to the stored values and `x`. As in JAX, nothing is conjugated.

pub(crate) mod cpu;
pub mod cuda;
mod prepared;
mod terms;
#[cfg(test)]
mod tests;

pub use self::prepared::Prepared;
use crate::arithmetic::{add_to, cast_vec, multiply_add};
use crate::simd::Simd;
use crate::sparse::{Csr, Entries, Index};
use crate::tensor::check_dense;
use crate::{Buffer, Element, Result};

/// Overwrites `y` with `a · x`.
///
/// The order in which a row is added up, and so its rounding, depends on the number of threads.
pub fn spmv<T: Element, I: Index>(a: &Csr<T, I>, x: &[T], y: &mut [T]) -> Result<()> {
    check_dense("x", x, &[a.cols()])?;
    check_dense("y", y, &[a.rows()])?;
    cpu::spmv(Simd::best(), a.view(), x, y);
    Ok(())
}

/// A plain [`spmv`] that adds in [`Element::Wide`].
pub fn reference<T: Element, I: Index>(a: &Csr<T, I>, x: &[T]) -> Result<Vec<T>> {
    check_dense("x", x, &[a.cols()])?;
    let mut y = vec![T::Wide::ZERO; a.rows()];
    a.for_each_entry(|entry, at| y[at[0]] = multiply_add(y[at[0]], a.values[entry], x[at[1]]));
    Ok(cast_vec(&y))
}

/// Overwrites `d_y` with the output's tangent, given the tangents of the stored values and of `x`.
pub fn jvp<T: Element, I: Index>(
    a: &Csr<T, I>,
    x: &[T],
    d_values: &[T],
    d_x: &[T],
    d_y: &mut [T],
) -> Result<()> {
    let d_a = a.view_with("d_values", d_values)?;
    check_dense("x", x, &[a.cols()])?;
    check_dense("d_x", d_x, &[a.cols()])?;
    check_dense("d_y", d_y, &[a.rows()])?;
    let mut term = Buffer::zeros(d_y.len());
    cpu::spmv(Simd::best(), d_a, x, d_y);
    cpu::spmv(Simd::best(), a.view(), d_x, &mut term);
    add_to(d_y, &term);
    Ok(())
}

/// Overwrites `grad_values` and `grad_x` with the gradients, given the output's cotangent.
///
/// The rounding of `grad_x` depends on the number of threads.
pub fn vjp<T: Element, I: Index>(
    a: &Csr<T, I>,
    x: &[T],
    cotangent: &[T],
    grad_values: &mut [T],
    grad_x: &mut [T],
) -> Result<()> {
    check_dense("x", x, &[a.cols()])?;
    check_dense("cotangent", cotangent, &[a.rows()])?;
    check_dense("grad_values", grad_values, &[a.nnz()])?;
    check_dense("grad_x", grad_x, &[a.cols()])?;
    cpu::vjp(a.view(), x, cotangent, grad_values, grad_x);
    Ok(())
}

/// A plain [`vjp`] that adds in [`Element::Wide`] and returns `(grad_values, grad_x)`.
pub fn vjp_reference<T: Element, I: Index>(
    a: &Csr<T, I>,
    x: &[T],
    cotangent: &[T],
) -> Result<(Vec<T>, Vec<T>)> {
    check_dense("x", x, &[a.cols()])?;
    check_dense("cotangent", cotangent, &[a.rows()])?;
    let mut grad_values = vec![T::Wide::ZERO; a.nnz()];
    let mut grad_x = vec![T::Wide::ZERO; x.len()];
    a.for_each_entry(|entry, at| {
        grad_values[entry] = multiply_add(T::Wide::ZERO, cotangent[at[0]], x[at[1]]);
        grad_x[at[1]] = multiply_add(grad_x[at[1]], cotangent[at[0]], a.values[entry]);
    });
    Ok((cast_vec(&grad_values), cast_vec(&grad_x)))
}
