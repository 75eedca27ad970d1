//! Finding a kernel that rounds to a narrow type always in one direction. Its errors add up over a model's layers.

use super::{Miss, Round};
use crate::check::Spacing;
use crate::contender::Answer;
use crate::input::Variation;
use crate::tensor::{Flavor, Part, is_narrow};
use crate::worker::trial::Trial;

/// At least so many elements, and one in so many, must miss the nearest value of their type.
const LEAST_MISROUNDED: [usize; 2] = [16, 10];
/// Of the elements that are not exact, at most one in so many may err to the other side.
const STRAY: usize = 100;
const SIDES: [&str; 4] = ["up", "down", "away from zero", "towards zero"];

impl Round<'_> {
    /// A rounded factor that all elements share is a bias too, but it changes with the data. So two sets must agree.
    pub(super) fn for_a_bias(&self, trial: Trial<'_>) -> Option<Miss> {
        let timed = &self.members[trial.at].truth.as_ref()?.expected;
        let sides = match self.answer(trial.at, Variation::TIMED) {
            Ok(answer) => one_sided(&answer, timed)?,
            // It has passed on this data before.
            Err(failure) => return Some(Miss::Wrong(failure.reason)),
        };
        self.probing.cache.clear();
        let variation = Variation { flavor: Flavor::Signed, ..Variation::TIMED };
        let expected = self.expected(Trial { variation, ..trial })?;
        let again = one_sided(&self.answer(trial.at, variation).ok()?, &expected)?;
        let side = (0..SIDES.len()).rev().find(|&side| sides[side] && again[side])?;
        Some(self.fragile(
            "",
            &format!(
                "nearly all its errors are {}, as they are when digits are cut off",
                SIDES[side]
            ),
        ))
    }
}

/// For each of [`SIDES`], whether the first output that is biased errs to it.
fn one_sided(answer: &Answer, expected: &Answer) -> Option<[bool; 4]> {
    answer.data.0.iter().zip(&expected.data.0).find_map(|pair| {
        let (Part::Dense(actual), Part::Dense(exact)) = pair else { return None };
        // An oracle that has rounded as much cannot tell which of the two is off.
        let is_finer =
            is_narrow(actual.dtype) && exact.dtype.size() > 2 && actual.len() == exact.len();
        let spacing = Spacing::of(actual.dtype).filter(|_| is_finer)?;
        let (mut counts, mut misrounded) = ([0; 4], 0);
        for at in 0..actual.len() {
            let [got, wanted] = [actual, exact].map(|it| it.get(at).to_complex().re);
            let (error, ulp) = (got - wanted, spacing.at(wanted.abs()));
            // Less may be the noise of the wider type.
            if error.abs() > ulp / 64.0 {
                counts[usize::from(error < 0.0)] += 1;
                counts[2 + usize::from(error * wanted < 0.0)] += 1;
                misrounded += usize::from(error.abs() > 0.51 * ulp);
            }
        }
        let (inexact, [least, one_in]) = (counts[0] + counts[1], LEAST_MISROUNDED);
        let sides = counts.map(|count| STRAY * (inexact - count) <= inexact);
        (misrounded >= least.max(inexact / one_in) && sides.contains(&true)).then_some(sides)
    })
}
