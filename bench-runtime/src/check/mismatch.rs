//! Saying how an answer differs from the expected one.
//!
//! No message suggests a tolerance: one that is fitted to an error passes the fault that made it.

use opbench_kernels::{DType, Scalar};

use super::align::Positions;
use super::differences::{Deviation, Differences};
use super::tolerance::Bounds;
use crate::base::Result;
use crate::tensor::Array;

/// `None` if no element is out of tolerance.
pub(super) fn of_elements(
    differences: &Differences,
    positions: &Positions,
) -> Result<Option<String>> {
    let Some((worst, allowed)) = differences.worst() else { return Ok(None) };
    let Differences { actual, expected, bounds, .. } = *differences;
    let [got, wanted] = [actual, expected].map(|array| show(array, worst));
    let [count, len] = [differences.out().count(), expected.len()];
    let place = positions.locate(worst)?;
    let tolerance = describe(bounds, allowed);
    let which = match len {
        1 => String::new(),
        _ => format!("{count} of {len} elements differ; the worst is at {place:?}: "),
    };
    Ok(Some(format!("{which}got {got}, expected {wanted} ({tolerance})")))
}

pub(super) fn of_norm(differences: &Differences, bound: f64) -> String {
    match differences.deviation().norm {
        norm if norm.is_finite() => {
            format!(
                "the error's norm is {norm:.2e} of the expected norm, and `norm_rtol` allows {bound:.2e}"
            )
        }
        _ => "it is not finite, or not zero, where the expected output is".to_owned(),
    }
}

/// A further line, on the error of all the floats together.
pub(super) fn overall(differences: &Differences) -> String {
    let Deviation { norm, ulps, .. } = differences.deviation();
    if ulps == 0.0 || !norm.is_finite() {
        return String::new();
    }
    if differences.expected.len() == 1 {
        return format!("\nIt is off by {ulps:.1e} units in the last place.");
    }
    format!(
        "\nThe error's norm is {norm:.1e} of the expected norm, and the worst element is off by {ulps:.1e} units in the last place."
    )
}

/// A value with no more digits than its type has.
fn show(array: &Array, at: usize) -> String {
    match array.get(at) {
        Scalar::Real(value) if array.dtype != DType::F64 => format!("{:?}", value as f32),
        Scalar::Complex(value) if array.dtype == DType::C64 => {
            format!("{:?}{:+?}i", value.re as f32, value.im as f32)
        }
        value => value.to_string(),
    }
}

fn describe(Bounds { rtol, atol, allows_cancellation, .. }: Bounds, allowed: f64) -> String {
    match () {
        _ if rtol == 0.0 && atol == 0.0 => "tolerance 0: they must be equal".to_owned(),
        _ if allows_cancellation => format!("tolerance {allowed:.1e}, from rtol {rtol:.1e}"),
        _ => format!("tolerance {allowed:.1e}, from rtol {rtol:.1e} and atol {atol:.1e}"),
    }
}
