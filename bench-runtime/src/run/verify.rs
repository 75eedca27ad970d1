//! Putting a group through its checks.

use std::time::{Duration, Instant};

use super::backward;
use super::checks::{CHECKS, Clues, GroupCheck, Stage};
use super::duty::{Duty, Oracle, Standing, duty};
use super::member::Member;
use crate::base::{Attempt, Cause, ensure};
use crate::check::{Extent, Judge, Nudge, coarsest};
use crate::contender::{Answer, ArgumentCache, ReferenceCall};
use crate::input::Variation;
use crate::results::{Check, Record};
use crate::tensor::Array;

/// A contender that is slower than this is called a second time only if it has an `#[out]`.
const SLOW_CALL: Duration = Duration::from_millis(100);
/// From this many input values for each output value on, one term can hide in a sum's tolerance.
const LONG_SUM: usize = 4096;

/// Runs the checks of one stage that apply, and returns what they learnt. A member that fails is stopped.
pub(super) fn verify(
    stage: Stage,
    clues: &Clues,
    members: &mut [Member],
    cache: &ArgumentCache,
) -> Clues {
    let mut learnt = Clues::default();
    let clear = || (stage == Stage::OtherData).then(|| cache.clear());
    for check in CHECKS.iter().filter(|check| check.stage == stage && (check.applies)(clues)) {
        clear();
        Verifier { check, members, expected: Vec::new(), clues: &mut learnt }.examine_all();
        clear();
    }
    let passed = members.iter().filter(|member| member.record.check == Check::Passed);
    let mut inputs = passed.flat_map(|member| member.contender.arguments().inputs());
    Clues { has_default_values: inputs.any(|arg| arg.description.has_default_values()), ..learnt }
}

/// One check of one group.
struct Verifier<'v, 'a> {
    check: &'v GroupCheck,
    members: &'v mut [Member<'a>],
    /// What each oracle has given so far.
    expected: Vec<(Oracle, Attempt<Answer>)>,
    clues: &'v mut Clues,
}

impl Verifier<'_, '_> {
    fn examine_all(mut self) {
        for at in 0..self.members.len() {
            let standings = Vec::from_iter(self.members.iter().map(|member| Standing {
                is_alive: member.is_alive(),
                is_selected: member.is_selected,
                has_reference: !member.contender.arguments().case.function.references.is_empty(),
                needs_a_call: self.check.stage == Stage::First || member.forward.is_some(),
            }));
            if let Err(mut failure) = self.examine(at, duty(&standings, at)) {
                if failure.cause != Cause::Skip {
                    failure.reason += self.check.circumstances;
                }
                self.members[at].record.stop(failure);
            }
        }
    }

    fn examine(&mut self, at: usize, duty: Duty) -> Attempt<()> {
        if duty == Duty::Nothing {
            return Ok(());
        }
        let GroupCheck { stage, variation, checks_gradients, .. } = *self.check;
        let Member { contender, record, forward, .. } = &mut self.members[at];
        let start = Instant::now();
        let answer = contender.answer(variation);
        let is_worth_repeating = contender.arguments().has_outs() || start.elapsed() < SLOW_CALL;
        if stage == Stage::First {
            // The sizes of the arguments are known only now.
            Record { inputs: record.inputs, outputs: record.outputs, bytes: record.bytes, .. } =
                contender.arguments().record();
        }
        let answer = answer?;
        if let Some(forward) = forward.filter(|_| checks_gradients) {
            let check =
                || backward::check(forward, contender.arguments(), &answer, variation.flavor);
            contender.blame().step(check)?;
            record.check = Check::Passed;
        }
        let oracle = match duty {
            Duty::Nothing | Duty::BeCalled => return Ok(()),
            Duty::BeOracle => {
                self.expected.push((Oracle::AnswerOf(at), Ok(answer)));
                Oracle::AnswerOf(at)
            }
            Duty::Match(oracle) => {
                self.compare(at, oracle, answer)?;
                if self.members[at].record.check != Check::Passed {
                    return Ok(());
                }
                oracle
            }
        };
        if stage == Stage::First && is_worth_repeating {
            let other_poison = Variation { poison_round: 1, ..variation };
            let again = self.members[at].contender.answer(other_poison)?;
            self.compare(at, oracle, again)?;
        }
        Ok(())
    }

