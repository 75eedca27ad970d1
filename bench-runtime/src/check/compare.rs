//! Deciding whether an answer is close enough to the expected one.

use opbench_kernels::{DType, Scalar};

use super::align::Positions;
use super::differences::{Differences, distance, magnitude};
use super::nudge::Nudge;
use super::tolerance::{Bounds, Extent, Tolerance, coarsest};
use crate::base::{Context, Result, bail, ensure};
use crate::tensor::{Array, Data, Format, Part};

/// The size of an element's terms is the root mean square of how far this many probes move it.
const PROBES: u64 = 8;

/// Computes the expected output again from nudged inputs. How far an element moves shows how large its
/// terms are, even if they cancel.
type Recompute<'a> = &'a mut dyn FnMut(&Nudge) -> Result<Data>;

#[derive(Default)]
pub(crate) struct Judge<'a> {
    pub(crate) tolerance: Tolerance,
    pub(crate) extent: Extent,
    /// The least precise type among the inputs.
    pub(crate) input_dtype: Option<DType>,
    /// Whether a sparse result must be sorted and distinct if the expected one is. Without that, the
    /// identity would pass for `coalesce`.
    pub(crate) minds_order: bool,
    /// With none, the median of the expected magnitudes stands in for the size of the terms.
    pub(crate) probe: Option<Recompute<'a>>,
    /// Set if an output is all zeros, or most of it passed only because its terms cancel. Either could hide
    /// a real error.
    pub(crate) is_in_doubt: bool,
}

impl Judge<'_> {
    pub(crate) fn plain(tolerance: Tolerance) -> Self {
        Self { tolerance, ..Self::default() }
    }

    /// `names` labels the parts of `actual` that are arguments.
    pub(crate) fn compare(&mut self, actual: &Data, expected: &Data, names: &[&str]) -> Result<()> {
        let (got, wanted) = (actual.0.len(), expected.0.len());
        ensure!(got == wanted, "it gives {got} outputs, expected {wanted}");
        for (index, (actual, expected)) in actual.0.iter().zip(&expected.0).enumerate() {
            let label = match names.get(index) {
                Some(name) if !name.is_empty() => format!("`{name}`"),
                _ if got == 1 => "the result".to_owned(),
                _ => format!("output {index}"),
            };
            self.compare_at(index, actual, expected).context(label)?;
        }
        Ok(())
    }

    pub(super) fn compare_at(
        &mut self,
        index: usize,
        actual: &Part,
        expected: &Part,
    ) -> Result<()> {
        let positions = Positions::new(actual, expected)?;
        if let (Positions::Union { .. }, Part::Sparse(actual), Part::Sparse(expected)) =
            (&positions, actual, expected)
            && self.minds_order
            && matches!(expected.format, Format::Coo | Format::Csr)
        {
            let is_ordered = actual.is_coalesced()? || !expected.is_coalesced()?;
            ensure!(
                is_ordered,
                "its entries are not sorted and distinct, as the expected ones are"
            );
        }
        let (actual, expected) = (positions.project(actual)?, positions.project(expected)?);
        let precision = self.precision(actual.dtype, expected.dtype);
        let bounds = self.tolerance.bounds(precision, self.extent.terms(expected.len()))?;
        self.is_in_doubt |=
            bounds.allows_cancellation && expected.bytes.iter().all(|&byte| byte == 0);
        if (actual.dtype, &actual.bytes) == (expected.dtype, &expected.bytes) {
            return Ok(());
        }
        let mut differences = Differences::new(&actual, &expected, bounds);
        let at_first = differences.out().count();
        if bounds.allows_cancellation {
            self.allow_for_cancellation(&mut differences, index, &positions);
        }
        let Some((worst, allowed)) = differences.worst() else {
            let nonzeros = || (0..expected.len()).filter(|&at| magnitude(expected.get(at)) > 0.0);
            self.is_in_doubt |= at_first > 0 && 2 * at_first > nonzeros().count();
            return Ok(());
        };
        let [got, wanted] = [&actual, &expected].map(|array| show(array, worst));
        let [count, len] = [differences.out().count(), expected.len()];
        let place = positions.locate(worst)?;
        let tolerance = describe(bounds, allowed);
        bail!(
            "{count} of {len} elements differ; the worst is at {place:?}: got {got}, expected {wanted} ({tolerance})"
        )
    }

    /// The type whose rounding the comparison allows for.
    fn precision(&self, actual: DType, expected: DType) -> DType {
        // A double result of single inputs may well have been computed in single precision.
        let is_single = self.input_dtype.is_some_and(|it| it.epsilon() > DType::F64.epsilon());
        let all = [actual, expected].into_iter().chain(is_single.then_some(DType::F32));
        actual.epsilon().and(coarsest(all)).unwrap_or(actual)
    }

    /// Widens each element's tolerance in proportion to its terms, if they are larger than it is.
    fn allow_for_cancellation(
        &mut self,
        differences: &mut Differences,
        index: usize,
        positions: &Positions,
    ) {
        let (actual, expected) = (differences.actual, differences.expected);
        let dtype = coarsest([actual.dtype, expected.dtype].into_iter().chain(self.input_dtype));
        for nudge in (0..PROBES).map(|round| Nudge::new(dtype, round)) {
            if differences.out().all(|at| differences.error(at).is_infinite()) {
                return;
            }
            let Some(probe) = &mut self.probe else {
                let typical = median_magnitude(expected);
                return differences.widen(|_| typical, 1.0);
            };
            // A nudge may take the inputs out of the function's domain. Then this probe tells nothing.
            let Ok(nudged) = probe(&nudge) else { continue };
            let moved = nudged.0.get(index).and_then(|part| positions.project(part).ok());
            if let Some(moved) = moved.filter(|moved| moved.len() == expected.len()) {
                let size = |at| distance(moved.get(at), expected.get(at)) / nudge.size;
                differences.widen(size, 1.0 / PROBES as f64);
            }
        }
    }
}

/// Zeros are left out. With a mean, one huge element would hide the errors of all others.
fn median_magnitude(array: &Array) -> f64 {
    let magnitudes = (0..array.len()).map(|at| magnitude(array.get(at)));
    let mut magnitudes: Vec<_> = magnitudes.filter(|size| size.is_normal()).collect();
    match magnitudes.len() {
        0 => 0.0,
        len => *magnitudes.select_nth_unstable_by((len - 1) / 2, f64::total_cmp).1,
    }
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
