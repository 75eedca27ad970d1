//! Judging one member's answer against its oracle.

use opbench_kernels::DType;

use super::duty::Oracle;
use super::member::Member;
use crate::base::{Attempt, Cause, Failure, Result, guarded};
use crate::check::{Deviation, Extent, Judge, Leniency, Nudge, Tolerance, coarsest};
use crate::contender::{Answer, ArgumentBuilder, ReferenceCall, ReferenceInputs};
use crate::input::{Conversion, Identity, Sharing, Variation};
use crate::params::{Config, Value};
use crate::registry::Function;
use crate::tensor::{Array, Data, Part, is_narrow};

/// A parameter is moved by at least this share of its value. For a larger whole number, the allowance for
/// its rounding would come near to the effect of being off by one.
const LEAST_PARAM_CHANGE: f64 = 4e-6;
const LARGE_ANSWER_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy)]
pub(super) struct Trial<'t> {
    pub(super) members: &'t [Member<'t>],
    /// The position of the member that is judged.
    pub(super) at: usize,
    pub(super) oracle: Oracle,
    pub(super) variation: Variation<'t>,
    pub(super) rigor: Rigor<'t>,
}

#[derive(Clone, Copy)]
pub(super) enum Rigor<'t> {
    Plain,
    /// The tolerance does not grow with the number of terms in a sum.
    ShortSums,
    /// Twice the tolerance, for two answers that may each be off by it.
    BothInexact,
    Lenient(Leniency<'t>),
}

