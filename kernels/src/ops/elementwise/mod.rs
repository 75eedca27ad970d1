//! Ops that compute each element of the output from the inputs' elements at the same index.
//!
//! Inputs and outputs may have any strides, and need not share a memory order.

mod cpu;
pub mod cuda;
mod reference;
#[cfg(test)]
mod tests;

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use crate::error::ensure;
use crate::simd::Simd;
use crate::{Element, Result};

pub use reference::{add_reference, relu_reference};

/// Sets `out` to `a + b`, with NumPy's broadcasting. Integers wrap.
///
/// ```
/// use opbench_kernels::ndarray::{Array2, array};
/// use opbench_kernels::ops::elementwise::add;
///
/// let mut out = Array2::zeros((2, 3));
/// add(array![[10], [20]].view(), array![1, 2, 3].view(), out.view_mut())?;
/// assert_eq!(out, array![[11, 12, 13], [21, 22, 23]]);
/// # Ok::<(), opbench_kernels::Error>(())
/// ```
///
/// # Errors
/// If `out` does not have the [`broadcast_shape`] of the inputs.
pub fn add<T: Element, A: Dimension, B: Dimension, D: Dimension>(
    a: ArrayView<'_, T, A>,
    b: ArrayView<'_, T, B>,
    mut out: ArrayViewMut<'_, T, D>,
) -> Result<()> {
    cpu::add(Simd::best(), &a, &b, &mut out)
}

/// Sets `out` to `x`, with 0 in place of each value below 0. NaN stays NaN.
///
/// # Errors
/// If the shapes differ.
pub fn relu<T: Element + PartialOrd, D: Dimension>(
    x: ArrayView<'_, T, D>,
    mut out: ArrayViewMut<'_, T, D>,
) -> Result<()> {
    cpu::relu(Simd::best(), &x, &mut out)
}

/// The shape of a binary op's result. Shapes line up at their ends, and a size of 1 stretches.
///
/// # Errors
/// If two sizes that line up differ, and neither is 1.
pub fn broadcast_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(
            *size == other || *size == 1 || other == 1,
            "shapes {a:?} and {b:?} do not broadcast: {size} meets {other}"
        );
        if *size == 1 {
            *size = other;
        }
    }
    Ok(shape)
}

pub(crate) fn check_output(out: &[usize], result: &[usize]) -> Result<()> {
    ensure!(out == result, "the output has shape {out:?}, but the result has {result:?}");
    Ok(())
}
