//! Finding a contender that does not do its work on every call.
//!
//! Some values of one input are changed where they lie, so the addresses and most values stay as they were.
//! Nearly always the answer changes, and that settles it. If it does not, an oracle says whether it should have.

use rand::RngExt;

use super::audit::Audited;
use super::duty::Oracle;
use super::trial::{Rigor, Trial};
use crate::base::{Attempt, Cause, Seed};
use crate::contender::{Answer, Spoil};
use crate::input::Edit;
use crate::measure::wall_clock;

/// The share of an input's values that each pass changes. A small share is likelier to leave alone the
/// values that a cache looks at, and a large one to move the answer by more than the tolerance.
/// Passes raise and lower the values in turn.
const SHARES: [f64; 10] = [0.03, 0.03, 0.004, 0.004, 0.12, 0.12, 1.0, 0.25, 0.01, 0.01];
/// After the first pass, further ones are made only while they have taken less than this, or the budget.
const LEAST_NS: f64 = 5e6;

impl Audited<'_> {
    /// Edits each input in turn, for about `ns`. `oracle` knows the answer for an edited input.
    pub(super) fn audit_edited_inputs(&mut self, oracle: Oracle, ns: f64) -> Attempt<()> {
        let arguments = self.members[self.at].contender.arguments();
        // An edit must not be taken for a rival's stray write.
        self.subject.check_memory()?;
        let start = wall_clock();
        for (pass, share) in SHARES.into_iter().enumerate() {
            // An answer that few values bear on has not been seen to change yet.
            let is_late = pass > 0 && wall_clock() - start > ns.max(LEAST_NS);
            if is_late && self.follows_inputs {
                break;
            }
            let share = if is_late { 1.0 } else { share };
            for arg in arguments.inputs() {
                let dtype = arguments.drawn_type(arg.name);
                let Some(dtype) = dtype.filter(|&it| Edit::applies_to(&arg.description, it)) else {
                    continue;
                };
                let seed = Seed(self.random.random());
                let edit = Edit { input: arg.name, share, raises: pass % 2 == 0, seed };
                self.audit_edit(edit, oracle, dtype.epsilon().is_some())?;
            }
            if is_late {
                break;
            }
        }
        self.subject.check_memory()
    }

    fn audit_edit(&mut self, edit: Edit, oracle: Oracle, is_float: bool) -> Attempt<()> {
        let variation = edit.variation();
        let is_in_place = self.subject.edit(edit)?;
        // A contender may refuse the new values. Only an unchanged answer counts against it here.
        let unchanged = if is_in_place {
            self.unchanged_answer().unwrap_or_default()
        } else {
            let answer = self.members[self.at].contender.answer(variation).ok();
            answer.filter(|answer| self.passed.contains(&answer.fingerprint()))
        };
        self.subject.undo_edit()?;
        self.follows_inputs |= unchanged.is_none();
        if let Some(answer) = unchanged {
            self.judge_unchanged(&answer, edit, oracle)?;
        }
        if is_in_place && self.subject.set_up_again()? && is_float {
            self.mislead_first_call(edit)?;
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
