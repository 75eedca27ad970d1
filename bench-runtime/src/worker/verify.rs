//! Putting a group through the checks that come before timing.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::backward;
use super::checks::{CHECKS, Clues, GroupCheck, Stage};
use super::duty::{Duty, Oracle, duty};
use super::member::{Member, Truth};
use super::suspect::{Dissent, Poll};
use super::trial::{Question, Rigor, Trial};
use crate::base::{Attempt, Cause, Failure, ensure};
use crate::check::{Deviation, Judge, Tolerance};
use crate::contender::{Answer, ArgumentCache};
use crate::input::{Conversion, Sharing, Variation};
use crate::plan::CaseInfo;
use crate::protocol::{Distance, Note};
use crate::tensor::Part;

/// A contender that is slower than this is called a second time only if it has an `#[out]`.
const SLOW_CALL: Duration = Duration::from_millis(100);
/// From this many input values for each output value on, one term can hide in a sum's tolerance.
const LONG_SUM: usize = 4096;
/// A contender with no oracle is held to its first answer if it repeats that this often.
const REPEATS: usize = 4;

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
        let poll = Poll::default();
        Verifier { check, members, expected: HashMap::new(), poll, clues: &mut learnt }
            .examine_all();
        clear();
    }
    let passed = members.iter().filter(|member| member.seen.is_checked && member.is_alive());
    let mut inputs = passed.flat_map(|member| member.contender.arguments().inputs());
    Clues { has_default_values: inputs.any(|arg| arg.description.has_default_values()), ..learnt }
}

/// One check of one group.
struct Verifier<'v, 'a> {
    check: &'v GroupCheck,
    members: &'v mut [Member<'a>],
    /// What each oracle has given so far.
    expected: HashMap<Question, Attempt<Rc<Answer>>>,
    poll: Poll,
    clues: &'v mut Clues,
}

impl Verifier<'_, '_> {
    fn duty(&self, at: usize) -> Duty {
        let is_first = self.check.stage == Stage::First;
        let standings = self.members.iter().map(|it| it.standing(is_first || it.forward.is_some()));
        duty(&Vec::from_iter(standings), at)
    }

