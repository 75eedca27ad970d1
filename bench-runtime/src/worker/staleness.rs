//! Finding a contender that does not do its work on every call.
//!
//! Some values of one input are changed where they lie, so the addresses and most values stay as they were.
//! Nearly always the answer changes, and that settles it. If it does not, an oracle says whether it should have.
//!
//! A small edit is likelier to leave alone the values that a cache looks at, and a large one to move the answer by
//! more than the tolerance. So an edit starts small, and grows only while the answer stays as it was.

use rand::RngExt;

use super::audit::Audited;
use super::duty::Oracle;
use super::trial::{Rigor, Trial};
use crate::base::{Attempt, Cause, Seed};
use crate::contender::{Answer, Spoil};
use crate::input::Edit;
use crate::measure::wall_clock;
use crate::tensor::TensorInfo;

/// About so many values change in the least edit. With fewer, it would often be none.
const FEWEST_VALUES: f64 = 4.0;
/// In so many steps, an edit grows from those to all values.
const STEPS: u32 = 4;
/// Rounds raise and lower the values in turn.
const MOST_ROUNDS: usize = 10;
/// After the first round, further ones are made only while they have taken less than this, or the budget.
const LEAST_NS: f64 = 5e6;
/// In an input of up to so many values, even the least edit often meets one that a cache looks at.
const SMALL_INPUT: usize = 1 << 14;
/// So a small input gets these rounds beyond the budget, unless they take longer than this.
const FEWEST_ROUNDS_IF_SMALL: usize = 4;
const LONGEST_NS_IF_SMALL: f64 = 5e8;

impl Audited<'_> {
    /// Edits each input in turn, for about `ns`. `oracle` knows the answer for an edited input.
    pub(super) fn audit_edited_inputs(&mut self, oracle: Oracle, ns: f64) -> Attempt<()> {
        let arguments = self.members[self.at].contender.arguments();
        let infos = &self.members[self.at].seen.case.inputs;
        // An edit must not be taken for a rival's stray write.
        self.subject.check_memory()?;
        let start = wall_clock();
        for round in 0..MOST_ROUNDS {
            let spent_ns = wall_clock() - start;
            for arg in arguments.inputs() {
                let dtype = arguments.drawn_type(arg.name);
                let Some(dtype) = dtype.filter(|&it| Edit::applies_to(&arg.description, it)) else {
                    continue;
                };
                let values = infos.get(arg.name).map_or(0, TensorInfo::stored_values);
                if is_due(round, values, spent_ns, ns) {
                    let (raises, seed) = (round % 2 == 0, Seed(self.random.random()));
                    let edits =
                        shares(values).map(|share| Edit { input: arg.name, share, raises, seed });
                    self.audit_edits(edits, oracle, dtype.epsilon().is_some())?;
                }
            }
        }
        self.subject.check_memory()
    }

    /// Makes the edits until one changes the answer. Of those that do not, the last is judged, as it changes most.
    fn audit_edits(
        &mut self,
        edits: impl Iterator<Item = Edit>,
        oracle: Oracle,
        is_float: bool,
    ) -> Attempt<()> {
        let (mut last, mut ignored) = (None, None);
        for edit in edits {
            let is_in_place = self.subject.edit(edit)?;
            last = Some((edit, is_in_place));
            // A contender may refuse the new values. Only an unchanged answer counts against it here.
            let unchanged = if is_in_place {
                self.unchanged_answer().unwrap_or_default()
            } else {
                let answer = self.members[self.at].contender.answer(edit.variation()).ok();
                answer.filter(|answer| self.passed.contains(&answer.fingerprint()))
            };
            self.subject.undo_edit()?;
            let Some(answer) = unchanged else {
                self.follows_inputs = true;
                break;
            };
            ignored = Some((answer, edit));
        }
        if let Some((answer, edit)) = ignored {
            self.judge_unchanged(&answer, edit, oracle)?;
        }
        let (edit, is_in_place) = last.expect("there is at least one share");
        if is_in_place && self.subject.set_up_again()? && is_float {
            self.mislead_first_call(Edit { share: 1.0, ..edit })?;
            self.subject.spoil(Spoil::All)?;
        }
        self.subject.call()?;
        self.look(&format!(
            "after a call on other values of `{}`, so it keeps something of that input from call to call",
            edit.input
        ))
    }

    /// The answer for the inputs as they are now, if it is one that was given for the timed inputs.
    fn unchanged_answer(&mut self) -> Attempt<Option<Answer>> {
        // Set-up may fairly have made its own copy of the input.
        self.subject.set_up_again()?;
        self.subject.call()?;
        let is_unchanged = self.subject.fingerprint()?.is_some_and(|it| self.passed.contains(&it));
        if is_unchanged { self.subject.take_answer() } else { Ok(None) }
    }

    fn judge_unchanged(&self, answer: &Answer, edit: Edit, oracle: Oracle) -> Attempt<()> {
        let Self { members, at, .. } = *self;
        if oracle == Oracle::AnswerOf(at) {
            // It has to be its own oracle. Wholly other values first make it forget.
            let _ = members[at]
                .contender
                .answer(Edit { share: 1.0, seed: edit.seed.with(1), ..edit }.variation());
        }
        let trial =
            Trial { members, at, oracle, variation: edit.variation(), rigor: Rigor::BothInexact };
        let Ok(expected) = trial.expected() else { return Ok(()) };
        trial.judge(answer, &expected).outcome.map_err(|failure| {
            Cause::WrongAnswer.with(format!(
                "it does not do its work on every call: after some values of `{}` had changed, it gave its earlier answer again: {}",
                edit.input,
                failure.reason.lines().next().unwrap_or_default()
            ))
        })
    }

    /// Has a fresh closure make its first call on other values than its set-up saw. A fair closure keeps
    /// nothing of that call. Integers are left alone, as set-up may have checked that they are safe to use.
    fn mislead_first_call(&mut self, edit: Edit) -> Attempt<()> {
        self.subject.edit(edit)?;
        let outcome = self.subject.call();
        self.subject.undo_edit()?;
        // A call that failed may have left the closure in any state.
        outcome.or_else(|_| self.subject.set_up_again().map(drop))
    }
}