/// An oracle, and how its tensors are rounded.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Question {
    oracle: Oracle,
    types: Vec<(&'static str, DType)>,
    packings: Vec<(&'static str, Identity)>,
}

pub(super) struct Judgement {
    /// What is wrong with the answer, or why it could not be judged.
    pub(super) outcome: Attempt<()>,
    /// `None` if the op has a comparison of its own.
    pub(super) deviation: Option<Deviation>,
    /// Whether cancellation could have hidden an error.
    pub(super) is_in_doubt: bool,
}

impl<'t> Trial<'t> {
    fn arguments(&self, at: usize) -> &'t ArgumentBuilder {
        self.members[at].contender.arguments()
    }

    /// The answer that the oracle expects.
    pub(super) fn expected(&self) -> Attempt<Answer> {
        self.consult(self.variation, None)
    }

    /// The answer that it expects for inputs that differ a little.
    pub(super) fn nudged(&self, nudge: &Nudge) -> Attempt<Answer> {
        let adjust = |_: &str, values: &mut Array, seed| nudge.apply(values, seed);
        self.consult(
            Variation { adjust: Some(&adjust), sharing: Sharing::Nobody, ..self.variation },
            None,
        )
    }

    fn conversions(&self) -> &'t [Conversion] {
        self.variation.conversions.unwrap_or(&self.arguments(self.at).case.conversions)
    }

    /// Trials of one variation that have the same question expect the same answer.
    pub(super) fn question(&self) -> Question {
        let ours = self.arguments(self.at);
        let dtype = |name| match self.conversions().iter().find(|it| it.input == name) {
            Some(it) if it.to != it.from => Some(it.to),
            // A rival's own type says in which its inputs are drawn.
            _ if matches!(self.oracle, Oracle::AnswerOf(_)) => None,
            other => other.map(|it| it.to).or(ours.drawn_type(name)),
        };
        let types = ours.inputs().filter_map(|arg| Some((arg.name, dtype(arg.name)?)));
        let packings =
            self.conversions().iter().filter_map(|it| Some((it.input, it.packing?.identity())));
        Question { oracle: self.oracle, types: types.collect(), packings: packings.collect() }
    }

    fn consult(&self, variation: Variation<'_>, config: Option<&Config>) -> Attempt<Answer> {
        // The oracle gets the values that the member got, so that their rounding hides no error of its own.
        let conversions = self.conversions();
        let sharing = if conversions.is_empty() { variation.sharing } else { Sharing::Nobody };
        let variation = Variation { conversions: Some(conversions), sharing, ..variation };
        let answer = match self.oracle {
            Oracle::AnswerOf(rival) => self.members[rival].contender.answer(variation),
            Oracle::ReferenceOf(owner) => {
                self.members[self.at].contender.blame().reference_step(|| {
                    let on = ReferenceInputs::new(
                        self.arguments(owner),
                        self.arguments(self.at),
                        variation,
                    );
                    let on = ReferenceInputs { config: config.unwrap_or(on.config), ..on };
                    Ok(self.compacted(ReferenceCall::first_that_fits(on)?.call()?).into())
                })
            }
        };
        if conversions.iter().any(|it| it.packing.is_some()) {
            self.as_if_packed(answer?)
        } else {
            answer
        }
    }

    /// What is left of an oracle's answer in the blocks that the member writes.
    fn as_if_packed(&self, mut answer: Answer) -> Attempt<Answer> {
        for (index, part) in answer.data.0.iter_mut().enumerate() {
            let is_packed = matches!(self.oracle, Oracle::AnswerOf(rival) if self.arguments(rival).packing_of_output(index).is_some());
            let Some(packing) =
                self.arguments(self.at).packing_of_output(index).filter(|_| !is_packed)
            else {
                continue;
            };
            // A reference may give its values in one flat list, and a format may depend on the rows.
            let name = self.arguments(self.at).answer_names.get().map(|names| names[index]);
            let ours = self.arguments(self.at).tensors().find(|(arg, _)| Some(arg.name) == name);
            let mut values = part.clone().into_dense()?;
            if let Some((_, info)) =
                ours.filter(|(_, it)| values.shape == [it.shape.iter().product::<usize>()])
            {
                values.shape.clone_from(&info.shape);
            }
            *part = self.members[self.at]
                .contender
                .blame()
                .reference_step(|| Ok(packing.round(values)?))?
                .into();
        }
        Ok(answer)
    }

    /// A large answer in `f64` is kept in `f32` if no more precision is compared with it.
    fn compacted(&self, Data(parts): Data) -> Data {
        let is_single = |it: &DType| *it == DType::F32 || is_narrow(*it);
        let ours = self.members.iter().filter_map(|it| it.contender.arguments().answer_types.get());
        let is_enough = ours.clone().next().is_some() && ours.flatten().all(is_single);
        let compact = |part: Part| {
            let is_large = part.dtype() == DType::F64 && part.bytes() > LARGE_ANSWER_BYTES;
            if is_large && is_enough { part.cast(DType::F32) } else { part }
        };
        Data(parts.into_iter().map(compact).collect())
    }

    /// The oracle's contender, unless it is a reference.
    pub(super) fn oracle_name(&self) -> Option<&'t str> {
        let Oracle::AnswerOf(rival) = self.oracle else { return None };
        Some(&self.members[rival].seen.case.contender)
    }

    /// As [`Self::judge`], with the oracle's name in front of a mismatch.
    pub(super) fn verdict(&self, answer: &Answer, expected: &Answer) -> Judgement {
        let mut judgement = self.judge(answer, expected);
        if let Err(Failure { cause: Cause::WrongAnswer, reason }) = &mut judgement.outcome {
            *reason = match self.oracle_name() {
                _ if self.oracle == Oracle::AnswerOf(self.at) => {
                    format!("two calls gave different outputs: {reason}")
                }
                Some(rival) => format!("differs from `{rival}`: {reason}"),
                None => format!("differs from the reference: {reason}"),
            };
        }
        judgement
    }

    pub(super) fn judge(&self, answer: &Answer, expected: &Answer) -> Judgement {
        let judgement = self.compare(answer, expected);
        if judgement.outcome.is_ok() || !self.may_have_duplicates() {
            return judgement;
        }
        // A kernel may add duplicates in their own type, where they round or wrap, or in a wider one.
        let other =
            Self { variation: Variation { sums_as_drawn: true, ..self.variation }, ..*self };
        let second = other.expected().map(|expected| other.compare(answer, &expected));
        second.ok().filter(|second| second.outcome.is_ok()).unwrap_or(judgement)
    }

    fn may_have_duplicates(&self) -> bool {
        let mut sparse =
            self.members[self.at].seen.case.inputs.values().flat_map(|info| &info.sparse);
        matches!(self.oracle, Oracle::ReferenceOf(_)) && sparse.any(|it| !it.is_coalesced)
    }

    fn compare(&self, answer: &Answer, expected: &Answer) -> Judgement {
        let [ours, baseline] = [self.at, 0].map(|at| self.arguments(at).case.function);
        if let Some(make) = ours.compare.or(baseline.compare) {
            let blame = self.members[self.at].contender.blame();
            let compare =
                || Ok(make()(answer.data.clone(), expected.data.clone(), &|| self.inputs())?);
            let objection = blame.reference_step(compare);
            let outcome =
                objection.and_then(|it| it.map_or(Ok(()), |why| Err(Cause::WrongAnswer.with(why))));
            return Judgement { outcome, deviation: None, is_in_doubt: false };
        }
        let recompute = |nudge: &Nudge| Ok(self.nudged(nudge)?.data);
        let mut judge = Judge {
            extent: if matches!(self.rigor, Rigor::ShortSums) {
                Extent::default()
            } else {
                self.extent()
            },
            input_dtype: coarsest(self.input_types()),
            minds_order: true,
            recompute: Some(&recompute),
            move_params: Some(&|visit| self.move_params(visit)),
            leniency: if let Rigor::Lenient(leniency) = self.rigor { Some(leniency) } else { None },
            is_its_own_oracle: self.oracle == Oracle::AnswerOf(self.at),
            are_both_inexact: matches!(self.rigor, Rigor::BothInexact),
            own_tolerances: &Vec::from_iter(
                (0..expected.data.0.len()).map(|index| self.own_tolerance(index, answer, expected)),
            ),
            ..Judge::plain(self.tolerance(answer, expected))
        };
        let outcome = judge.compare(&answer.data, &expected.data, &answer.names);
        let outcome = outcome.map_err(|mismatch| Cause::WrongAnswer.with(mismatch.to_string()));
        Judgement { outcome, deviation: judge.deviation, is_in_doubt: judge.is_in_doubt }
    }

    /// The member's own, or else the op's.
    fn tolerance(&self, answer: &Answer, expected: &Answer) -> Tolerance {
        let [ours, baseline] = [self.at, 0].map(|at| self.arguments(at));
        let Function { tolerance, template, .. } = *ours.case.function;
        let is_own =
            tolerance != Tolerance::DEFAULT && template.is_none_or(|it| it.tolerance != tolerance);
        self.widened(tolerance.or(baseline.case.function.tolerance), is_own, answer, expected)
    }

    /// What the attribute of the output at this position declares. A rival may return that output.
    fn own_tolerance(&self, index: usize, answer: &Answer, expected: &Answer) -> Option<Tolerance> {
        let [ours, baseline] = [self.at, 0].map(|at| self.arguments(at));
        let written =
            || baseline.args.iter().filter(|arg| arg.as_answer().is_some()).map(|arg| arg.name);
        let name = answer.names.get(index).copied().or_else(|| written().nth(index))?;
        let declared = |it: &ArgumentBuilder| it.case.function.tolerance_of(name);
        let tolerance = declared(ours).or(declared(baseline))?;
        Some(self.widened(tolerance, declared(baseline) != Some(tolerance), answer, expected))
    }

    /// An op's tolerance is widened if the member works in a narrower type than the baseline. Any is, if a rival that
    /// does has to serve as its oracle.
    fn widened(
        &self,
        tolerance: Tolerance,
        is_own: bool,
        answer: &Answer,
        expected: &Answer,
    ) -> Tolerance {
        let [ours, baseline] = [self.at, 0].map(|at| self.arguments(at));
        // With inputs that are no longer doubles, it may compute in single precision.
        let is_single = ours
            .case
            .conversions
            .iter()
            .any(|it| it.rounds() && it.from.epsilon() == DType::F64.epsilon());
        let narrow =
            coarsest(answer.data.0.iter().map(Part::dtype).chain(is_single.then_some(DType::F32)));
        let usual = match &self.members[0].truth {
            Some(truth) => coarsest(truth.dtypes.iter().copied()),
            // What a baseline that was not called returns is not known, so its arguments have to tell.
            None => {
                let is_told = baseline.has_outs() || is_single || narrow.is_some_and(is_narrow);
                let args = baseline
                    .args
                    .iter()
                    .filter(|arg| is_told && arg.role.is_out() == baseline.has_outs());
                coarsest(args.filter_map(|arg| arg.form.dtype))
            }
        };
        let has_stand_in =
            matches!(self.oracle, Oracle::AnswerOf(rival) if rival > 0 && rival != self.at);
        let of_oracle = expected.data.0.iter().map(Part::dtype).filter(|_| has_stand_in);
        let narrow = coarsest(of_oracle.chain(narrow.filter(|_| !is_own && self.at > 0)));
        match narrow.zip(usual.and_then(DType::epsilon)) {
            Some((narrow, usual)) if narrow.epsilon().is_some_and(|it| it > usual) => {
                tolerance.widened_for(narrow)
            }
            _ => tolerance,
        }
    }

    pub(super) fn input_types(&self) -> impl Iterator<Item = DType> {
        let ours = self.arguments(self.at);
        ours.inputs().filter_map(|arg| ours.drawn_type(arg.name))
    }

    fn inputs(&self) -> Result<Data> {
        let ours = self.arguments(self.at);
        let parts = ours.inputs().map(|arg| ours.parts(arg, self.variation).map(Data));
        parts.collect()
    }

    /// Calls the reference with each of its numeric parameters a little larger, and a little smaller.
    fn move_params(&self, visit: &mut dyn FnMut(Data, f64)) {
        let Oracle::ReferenceOf(owner) = self.oracle else { return };
        let on =
            ReferenceInputs::new(self.arguments(owner), self.arguments(self.at), self.variation);
        let params = guarded(|| ReferenceCall::first_that_fits(on))
            .map(|call| call.params)
            .unwrap_or_default();
        for (name, sign) in params.into_iter().flat_map(|name| [(name, 1), (name, -1)]) {
            let (moved, change) = match on.config.find(name) {
                // A small whole number is more likely a size or a mode, whose rounding has no effect.
                Some(&Value::Int(value)) if value.abs() >= 64 => {
                    (Value::Int(value + sign), 1.0 / value.abs() as f64)
                }
                Some(&Value::Float(value)) => {
                    (Value::Float(value * (1.0 + 1e-5 * sign as f64)), 1e-5)
                }
                _ => continue,
            };
            let mut config = on.config.clone();
            config.set(name, moved);
            if let Ok(answer) = self.consult(self.variation, Some(&config)) {
                visit(answer.data, change.max(LEAST_PARAM_CHANGE));
            }
        }
    }

    pub(super) fn extent(&self) -> Extent {
        self.members[self.at].extent()
    }
}
