//! A dense product `x · yᵀ`, sampled at the entries of a CSR matrix and scaled by their values.
//!
//! `x` has shape `[rows, k]` and `y` has shape `[cols, k]`, both row-major. The derivatives are with
//! respect to the stored values, `x` and `y`. As in JAX, nothing is conjugated.

pub mod cuda;
#[cfg(test)]
mod tests;

use super::spmm;
use crate::arithmetic::{add_to, cast_vec, multiply_add};
use crate::simd::Simd;
use crate::sparse::dots::sampled_dots;
use crate::sparse::{Csr, Entries, Index};
use crate::tensor::check_dense;
use crate::{Buffer, Element, Result};

/// Overwrites `out` with a value for each entry: `out[e] = a.values[e] * dot(x[row], y[col])`.
pub fn sddmm<T: Element, I: Index>(
    a: &Csr<T, I>,
    x: &[T],
    y: &[T],
    k: usize,
    out: &mut [T],
) -> Result<()> {
    check_factors(a, [("x", x), ("y", y)], k)?;
    check_dense("out", out, &[a.nnz()])?;
    sampled_dots(Simd::best(), a.view(), Some(&a.values), x, y, k, out);
    Ok(())
}

/// A plain [`sddmm`] that adds in [`Element::Wide`].
pub fn reference<T: Element, I: Index>(
    a: &Csr<T, I>,
    x: &[T],
    y: &[T],
    k: usize,
) -> Result<Vec<T>> {
    check_factors(a, [("x", x), ("y", y)], k)?;
    let mut out = Vec::with_capacity(a.nnz());
    a.for_each_entry(|entry, at| {
        let pairs = x[at[0] * k..][..k].iter().zip(&y[at[1] * k..]);
        let dot = pairs.fold(T::Wide::ZERO, |sum, (&x, &y)| multiply_add(sum, x, y));
        out.push(dot.times(a.values[entry].cast()).cast());
    });
    Ok(out)
}

/// Overwrites `d_out` with the output's tangent, given the tangents of the stored values, `x` and `y`.
#[expect(clippy::too_many_arguments, reason = "each argument has its tangent")]
pub fn jvp<T: Element, I: Index>(
    a: &Csr<T, I>,
    x: &[T],
    y: &[T],
    k: usize,
    d_values: &[T],
    d_x: &[T],
    d_y: &[T],
    d_out: &mut [T],
) -> Result<()> {
    check_factors(a, [("x", x), ("y", y)], k)?;
    check_factors(a, [("d_x", d_x), ("d_y", d_y)], k)?;
    check_dense("d_values", d_values, &[a.nnz()])?;
    check_dense("d_out", d_out, &[a.nnz()])?;
    sampled_dots(Simd::best(), a.view(), Some(d_values), x, y, k, d_out);
    let mut term = Buffer::zeros(a.nnz());
    for (x, y) in [(d_x, y), (x, d_y)] {
        sampled_dots(Simd::best(), a.view(), Some(&a.values), x, y, k, &mut term);
        add_to(d_out, &term);
    }
    Ok(())
}

/// Overwrites `grad_values`, `grad_x` and `grad_y` with the gradients, given the output's cotangent.
#[expect(clippy::too_many_arguments, reason = "each argument has its gradient")]
pub fn vjp<T: Element, I: Index>(
    a: &Csr<T, I>,
    x: &[T],
    y: &[T],
    k: usize,
    cotangent: &[T],
    grad_values: &mut [T],
    grad_x: &mut [T],
    grad_y: &mut [T],
) -> Result<()> {
    check_factors(a, [("x", x), ("y", y)], k)?;
    check_factors(a, [("grad_x", grad_x), ("grad_y", grad_y)], k)?;
    check_dense("cotangent", cotangent, &[a.nnz()])?;
    check_dense("grad_values", grad_values, &[a.nnz()])?;
    // Until its turn comes, `grad_values` holds the weight of each dot product.
    for ((weight, value), &cotangent) in grad_values.iter_mut().zip(a.values()).zip(cotangent) {
        *weight = value.times(cotangent);
    }
    let (simd, weights) = (Simd::best(), a.view_with("grad_values", grad_values)?);
    spmm::cpu::spmm(simd, weights, y, k, grad_x);
    spmm::transposed(simd, weights, x, k, grad_y)?;
    sampled_dots(simd, a.view(), Some(cotangent), x, y, k, grad_values);
    Ok(())
}

/// A plain [`vjp`] that adds in [`Element::Wide`] and returns `(grad_values, grad_x, grad_y)`.
pub fn vjp_reference<T: Element, I: Index>(
    a: &Csr<T, I>,
    x: &[T],
    y: &[T],
    k: usize,
    cotangent: &[T],
) -> Result<(Vec<T>, Vec<T>, Vec<T>)> {
    check_factors(a, [("x", x), ("y", y)], k)?;
    check_dense("cotangent", cotangent, &[a.nnz()])?;
    let [mut grad_x, mut grad_y] = [x, y].map(|factor| vec![T::Wide::ZERO; factor.len()]);
    a.for_each_entry(|entry, at| {
        let weight = multiply_add(T::Wide::ZERO, a.values[entry], cotangent[entry]);
        for (i, j) in (at[0] * k..).zip(at[1] * k..).take(k) {
            grad_x[i] = grad_x[i].plus(weight.times(y[j].cast()));
            grad_y[j] = grad_y[j].plus(weight.times(x[i].cast()));
        }
    });
    Ok((reference(&a.with_values(cotangent)?, x, y, k)?, cast_vec(&grad_x), cast_vec(&grad_y)))
}

fn check_factors<T: Element, I: Index>(
    a: &Csr<T, I>,
    [x, y]: [(&str, &[T]); 2],
    k: usize,
) -> Result<()> {
    check_dense(x.0, x.1, &[a.rows(), k])?;
    check_dense(y.0, y.1, &[a.cols(), k])
}
