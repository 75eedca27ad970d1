//! A CSR matrix times a dense matrix of `n` columns. Dense matrices are row-major.
//!
//! The derivatives are with respect to the stored values and `b`. As in JAX, nothing is conjugated.

pub(crate) mod cpu;
pub mod cuda;
mod passes;
mod prepared;
#[cfg(test)]
mod tests;
mod tile;
mod transposed;

pub use self::prepared::Prepared;
pub(crate) use self::transposed::transposed;
use crate::allocation::zeros;
use crate::arithmetic::{add_to, cast_vec, multiply_add};
use crate::simd::Simd;
use crate::sparse::dots::sampled_dots;
use crate::sparse::{Csr, Entries, Index};
use crate::tensor::check_dense;
use crate::{Buffer, Element, Result};

/// Overwrites `c`, of shape `[rows, n]`, with `a · b`, where `b` has shape `[cols, n]`.
///
/// With `n = 1` this is [`spmv`](super::spmv::spmv). Up to 32 columns, the order in which a row is added up, and
/// so its rounding, depends on the machine and the number of threads.
pub fn spmm<T: Element, I: Index>(a: &Csr<T, I>, b: &[T], n: usize, c: &mut [T]) -> Result<()> {
    check_dense("b", b, &[a.cols(), n])?;
    check_dense("c", c, &[a.rows(), n])?;
    cpu::spmm(Simd::best(), a.view(), b, n, c);
    Ok(())
}

/// A plain [`spmm`] that adds in [`Element::Wide`].
pub fn reference<T: Element, I: Index>(a: &Csr<T, I>, b: &[T], n: usize) -> Result<Vec<T>> {
    check_dense("b", b, &[a.cols(), n])?;
    let mut c = zeros::<T::Wide>(&[&[a.rows(), n]])?;
    a.for_each_entry(|entry, at| {
        for (sum, &b) in c[at[0] * n..][..n].iter_mut().zip(&b[at[1] * n..]) {
            *sum = multiply_add(*sum, a.values[entry], b);
        }
    });
    Ok(cast_vec(&c))
}

/// Overwrites `d_c` with the output's tangent, given the tangents of the stored values and of `b`.
pub fn jvp<T: Element, I: Index>(
    a: &Csr<T, I>,
    b: &[T],
    n: usize,
    d_values: &[T],
    d_b: &[T],
    d_c: &mut [T],
) -> Result<()> {
    let d_a = a.view_with("d_values", d_values)?;
    check_dense("b", b, &[a.cols(), n])?;
    check_dense("d_b", d_b, &[a.cols(), n])?;
    check_dense("d_c", d_c, &[a.rows(), n])?;
    let mut term = Buffer::zeros(d_c.len());
    cpu::spmm(Simd::best(), d_a, b, n, d_c);
    cpu::spmm(Simd::best(), a.view(), d_b, n, &mut term);
    add_to(d_c, &term);
    Ok(())
}

/// Overwrites `grad_values` and `grad_b` with the gradients, given the output's cotangent.
pub fn vjp<T: Element, I: Index>(
    a: &Csr<T, I>,
    b: &[T],
    n: usize,
    cotangent: &[T],
    grad_values: &mut [T],
    grad_b: &mut [T],
) -> Result<()> {
    check_dense("b", b, &[a.cols(), n])?;
    check_dense("cotangent", cotangent, &[a.rows(), n])?;
    check_dense("grad_values", grad_values, &[a.nnz()])?;
    check_dense("grad_b", grad_b, &[a.cols(), n])?;
    sampled_dots(Simd::best(), a.view(), None, cotangent, b, n, grad_values);
    transposed(Simd::best(), a.view(), cotangent, n, grad_b)
}

/// A plain [`vjp`] that adds in [`Element::Wide`] and returns `(grad_values, grad_b)`.
pub fn vjp_reference<T: Element, I: Index>(
    a: &Csr<T, I>,
    b: &[T],
    n: usize,
    cotangent: &[T],
) -> Result<(Vec<T>, Vec<T>)> {
    check_dense("b", b, &[a.cols(), n])?;
    check_dense("cotangent", cotangent, &[a.rows(), n])?;
    let mut grad_values = vec![T::Wide::ZERO; a.nnz()];
    let mut grad_b = vec![T::Wide::ZERO; b.len()];
    a.for_each_entry(|entry, at| {
        for (position, &weight) in (at[1] * n..).zip(&cotangent[at[0] * n..][..n]) {
            grad_values[entry] = multiply_add(grad_values[entry], weight, b[position]);
            grad_b[position] = multiply_add(grad_b[position], weight, a.values[entry]);
        }
    });
    Ok((cast_vec(&grad_values), cast_vec(&grad_b)))
}
