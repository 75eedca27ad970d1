//! Deciding whether an answer is close enough to the expected one.

use std::borrow::Cow;

use opbench_kernels::DType;

use super::align::Positions;
use super::differences::{Deviation, Differences, distance, for_each_error, magnitude};
use super::leniency::Leniency;
use super::mismatch;
use super::nudge::Nudge;
use super::tolerance::{Bounds, Extent, Tolerance, coarsest};
use crate::base::{Context, Result, bail, ensure, sort_by};
use crate::tensor::{Array, Data, Format, Part};

/// The size of an element's terms is the root mean square of how far this many nudges move it.
const NUDGES: u64 = 8;
/// How many roundings of a parameter's value an answer may be off by.
const PARAM_ROUNDINGS: f64 = 8.0;
/// Only so many elements, or one in so many, can lie at a threshold by chance.
const AT_THRESHOLDS: [usize; 2] = [8, 20];
const SAMPLED: usize = 4096;

/// Computes the expected output again from nudged inputs. How far an element moves shows how large its
/// terms are, even if they cancel.
type Recompute<'a> = &'a dyn Fn(&Nudge) -> Result<Data>;
/// Computes it again for each small change of a parameter, and passes it on with the change's relative size.
type MoveParams<'a> = &'a dyn Fn(&mut dyn FnMut(Data, f64));

#[derive(Default)]
pub(crate) struct Judge<'a> {
    pub(crate) tolerance: Tolerance,
    /// For each output, one that takes the place of that.
    pub(crate) own_tolerances: &'a [Option<Tolerance>],
    pub(crate) extent: Extent,
    /// The least precise type among the inputs.
    pub(crate) input_dtype: Option<DType>,
    /// Whether a sparse result must be sorted and distinct if the expected one is. Without that, the
    /// identity would pass for `coalesce`.
    pub(crate) minds_order: bool,
    /// With none, the median of the expected magnitudes stands in for the size of the terms.
    pub(crate) recompute: Option<Recompute<'a>>,
    pub(crate) move_params: Option<MoveParams<'a>>,
    pub(crate) leniency: Option<Leniency<'a>>,
    /// Whether each side may be off by the tolerance, so that they may differ by twice as much.
    pub(crate) are_both_inexact: bool,
    /// Whether `recompute` calls the very kernel that is judged, which could excuse an error by making it again.
    pub(crate) is_its_own_oracle: bool,
    /// Whether the tolerance may have been meant for another output.
    pub(crate) has_several_outputs: bool,
    /// Set if an output is all zeros, or most of it passed only because its terms cancel. Either could hide
    /// a real error.
    pub(crate) is_in_doubt: bool,
    /// Of the outputs that have been compared.
    pub(crate) deviation: Option<Deviation>,
}

/// One output, lined up with the expected one.
struct LinedUp<'a> {
    index: usize,
    positions: &'a Positions<'a>,
    differences: Differences<'a>,
}

impl LinedUp<'_> {
    /// This output's elements in a recomputed answer.
    fn moved<'d>(&self, recomputed: &'d Data) -> Option<Cow<'d, Array>> {
        let moved = self.positions.project(recomputed.0.get(self.index)?).ok()?;
        (moved.len() == self.differences.expected.len()).then_some(moved)
    }

    /// Counts in how far each element moved, times `factor`, as the size of its terms.
    fn widen_by(&mut self, recomputed: &Data, factor: f64, weight: f64) {
        let (Some(moved), expected) = (self.moved(recomputed), self.differences.expected) else {
            return;
        };
        self.differences.widen(|at| factor * distance(moved.get(at), expected.get(at)), weight);
    }

    /// Whether a wider tolerance could make more elements pass.
    fn may_be_excused(&self) -> bool {
        self.differences.out().any(|at| self.differences.error(at).is_finite())
    }
}

