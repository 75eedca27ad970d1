//! Finding one lost term of a sum, which a tolerance hides. On small whole numbers no order of addition rounds.

use std::collections::HashMap;

use opbench_kernels::DType;

use super::admission::{ones, precision};
use super::{Miss, Round, Tried};
use crate::check::Nudge;
use crate::contender::Answer;
use crate::tensor::{Array, Part};
use crate::worker::trial::Trial;

/// An error that is not this near to a whole number is no term.
const NEARLY: f64 = 0.01;

impl Round<'_> {
    pub(super) fn for_lost_terms(&self, tried: &Tried) -> Vec<(usize, Miss)> {
        let mut known = HashMap::new();
        let mut misses = Vec::new();
        for &(at, oracle) in tried {
            let Some(epsilon) = precision(self.members, at).and_then(DType::epsilon) else {
                continue;
            };
            // The type holds every whole number up to twice this. Squares do not cancel, so they need few terms.
            let most = (1.5 / epsilon) as usize;
            let is_long = self.members[at].extent().longest_dim > most;
            let lost = [usize::MAX].into_iter().chain(is_long.then_some(most)).find_map(|kept| {
                self.probing.cache.clear();
                let trial =
                    Trial { variation: ones(true, kept).variation(None), ..self.trial(at, oracle) };
                let expected = known
                    .entry((trial.question(), kept))
                    .or_insert_with(|| self.expected(trial).filter(is_whole));
                self.lost_term(trial, expected.as_ref()?, kept, most as f64)
            });
            misses.extend(lost.map(|reason| (at, self.fragile("", &reason))));
        }
        misses
    }

    fn lost_term(
        &self,
        trial: Trial<'_>,
        expected: &Answer,
        kept: usize,
        most: f64,
    ) -> Option<String> {
        let answer = match self.answer(trial.at, trial.variation) {
            Ok(answer) => answer,
            Err(failure) => return self.is_grave(trial.at, &failure).then_some(failure.reason),
        };
        (0..expected.data.0.len()).find_map(|output| {
            let (got, wanted) = (floats(&answer, output)?, floats(expected, output)?);
            let real = |array: &Array, at| array.get(at).to_complex().re;
            let error = |at| (real(got, at) - real(wanted, at)).abs();
            let all = (0..wanted.len()).filter(|_| got.len() == wanted.len());
            let mut off = Vec::from_iter(all.filter(|&at| error(at) > NEARLY && real(wanted, at).abs() <= most));
            if off.is_empty() || off.iter().any(|&at| (error(at) - error(at).round()).abs() > NEARLY) {
                return None;
            }
            // Partial sums of terms with random signs stay within some times the root of their number.
            self.probing.cache.clear();
            let counts = self.expected(Trial { variation: ones(false, kept).variation(None), ..trial })?;
            let counts = floats(&counts, output).filter(|it| it.len() == wanted.len())?;
            off.retain(|&at| real(counts, at).abs() <= most * most / 18.0);
            // An element that jumps with the last digits of its inputs comes from a tie, and from no sum.
            let jumps = |nudge: Nudge| {
                let moved = trial.nudged(&nudge).ok();
                let moved = moved.as_ref().and_then(|it| floats(it, output)).filter(|it| it.len() == wanted.len());
                moved.is_none_or(|it| off.iter().any(|&at| (real(it, at) - real(wanted, at)).abs() > 0.9))
            };
            let &first = off.first().filter(|_| !Nudge::tie_breaks().any(jumps))?;
            let oracle = trial.oracle_name().map_or("the reference".into(), |name| format!("`{name}`"));
            Some(format!(
                "{} of {} elements differ from {oracle} by whole terms; the first is number {first}: got {}, expected {}",
                off.len(),
                wanted.len(),
                real(got, first),
                real(wanted, first)
            ))
        })
    }
}

fn is_whole(answer: &Answer) -> bool {
    answer.data.0.iter().all(|part| part.all(&|it| it.fract() == 0.0))
}

fn floats(answer: &Answer, output: usize) -> Option<&Array> {
    let Part::Dense(array) = answer.data.0.get(output)? else { return None };
    array.dtype.epsilon().map(|_| array)
}
