//! Running the probes on a group, and marking the members that miss.

use std::rc::Rc;
use std::time::Instant;

use super::admission::{can_hold, is_sound, oracle_for};
use super::duty::Oracle;
use super::member::Member;
use super::probes::{PROBES, Probe, ProbeData};
use super::suspect::{Dissent, Poll};
use super::trial::{Question, Rigor, Trial};
use crate::base::{Cause, Failure, join};
use crate::check::Leniency;
use crate::contender::{Answer, ArgumentCache};
use crate::input::{Layouts, Placement, Sharing, Variation};
use crate::plan::Options;
use crate::protocol::{Crash, Fragility, Progress};
use crate::registry::Weakness;
use crate::tensor::Stress;

/// No probe starts that would take probing past this share of `--max-time` for each case, or the seconds below.
const BUDGET_SHARE: f64 = 0.12;
const LEAST_SECONDS: f64 = 0.01;
/// Each config draws its own, so a hunt tries many.
const LAYOUTS_IN_A_HUNT: u8 = 2;

pub(super) struct Probing<'p> {
    pub(super) options: &'p Options,
    pub(super) progress: &'p Progress,
    pub(super) cache: &'p ArgumentCache,
    /// Those of earlier attempts at this group.
    pub(super) crashes: &'p [Crash],
    /// After this many seconds a step counts as a hang.
    pub(super) timeout: usize,
    /// About how long one probe takes.
    pub(super) seconds_each: f64,
}