    /// Marks the member as passed, unless it is its own oracle or there is nothing to compare.
    fn compare(&mut self, at: usize, oracle: Oracle, answer: Answer) -> Attempt<()> {
        let members = &*self.members;
        let variation = self.check.variation;
        if self.expected.iter().all(|(known, _)| *known != oracle) {
            self.expected.push((oracle, consult(oracle, members, at, variation)));
        }
        let known = self.expected.iter().find(|(known, _)| *known == oracle);
        let expected = known.expect("it was just added").1.as_ref().map_err(Clone::clone)?;
        let is_own_oracle = oracle == Oracle::AnswerOf(at);
        let is_unreadable =
            [&answer, expected].iter().any(|it| it.is_partial && it.data.0.is_empty());
        if is_unreadable || (answer.data.0.is_empty() && expected.data.0.is_empty()) {
            ensure!(
                matches!(oracle, Oracle::AnswerOf(_)),
                "it has a reference, but no #[out] and no return type that implements `Output`"
            );
            let note = "not checked: the return type does not implement `Output`";
            let note = (is_unreadable && !is_own_oracle).then(|| note.into());
            self.members[at].record.notes.extend(note);
            return Ok(());
        }

        let mut recompute = |nudge: &Nudge| {
            let adjust = |name: &str, values: &mut Array, seed| {
                variation.adjust.inspect(|adjust| adjust(name, values, seed));
                nudge.apply(values, seed);
            };
            Ok(consult(oracle, members, at, Variation { adjust: Some(&adjust), ..variation })?.data)
        };
        let [ours, baseline] = [at, 0].map(|at| members[at].contender.arguments());
        let extent = extent(&members[at].record);
        let mut judge = Judge {
            extent: if self.check.allows_for_long_sums { extent } else { Extent::default() },
            input_dtype: coarsest(ours.inputs().filter_map(|arg| arg.form.dtype)),
            minds_order: true,
            probe: Some(&mut recompute),
            ..Judge::plain(ours.case.function.tolerance.or(baseline.case.function.tolerance))
        };
        let outcome = judge.compare(&answer.data, &expected.data, &answer.names);
        let mut floats = expected.data.0.iter().filter(|part| part.dtype().epsilon().is_some());
        self.clues.has_long_sum |=
            floats.any(|it| extent.values / it.values().len().max(1) > LONG_SUM);
        self.clues.has_cancelled |= judge.is_in_doubt;

        outcome.map_err(|mismatch| Cause::WrongAnswer.with(match oracle {
            _ if is_own_oracle => format!(
                "two calls gave different outputs: {mismatch}\nAn #[out] argument must be wholly overwritten; one that is added to is an input, as in #[dense(n, values = 0)]."
            ),
            Oracle::AnswerOf(rival) => format!("differs from `{}`: {mismatch}", members[rival].record.contender),
            Oracle::ReferenceOf(_) => format!("differs from the reference: {mismatch}"),
        }))?;
        if !is_own_oracle {
            self.members[at].record.check = Check::Passed;
        }
        Ok(())
    }
}

/// The output that the oracle expects of the member at `at`.
fn consult(oracle: Oracle, members: &[Member], at: usize, variation: Variation) -> Attempt<Answer> {
    let variation = Variation { is_private: true, ..variation };
    match oracle {
        Oracle::AnswerOf(rival) => members[rival].contender.answer(variation),
        Oracle::ReferenceOf(owner) => members[at].contender.blame().step(|| {
            let [ours, owner] = [at, owner].map(|at| members[at].contender.arguments());
            ReferenceCall::first_that_fits(owner, variation, ours.bytes())?.call().map(Answer::from)
        }),
    }
}

fn extent(record: &Record) -> Extent {
    record.inputs.values().fold(Extent::default(), |extent, info| {
        let sparse = info.sparse.as_ref().map(|sparse| (sparse.nnz, sparse.dense_dim));
        let (entries, dense) = sparse.unwrap_or((1, info.shape.len()));
        let block: usize = info.shape[info.shape.len() - dense..].iter().product();
        extent.with(&info.shape, entries * block * info.count.unwrap_or(1))
    })
}
