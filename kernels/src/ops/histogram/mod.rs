//! Counting values into bins.
//!
//! The number of bins is the length of `counts`, which is overwritten. Values that fall in no bin are
//! left out.

mod cpu;
pub mod cuda;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod lanes;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod planes;
mod reference;
mod tables;
#[cfg(test)]
mod tests;

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use crate::error::ensure;
use crate::simd::Simd;
use crate::{Element, Result};

pub use reference::{histc_reference, reference};

/// An integer type whose values name bins: `u8`, `i16`, `i32` or `i64`.
pub trait Bin: Element + Into<i64> {
    /// How many bins the type can name.
    const BINS: usize;
}

impl Bin for u8 {
    const BINS: usize = 1 << 8;
}
impl Bin for i16 {
    const BINS: usize = 1 << 15;
}
impl Bin for i32 {
    const BINS: usize = 1 << 31;
}
impl Bin for i64 {
    const BINS: usize = usize::MAX;
}

/// A type that [`histc`] takes: `f32` or `f64`.
pub trait Float: Element + Into<f64> {}

impl Float for f32 {}
impl Float for f64 {}

/// Sets `counts[v]` to the number of times that `v` occurs in `x`.
///
/// ```
/// let mut counts = [0; 3];
/// opbench_kernels::ops::histogram::histogram(&[2, 0, 2, -1, 3], &mut counts)?;
/// assert_eq!(counts, [1, 0, 2]);
/// # Ok::<(), opbench_kernels::Error>(())
/// ```
///
/// # Errors
/// If `x` has more than `u32::MAX` values, so that a count could overflow.
pub fn histogram<T: Bin>(x: &[T], counts: &mut [u32]) -> Result<()> {
    check_len(x.len())?;
    cpu::histogram(Simd::best(), x, counts);
    Ok(())
}

/// One [`histogram`] for each row: `x` has shape `[batch.., n]` and `counts` has `[batch.., bins]`.
///
/// # Errors
/// If `x` has no dimensions, the batch shapes differ, or `n` is past `u32::MAX`.
pub fn batched<T: Bin, D: Dimension>(
    x: ArrayView<'_, T, D>,
    counts: ArrayViewMut<'_, u32, D>,
) -> Result<()> {
    check_batches(x.shape(), counts.shape())?;
    cpu::batched(Simd::best(), x.into_dyn(), counts.into_dyn());
    Ok(())
}

/// Counts floats into equal bins from `min` to `max`. NaN is left out.
///
/// A bin holds its lower edge, and the last also holds `max`. A value's bin is
/// `(value - min) * bins / (max - min)`, computed in `f64` and rounded down.
///
/// # Errors
/// Unless `min < max` and the range is finite; or if there are over `u32::MAX` values or `i32::MAX` bins.
pub fn histc<T: Float>(x: &[T], min: T, max: T, counts: &mut [u32]) -> Result<()> {
    check_len(x.len())?;
    check_range(min.into(), max.into(), counts.len())?;
    cpu::histc(Simd::best(), x, min.into(), max.into(), counts);
    Ok(())
}

pub(crate) fn check_len(len: usize) -> Result<()> {
    ensure!(u32::try_from(len).is_ok(), "a row of {len} values could overflow a u32 count");
    Ok(())
}

pub(crate) fn check_batches(x: &[usize], counts: &[usize]) -> Result<()> {
    ensure!(!x.is_empty(), "x has no dimension to count along");
    let last = x.len() - 1;
    ensure!(
        counts.len() == x.len() && counts[..last] == x[..last],
        "x has shape {x:?} and counts has {counts:?}, but they may differ only in the last dimension"
    );
    check_len(x[last])
}

pub(crate) fn check_range(min: f64, max: f64, bins: usize) -> Result<()> {
    ensure!(min.lt(&max), "histc needs min < max, not {min:?} and {max:?}");
    ensure!(i32::try_from(bins).is_ok(), "histc takes at most {} bins, not {bins}", i32::MAX);
    ensure!(
        ((max - min) * bins as f64).is_finite(),
        "the range from {min:?} to {max:?} is too wide to cut into {bins} bins"
    );
    Ok(())
}