impl Judge<'_> {
    pub(crate) fn plain(tolerance: Tolerance) -> Self {
        Self { tolerance, ..Self::default() }
    }

    /// `names` labels the parts of `actual` that are arguments.
    pub(crate) fn compare(&mut self, actual: &Data, expected: &Data, names: &[&str]) -> Result<()> {
        let (got, wanted) = (actual.0.len(), expected.0.len());
        ensure!(got == wanted, "it gives {got} outputs, expected {wanted}");
        self.has_several_outputs = wanted > 1;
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
        let bounds = self.bounds(precision, index, &expected)?;
        self.is_in_doubt |= bounds.allows_cancellation && expected.bytes.iter().all(|&it| it == 0);
        let known = *self.deviation.get_or_insert_default();
        if (actual.dtype, &actual.bytes) == (expected.dtype, &expected.bytes) {
            return Ok(());
        }
        let differences = Differences::new(&actual, &expected, bounds);
        self.deviation = Some(differences.deviation().max(known));
        let mut output = LinedUp { index, positions: &positions, differences };
        if let Some(bound) = bounds.norm_rtol {
            ensure!(
                self.is_within(&output, bound),
                "{}",
                mismatch::of_norm(&output.differences, bound)
            );
        }
        if bounds.checks_elements { self.check_elements(&mut output, precision) } else { Ok(()) }
    }

    /// The type whose rounding the comparison allows for.
    fn precision(&self, actual: DType, expected: DType) -> DType {
        // A double result of single inputs may well have been computed in single precision.
        let is_single = self.input_dtype.is_some_and(|it| it.epsilon() > DType::F64.epsilon());
        let all = [actual, expected].into_iter().chain(is_single.then_some(DType::F32));
        actual.epsilon().and(coarsest(all)).unwrap_or(actual)
    }

    fn own_tolerance(&self, index: usize) -> Option<Tolerance> {
        *self.own_tolerances.get(index)?
    }

    fn bounds(&self, precision: DType, index: usize, expected: &Array) -> Result<Bounds> {
        let terms = self.extent.terms(expected.len());
        let timed = self.leniency.and_then(|it| it.timed.0.get(index)).map(Part::values);
        let is_void =
            self.has_several_outputs && self.tolerance.passes_zeros_for(timed.unwrap_or(expected));
        let tolerance = self.own_tolerance(index).unwrap_or(if is_void {
            Tolerance::DEFAULT
        } else {
            self.tolerance
        });
        let bounds = tolerance.bounds(precision, terms)?;
        let has_float_input = self.input_dtype.and_then(DType::epsilon).is_some();
        Ok(match self.leniency {
            Some(it) if precision.epsilon().is_some() => {
                it.widen(bounds, index, expected, terms.max(self.extent.longest_dim))
            }
            Some(_) if has_float_input => Leniency::excuse_unstable(bounds),
            _ if self.are_both_inexact => bounds.times(2.0),
            _ => bounds,
        })
    }

    fn nudge(&self, Differences { actual, expected, .. }: &Differences, round: u64) -> Nudge {
        let dtype = coarsest([actual.dtype, expected.dtype].into_iter().chain(self.input_dtype));
        match self.leniency {
            Some(leniency) => Nudge::finest(dtype, round, leniency.keeps_ties),
            None => Nudge::new(dtype, round),
        }
    }

    /// Whether the error's norm is within the bound, relative to the output or, if that cancels, to its terms.
    fn is_within(&self, output: &LinedUp, bound: f64) -> bool {
        let Differences { expected, error_norm, expected_norm, .. } = output.differences;
        let root_of_len = (expected.len() as f64).sqrt();
        let timed = self.leniency.map_or(0.0, |it| it.timed_size(output.index) * root_of_len);
        if !output.differences.deviation().worst.is_finite() {
            return false;
        } else if error_norm <= bound * expected_norm.max(timed) {
            return true;
        }
        // Terms of random signs are about as large as their sums, and must not widen the bound. Only a short
        // output is likely to be much smaller than its terms by chance.
        let share = 0.5 + 2.0 / root_of_len;
        let mut squares = 0.0;
        (0..NUDGES).map(|round| self.nudge(&output.differences, round)).any(|nudge| {
            let nudged = self.recompute.and_then(|recompute| recompute(&nudge).ok());
            if let Some(moved) = nudged.as_ref().and_then(|nudged| output.moved(nudged)) {
                for_each_error(&moved, expected, |step, _| squares += (step / nudge.size).powi(2));
            }
            squares.is_finite() && error_norm <= bound * share * (squares / NUDGES as f64).sqrt()
        })
    }

    fn check_elements(&mut self, output: &mut LinedUp, precision: DType) -> Result<()> {
        let at_first = output.differences.out().count();
        if output.differences.bounds.allows_cancellation {
            allow_for_noise(output);
            self.allow_for_cancellation(output);
            self.allow_for_params(output, precision);
        }
        self.allow_for_thresholds(output);
        if let Some(text) = mismatch::of_elements(&output.differences, output.positions)? {
            let overall = self.leniency.is_none().then(|| mismatch::overall(&output.differences));
            bail!("{text}{}", overall.unwrap_or_default());
        }
        let expected = output.differences.expected;
        let nonzeros = || (0..expected.len()).filter(|&at| magnitude(expected.get(at)) > 0.0);
        self.is_in_doubt |= at_first > 0 && 2 * at_first > nonzeros().count();
        Ok(())
    }

    /// Widens each element's tolerance in proportion to its terms, if they are larger than it is.
    fn allow_for_cancellation(&self, output: &mut LinedUp) {
        for round in 0..NUDGES {
            if !output.may_be_excused() {
                return;
            }
            let Some(recompute) = self.recompute else {
                let [typical, _] = typical_magnitudes(output.differences.expected);
                return output.differences.widen(|_| typical, 1.0);
            };
            let nudge = self.nudge(&output.differences, round);
            // A nudge may take the inputs out of the function's domain. Then it tells nothing.
            if let Ok(nudged) = recompute(&nudge) {
                output.widen_by(&nudged, 1.0 / nudge.size, 1.0 / NUDGES as f64);
            }
        }
    }

    /// Allows for the rounding of what a kernel computes from a parameter, such as an angle from a position.
    fn allow_for_params(&self, output: &mut LinedUp, precision: DType) {
        let Some(move_params) = self.move_params.filter(|_| output.may_be_excused()) else {
            return;
        };
        // Kernels on the 16-bit types compute such things in `f32`.
        let Some(epsilon) = precision.epsilon().map(|it| it.min(f32::EPSILON.into())) else {
            return;
        };
        let rounding = PARAM_ROUNDINGS * epsilon / output.differences.bounds.rtol_of_terms;
        move_params(&mut |moved, change| output.widen_by(&moved, rounding / change, 1.0));
    }

    /// Allows for a value that a kernel's rounding has put on the other side of a threshold, such as a half.
    /// Its answer is then right for inputs that differ in their last digits.
    fn allow_for_thresholds(&self, output: &mut LinedUp) {
        let [few, one_in] = AT_THRESHOLDS;
        let are_few =
            output.differences.out().count() <= few.max(output.differences.expected.len() / one_in);
        let dtype = self.input_dtype.filter(|it| it.epsilon().is_some() && !self.is_its_own_oracle);
        let (Some(recompute), Some(dtype)) = (self.recompute, dtype) else { return };
        let is_exact = self.own_tolerance(output.index).unwrap_or(self.tolerance).is_exact();
        for nudge in Nudge::roundings(dtype).filter(|_| are_few && !is_exact) {
            if !output.may_be_excused() {
                return;
            }
            if let Some(moved) = recompute(&nudge).ok().as_ref().and_then(|it| output.moved(it)) {
                output.differences.excuse_by(&moved);
            }
        }
    }
}

/// Allows for the rounding of numbers as large as an element's neighbours, which a fast method mixes in.
fn allow_for_noise(output: &mut LinedUp) {
    if output.may_be_excused() {
        let [median, high] = typical_magnitudes(output.differences.expected);
        // The large values of a steep function, such as an exponential, say nothing of its small ones.
        let neighbours = high.min(median.max(1.0));
        let Bounds { noise, rtol_of_terms, .. } = output.differences.bounds;
        output.differences.widen(|_| neighbours * noise / rtol_of_terms, 1.0);
    }
}

/// The median and the ninth decile, without zeros. With a mean, one huge element would hide the errors of all others.
fn typical_magnitudes(array: &Array) -> [f64; 2] {
    let all = || (0..array.len()).map(|at| magnitude(array.get(at))).filter(|it| it.is_normal());
    let mut sizes = Vec::from_iter(all().step_by((all().count() / SAMPLED) | 1));
    sort_by(&mut sizes, f64::total_cmp);
    let last = sizes.len().saturating_sub(1);
    [last / 2, last * 9 / 10].map(|at| sizes.get(at).copied().unwrap_or(0.0))
}