    fn trial(&self, at: usize, oracle: Oracle) -> Trial<'_> {
        let rigor = if self.check.allows_for_long_sums { Rigor::Plain } else { Rigor::ShortSums };
        Trial { members: self.members, at, oracle, variation: self.check.variation, rigor }
    }

    fn examine_all(mut self) {
        // An oracle answers before those who must match it.
        let named = self.members.iter().position(|member| member.is_named);
        for at in named.into_iter().chain((0..self.members.len()).filter(|&at| Some(at) != named)) {
            if let Err(failure) = self.examine(at) {
                self.stop(at, failure);
            }
            self.members[at].contender.arguments().free_its_own();
        }
        self.name_the_suspect();
    }

    fn stop(&mut self, at: usize, mut failure: Failure) {
        if failure.cause != Cause::Skip {
            failure.reason += self.check.circumstances;
        }
        self.members[at].stop(failure);
    }

    fn examine(&mut self, at: usize) -> Attempt<()> {
        let duty = self.duty(at);
        if duty == Duty::Nothing {
            return Ok(());
        }
        let GroupCheck { stage, variation, checks_gradients, .. } = *self.check;
        let Member { contender, seen, forward, .. } = &mut self.members[at];
        let start = Instant::now();
        let answer = contender.answer(variation);
        let is_worth_repeating = contender.arguments().has_outs() || start.elapsed() < SLOW_CALL;
        if stage == Stage::First {
            // The sizes of the arguments are known only now.
            CaseInfo {
                inputs: seen.case.inputs,
                outputs: seen.case.outputs,
                bytes: seen.case.bytes,
                ..
            } = contender.info();
        }
        let answer = answer?;
        if let Some(forward) = forward.filter(|_| checks_gradients) {
            let check =
                || backward::check(forward, contender.arguments(), &answer, variation.flavor);
            contender.blame().step(check)?;
            seen.is_checked = true;
        }
        let fingerprint = answer.fingerprint();
        let dtypes = answer.data.0.iter().map(Part::dtype).collect();
        let oracle = match duty {
            Duty::Match(oracle) => match self.match_oracle(at, oracle, answer)? {
                Some(oracle) => oracle,
                None => return Ok(()),
            },
            _ if answer.data.0.is_empty() && duty != Duty::BeOracle => return Ok(()),
            _ => {
                let question = self.trial(at, Oracle::AnswerOf(at)).question();
                self.expected.entry(question).or_insert(Ok(Rc::new(answer)));
                Oracle::AnswerOf(at)
            }
        };
        let expected = self.expected(at, oracle)?;
        if stage != Stage::First || expected.data.0.is_empty() {
            return Ok(());
        }
        let repeats =
            if duty == Duty::BeCalled && start.elapsed() < SLOW_CALL { REPEATS } else { 1 };
        for _ in (0..repeats).filter(|_| is_worth_repeating || duty == Duty::BeCalled) {
            let again =
                self.members[at].contender.answer(Variation { poison_round: 1, ..variation })?;
            if again.fingerprint() == fingerprint {
                continue;
            }
            match self.trial(at, oracle).verdict(&again, &expected).outcome {
                // Nothing says that it has to be repeatable.
                Err(_) if duty == Duty::BeCalled => return Ok(()),
                Err(mut failure) if duty == Duty::BeOracle => {
                    failure.reason += "\nAn #[out] argument must be wholly overwritten; one that is added to is an input, as in #[dense(n, values = 0)].";
                    return Err(failure);
                }
                outcome => outcome?,
            }
        }
        self.members[at].truth = Some(Truth { oracle, expected, fingerprint, dtypes });
        Ok(())
    }

    fn expected(&mut self, at: usize, oracle: Oracle) -> Attempt<Rc<Answer>> {
        self.expected_with(at, oracle, None)
    }

    fn expected_with(
        &mut self,
        at: usize,
        oracle: Oracle,
        conversions: Option<&[Conversion]>,
    ) -> Attempt<Rc<Answer>> {
        let variation = Variation { conversions, ..self.check.variation };
        let trial = Trial { variation, ..self.trial(at, oracle) };
        let question = trial.question();
        if let Some(known) = self.expected.get(&question) {
            return known.clone();
        }
        let expected = trial.expected().map(Rc::new);
        self.expected.insert(question, expected.clone());
        expected
    }

    /// For a member whose inputs are rounded: how far its answer lies from that for the op's own inputs.
    fn with_rounding(&mut self, at: usize, oracle: Oracle, answer: &Answer) -> Option<Deviation> {
        let conversions = &self.members[at].contender.arguments().case.conversions;
        if self.check.stage != Stage::First || !conversions.iter().any(Conversion::rounds) {
            return None;
        }
        let undone = Vec::from_iter(conversions.iter().map(|it| it.undone()));
        let exact = self.expected_with(at, oracle, Some(&undone)).ok()?;
        // Only the distance is wanted, so any will do.
        let mut judge = Judge::plain(Tolerance::DEFAULT.atol(f64::MAX));
        let _ = judge.compare(&answer.data, &exact.data, &answer.names);
        judge.deviation
    }

    /// Marks the member as passed, and returns the oracle that it matched. `None` if there is nothing to compare.
    fn match_oracle(
        &mut self,
        at: usize,
        oracle: Oracle,
        answer: Answer,
    ) -> Attempt<Option<Oracle>> {
        let expected = self.expected(at, oracle)?;
        let is_unreadable =
            [&answer, &expected].iter().any(|it| it.is_partial && it.data.0.is_empty());
        if is_unreadable || (answer.data.0.is_empty() && expected.data.0.is_empty()) {
            ensure!(
                matches!(oracle, Oracle::AnswerOf(_)),
                "it has a reference, but no #[out] and no return type that implements `Output`"
            );
            let is_noted = is_unreadable && self.check.stage == Stage::First;
            self.members[at].seen.notes.extend(is_noted.then_some(Note::UnreadableOutput));
            return Ok(None);
        }
        let trial = self.trial(at, oracle);
        let judgement = trial.verdict(&answer, &expected);
        let against = trial.oracle_name().map(str::to_owned);
        let mut floats = expected.data.0.iter().filter(|part| part.dtype().epsilon().is_some());
        let values = trial.extent().values;
        self.clues.has_long_sum |= floats.any(|it| values / it.values().len().max(1) > LONG_SUM);
        self.clues.has_cancelled |= judgement.is_in_doubt;
        let deviation =
            judgement.deviation.map(|it| self.with_rounding(at, oracle, &answer).unwrap_or(it));
        if let (Err(_), Oracle::AnswerOf(rival)) = (&judgement.outcome, oracle) {
            if let Err(failure) = self.ask_again(rival, at, &expected) {
                self.members[rival].stop(failure);
                self.poll = Poll::default();
                return self.examine(at).map(|()| None);
            }
            self.poll.differing.push((at, answer));
        } else if matches!(oracle, Oracle::AnswerOf(_)) {
            self.poll.agreeing += 1;
        }
        let seen = &mut self.members[at].seen;
        if self.check.stage == Stage::First {
            seen.error = deviation.map(|it| Distance::new(it, against));
        }
        judgement.outcome?;
        seen.is_checked = true;
        Ok(Some(oracle))
    }

    /// Before another member is blamed, an oracle must repeat this answer and its very first one.
    fn ask_again(&self, at: usize, other: usize, expected: &Answer) -> Attempt<()> {
        let trial = self.trial(at, Oracle::AnswerOf(at));
        trial.verdict(&self.trial(other, trial.oracle).expected()?, expected).outcome?;
        let Some(truth) =
            self.members[at].truth.as_ref().filter(|_| self.check.stage != Stage::First)
        else {
            return Ok(());
        };
        let variation = Variation { sharing: Sharing::Nobody, ..Variation::TIMED };
        let trial = Trial { variation, rigor: Rigor::Plain, ..trial };
        trial.verdict(&trial.expected()?, &truth.expected).outcome
    }

    fn name_the_suspect(&mut self) {
        let Some(baseline) = self.members.iter().position(Member::is_alive) else { return };
        let dissent = self.poll.dissent(self.trial(baseline, Oracle::AnswerOf(baseline)));
        let is_trusted = self.members.iter().any(|member| member.is_named && member.is_alive());
        let Some(Dissent { members, names }) = dissent.filter(|_| !is_trusted) else { return };
        let name = self.members[baseline].seen.case.contender.clone();
        let note = Note::SuspectBaseline { rivals: names, baseline: name };
        for at in members {
            if let Some(failure) = &mut self.members[at].seen.failure {
                failure.reason += &format!("\n{note}.");
            }
        }
        self.members[baseline].seen.notes.push(note);
    }
}