impl Probing<'_> {
    pub(super) fn run(&self, members: &mut [Member<'_>]) {
        let is_probed = |it: &Member<'_>| !it.is_dropped() || self.options.probes_fully;
        let cases = members.iter().filter(|it| it.is_selected && is_probed(it)).count();
        let seconds = (BUDGET_SHARE * self.options.max_time).max(LEAST_SECONDS) * cases as f64;
        let start = Instant::now();
        // The random layouts cover the fixed ones, and tell which argument is at fault.
        let is_wanted =
            |probe: &Probe| !self.options.tries_layouts || probe.weaknesses != [Weakness::Strides];
        for (index, probe) in PROBES.iter().enumerate().filter(|(_, it)| is_wanted(it)) {
            let probed = (0..members.len()).filter(|&at| is_probed(&members[at]));
            let tried =
                Vec::from_iter(probed.filter_map(|at| Some((at, oracle_for(probe, members, at)?))));
            // With no driver, a crash would end the run, and these are meant to cause one.
            let is_unsafe =
                matches!(probe.data, ProbeData::Memory(_)) && !self.progress.is_watched();
            let has_crashed = self.crashes.iter().any(|crash| crash.activity.probe == Some(index));
            let is_owed = has_crashed
                || (self.options.tries_layouts
                    && probe.layouts().is_some_and(|it| it.number() < LAYOUTS_IN_A_HUNT));
            let is_late = start.elapsed().as_secs_f64() + self.seconds_each > seconds && !is_owed;
            if (is_unsafe || is_late) && !self.options.probes_fully {
                for (at, _) in tried {
                    let unprobed = &mut members[at].seen.unprobed;
                    unprobed.extend(Some(probe.weaknesses[0]).filter(|it| !unprobed.contains(it)));
                }
            } else if !tried.is_empty() {
                self.cache.clear();
                self.progress.probe.set(Some((index, self.timeout)));
                for (at, reason) in self.misses(index, members, &tried) {
                    let fragility = match probe.layouts() {
                        Some(layouts) => self.name_the_layout(index, layouts, members, at, reason),
                        None => Fragility {
                            cause: probe.weaknesses[0],
                            reason: format!("{}: {reason}", probe.circumstances),
                            arguments: Vec::new(),
                        },
                    };
                    members[at].mark(fragility);
                }
                self.progress.probe.set(None);
            }
            if members.iter().any(|member| member.contender.blame().broke_gpu().is_some()) {
                break;
            }
        }
        self.cache.clear();
    }

    /// How a member, or its reference, crashed in this probe on an earlier attempt.
    fn crash(&self, index: usize, member: &Member<'_>, is_reference: bool) -> Option<&Crash> {
        let position = member.contender.blame().position;
        self.crashes.iter().find(|Crash { activity, .. }| {
            let is_it = if is_reference {
                activity.is_reference
            } else {
                !activity.is_reference && position.is_some() && activity.case == position
            };
            activity.probe == Some(index) && is_it
        })
    }

    /// The members that miss, each with its reason.
    fn misses(
        &self,
        index: usize,
        members: &[Member<'_>],
        tried: &[(usize, Oracle)],
    ) -> Vec<(usize, String)> {
        let probe = &PROBES[index];
        let mut known: Vec<(Question, Option<Rc<Answer>>)> = Vec::new();
        let (mut misses, mut poll, mut polled) = (Vec::new(), Poll::default(), None);
        for &(at, oracle) in tried {
            let truth = members[at].truth.as_ref().expect("only such members are tried");
            let keeps_ties = probe.data == ProbeData::Values(Stress::Ties);
            let rigor = Rigor::Lenient(Leniency { timed: &truth.expected.data, keeps_ties });
            let trial = Trial { members, at, oracle, variation: probe.variation(), rigor };
            let ProbeData::Values(stress) = probe.data else {
                let trial = Trial { variation: Variation::TIMED, ..trial };
                let miss = self.miss(index, probe.variation(), trial, &truth.expected);
                misses.extend(miss.map(|(reason, _)| (at, reason)));
                continue;
            };
            let question = trial.question();
            let index_of_known =
                known.iter().position(|(it, _)| *it == question).unwrap_or_else(|| {
                    known.push((
                        question,
                        self.sound_expectation(index, stress, trial).map(Rc::new),
                    ));
                    known.len() - 1
                });
            let expected = known[index_of_known].1.as_ref();
            let Some(expected) = expected.filter(|expected| can_hold(truth, expected)) else {
                continue;
            };
            let miss = self.miss(index, probe.variation(), trial, expected);
            if matches!(oracle, Oracle::AnswerOf(rival) if !members[rival].is_named) {
                polled = Some(trial);
                poll.agreeing += usize::from(miss.is_none());
            }
            if let Some((reason, answer)) = miss {
                misses.push((at, reason));
                poll.differing
                    .extend(answer.filter(|_| polled.is_some()).map(|answer| (at, answer)));
            }
        }
        if let Some(trial @ Trial { oracle: Oracle::AnswerOf(baseline), .. }) = polled
            && let Some(Dissent { members: right, names }) = poll.dissent(trial)
        {
            misses.retain(|(at, _)| !right.contains(at));
            misses.push((
                baseline,
                format!(
                    "{names} agree with each other against it, so this baseline is the suspect"
                ),
            ));
        }
        misses
    }

    /// Keeps only the changes of layout that a miss needs, and says how to declare them.
    fn name_the_layout(
        &self,
        index: usize,
        mut layouts: Layouts,
        members: &[Member<'_>],
        at: usize,
        mut reason: String,
    ) -> Fragility {
        let (member, arguments) = (&members[at], members[at].contender.arguments());
        let variation = |layouts| Variation {
            placement: Placement::Drawn(layouts),
            sharing: Sharing::Nobody,
            ..Variation::TIMED
        };
        // Each further crash would cost a new worker.
        let has_crashed = self.crash(index, member, false).is_some();
        if let Some(truth) = member.truth.as_ref().filter(|_| !has_crashed) {
            let rigor = Rigor::Lenient(Leniency { timed: &truth.expected.data, keeps_ties: false });
            let trial =
                Trial { members, at, oracle: truth.oracle, variation: Variation::TIMED, rigor };
            layouts = layouts.simplest(arguments.tensor_count(), |simpler| {
                let miss = self.miss(index, variation(simpler), trial, &truth.expected);
                miss.map(|(why, _)| reason = why).is_some()
            });
        }
        let cause =
            if layouts.changes_only_offsets() { Weakness::Alignment } else { Weakness::Strides };
        let changes = arguments.changed_layouts(variation(layouts));
        let keys = changes.iter().map(|(name, keys)| format!("`{name}` at {keys}"));
        let circumstances = match changes.is_empty() {
            true => PROBES[index].circumstances.to_owned(),
            false => format!("with {}", join(keys, ", and ")),
        };
        let blamed = changes.iter().filter(|_| !has_crashed).map(|(name, _)| (*name).to_owned());
        Fragility {
            cause,
            reason: format!("{circumstances}: {reason}"),
            arguments: blamed.collect(),
        }
    }

    /// Why the member misses, if it does, and its answer if it gave one.
    fn miss(
        &self,
        index: usize,
        variation: Variation<'_>,
        trial: Trial<'_>,
        expected: &Answer,
    ) -> Option<(String, Option<Answer>)> {
        let member = &trial.members[trial.at];
        if let Some(crash) = self.crash(index, member, false) {
            return Some((crash.failure.reason.clone(), None));
        }
        // If the oracle crashed while this member was judged, the probe tells nothing.
        if self.has_oracle_crashed(index, trial) {
            return None;
        }
        let answer = member.contender.answer(variation);
        member.contender.arguments().free_its_own();
        match answer {
            Err(Failure { cause: Cause::Skip, .. }) => None,
            Err(failure) => Some((failure.reason, None)),
            Ok(answer)
                if std::ptr::eq(expected, &*member.truth.as_ref()?.expected)
                    && member.truth.as_ref()?.fingerprint == answer.fingerprint() =>
            {
                None
            }
            Ok(answer) => {
                let failure = trial.verdict(&answer, expected).outcome.err();
                failure
                    .filter(|it| it.cause == Cause::WrongAnswer)
                    .map(|it| (it.reason, Some(answer)))
            }
        }
    }

    fn has_oracle_crashed(
        &self,
        index: usize,
        Trial { members, at, oracle, .. }: Trial<'_>,
    ) -> bool {
        let is_rival_gone = |rival: usize| {
            matches!(PROBES[index].data, ProbeData::Values(_))
                && self.crash(index, &members[rival], false).is_some()
        };
        self.crash(index, &members[at], true).is_some()
            || matches!(oracle, Oracle::AnswerOf(rival) if is_rival_gone(rival))
    }

    /// The oracle's answer, if that is finite and can be trusted.
    fn sound_expectation(&self, index: usize, stress: Stress, trial: Trial<'_>) -> Option<Answer> {
        if self.has_oracle_crashed(index, trial) {
            return None;
        }
        trial.expected().ok().filter(|expected| is_sound(stress, trial, expected))
    }
}