/// Whether an input is edited in this round, if the earlier ones have taken `spent_ns`.
fn is_due(round: usize, values: usize, spent_ns: f64, budget_ns: f64) -> bool {
    let is_owed = values <= SMALL_INPUT && round < FEWEST_ROUNDS_IF_SMALL;
    let least_ns = if is_owed { LONGEST_NS_IF_SMALL } else { LEAST_NS };
    round == 0 || spent_ns < budget_ns.max(least_ns)
}

/// The shares of an input's values that change, from a few values to all.
fn shares(values: usize) -> impl Iterator<Item = f64> {
    let least = (FEWEST_VALUES / values as f64).min(0.1);
    (0..=STEPS).map(move |step| least.powf(f64::from(STEPS - step) / f64::from(STEPS)))
}

#[cfg(test)]
#[test]
fn a_stall_costs_a_small_input_none_of_its_fewest_rounds() {
    let rounds = |values: usize, round_ns: f64| {
        (0..MOST_ROUNDS).filter(|&it| is_due(it, values, it as f64 * round_ns, 2e6)).count()
    };
    assert_eq!([1e3, 1e8, 1e9].map(|ns| rounds(500, ns)), [MOST_ROUNDS, 4, 1]);
    assert_eq!([1e3, 1e8].map(|ns| rounds(1 << 20, ns)), [MOST_ROUNDS, 1]);
}

#[cfg(test)]
#[test]
fn edits_grow_from_four_values_to_all() {
    let changed = shares(40_000).map(|share| (share * 40_000.0).round());
    assert_eq!(Vec::from_iter(changed), [4.0, 40.0, 400.0, 4_000.0, 40_000.0]);
    assert!(shares(0).all(|share| (0.0..=1.0).contains(&share)));
}
