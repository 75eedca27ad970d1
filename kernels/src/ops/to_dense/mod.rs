//! Writing a sparse tensor into a dense, row-major array.

mod cpu;
pub mod cuda;
mod dealt;
mod gather;
#[cfg(test)]
mod tests;
mod writers;

use crate::arithmetic::cast_vec;
use crate::simd::Simd;
use crate::sparse::entries::ravel;
use crate::sparse::{SparseTensor, densify};
use crate::tensor::check_dense;
use crate::{Element, Result};

/// Overwrites `out` with the dense form of `x`. Duplicates add up, and padding is skipped.
pub fn to_dense<T: Element>(x: &impl SparseTensor<T>, out: &mut [T]) -> Result<()> {
    check_dense("out", out, x.shape())?;
    cpu::scatter(Simd::best(), x, x.values(), out)
}

/// A plain [`to_dense`] that adds in [`Element::Wide`].
pub fn reference<T: Element>(x: &impl SparseTensor<T>) -> Result<Vec<T>> {
    Ok(cast_vec(&densify::<T::Wide, T>(x)?))
}

/// Overwrites `d_out` with the output's tangent, given the tangent of the stored values.
pub fn jvp<T: Element>(x: &impl SparseTensor<T>, d_values: &[T], d_out: &mut [T]) -> Result<()> {
    check_dense("d_values", d_values, &[x.values().len()])?;
    check_dense("d_out", d_out, x.shape())?;
    cpu::scatter(Simd::best(), x, d_values, d_out)
}

/// Overwrites `grad_values` with the gradient of the stored values, which is zero for padding.
pub fn vjp<T: Element>(
    x: &impl SparseTensor<T>,
    cotangent: &[T],
    grad_values: &mut [T],
) -> Result<()> {
    check_dense("cotangent", cotangent, x.shape())?;
    check_dense("grad_values", grad_values, &[x.values().len()])?;
    gather::gather(Simd::best(), x, cotangent, grad_values);
    Ok(())
}

/// A plain [`vjp`].
pub fn vjp_reference<T: Element>(x: &impl SparseTensor<T>, cotangent: &[T]) -> Result<Vec<T>> {
    check_dense("cotangent", cotangent, x.shape())?;
    let block: usize = x.shape()[x.addressed_dims()..].iter().product();
    let mut grad_values = vec![T::ZERO; x.values().len()];
    x.for_each_entry(|entry, at| {
        let start = ravel(at.iter().copied(), x.shape()) * block;
        grad_values[entry * block..][..block].copy_from_slice(&cotangent[start..][..block]);
    });
    Ok(grad_values)
}
