//! Running the probes on a group, and marking the members that miss.
//!
//! The `table` lists them, and `admission` says for whom each counts. `values` and `memory` compare answers as the
//! checks do. `nan`, `bias` and `terms` have judgements of their own, and `elsewhere` needs a new process.

mod admission;
mod bias;
mod elsewhere;
mod memory;
mod nan;
mod table;
mod terms;
mod values;

use std::time::Instant;

use self::admission::{is_selective, oracle_for};
use self::table::{Method, PROBES, Probe};
use super::duty::Oracle;
use super::member::Member;
use super::trial::{Rigor, Trial};
use crate::base::{Cause, Failure, unique};
use crate::check::Leniency;
use crate::contender::{Answer, ArgumentCache};
use crate::input::{Placement, Variation};
use crate::plan::{Coverage, Options};
use crate::protocol::{Crash, Fragility, Progress};

/// No probe starts that would take probing past this share of `--max-time` for each case, or the seconds below.
const BUDGET_SHARE: f64 = 0.12;
const LEAST_SECONDS: f64 = 0.01;
/// About how long a new process takes to start and to give an answer, beyond building its inputs.
const PROCESS_SECONDS: f64 = 0.01;
/// The same for one that opens a GPU, and compiles its kernels.
const CUDA_PROCESS_SECONDS: f64 = 1.0;
const SEVERAL_CORES: f64 = 1.2;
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
    /// About how long one call of each member takes, with its inputs and its oracle.
    pub(super) seconds_each: f64,
}

/// One probe of one group.
#[derive(Clone, Copy)]
struct Round<'r> {
    probing: &'r Probing<'r>,
    index: usize,
    members: &'r [Member<'r>],
}

/// What a probe has found against a member.
enum Miss {
    Fragile(Fragility),
    Wrong(String),
    /// The probe could not be made.
    Untried,
}

/// Some members' positions, each with its oracle.
type Tried = [(usize, Oracle)];

impl Probing<'_> {
    pub(super) fn run(&self, members: &mut [Member<'_>]) {
        let Options { probes_fully, tries_layouts, coverage, max_time, .. } = *self.options;
        let is_probed = |it: &Member<'_>| !it.is_dropped() || probes_fully;
        let cases = members.iter().filter(|it| it.is_selected && is_probed(it)).count();
        let seconds = (BUDGET_SHARE * max_time).max(LEAST_SECONDS) * cases as f64;
        let is_on_gpu = members.iter().any(|it| it.seen.case.is_on_gpu());
        let start = Instant::now();
        // The random layouts cover these fixed ones, and tell which argument is at fault.
        let is_covered = |probe: &Probe| {
            use Placement::{Padded, Stepped, Transposed};
            tries_layouts && matches!(probe.method, Method::Memory(Stepped | Transposed | Padded))
        };
        // Each comparison with another build has that dump its answer, and must not pay for opening the card twice.
        let is_too_slow = |probe: &Probe| {
            is_on_gpu && self.options.dump.is_some() && matches!(probe.method, Method::History)
        };
        for (index, probe) in
            PROBES.iter().enumerate().filter(|(_, it)| !is_covered(it) && !is_too_slow(it))
        {
            let probed = (0..members.len()).filter(|&at| is_probed(&members[at]));
            let mut tried =
                Vec::from_iter(probed.filter_map(|at| Some((at, oracle_for(probe, members, at)?))));
            let is_late = start.elapsed().as_secs_f64() + self.seconds_for(probe, cases, is_on_gpu)
                > seconds
                && !self.is_owed(index);
            if is_late && coverage == Coverage::Elsewhere {
                tried.retain(|&(at, _)| self.has_no_stand_in(probe, &members[at], seconds));
            }
            let misses = match probe.method {
                _ if tried.is_empty() => continue,
                // With no driver, a crash would end the run, and these are meant to cause one.
                Method::Memory(_) if !self.progress.is_watched() && !probes_fully => {
                    untried(&tried)
                }
                _ if is_late && coverage == Coverage::Partial => untried(&tried),
                _ => {
                    self.cache.clear();
                    self.progress.probe.set(Some((index, self.timeout)));
                    let misses = Round { probing: self, index, members }.misses(&tried);
                    self.progress.probe.set(None);
                    misses
                }
            };
            for (at, miss) in misses {
                let unprobed = &mut members[at].seen.unprobed;
                match miss {
                    Miss::Untried => unprobed
                        .extend(probe.weaknesses.first().filter(|it| !unprobed.contains(it))),
                    Miss::Fragile(fragility) => members[at].mark(fragility),
                    Miss::Wrong(reason) => members[at].stop(Cause::WrongAnswer.with(reason)),
                }
            }
            if members.iter().any(|member| member.contender.blame().broke_gpu().is_some()) {
                break;
            }
        }
        self.cache.clear();
    }

    /// Whether a probe runs however long it takes.
    fn is_owed(&self, index: usize) -> bool {
        let Options { probes_fully, tries_layouts, coverage, .. } = *self.options;
        // Several processes for each of thousands of configs would take too long for a test.
        let starts_processes = matches!(PROBES[index].method, Method::Threads | Method::History);
        (probes_fully && !starts_processes)
            || coverage == Coverage::Owed
            // Whether a case is wrong must not depend on the time that is left.
            || matches!(PROBES[index].method, Method::Terms)
            || self.crashes.iter().any(|crash| crash.activity.probe == Some(index))
            || (tries_layouts && PROBES[index].layouts().is_some_and(|it| it.number() < LAYOUTS_IN_A_HUNT))
    }

    /// Whether a probe at another config says too little of this one. A kernel may use threads only at some sizes,
    /// and what a call leaves behind may harm only a larger shape, or only a smaller one.
    fn has_no_stand_in(&self, probe: &Probe, member: &Member<'_>, seconds: f64) -> bool {
        match probe.method {
            Method::Threads => member.seen.cores.is_some_and(|it| it > SEVERAL_CORES),
            Method::History => {
                self.options.times && self.seconds_each < seconds && !member.seen.case.is_on_gpu()
            }
            _ => false,
        }
    }

    fn seconds_for(&self, probe: &Probe, cases: usize, is_on_gpu: bool) -> f64 {
        match probe.method {
            Method::Values(changes) | Method::Sweep(changes) | Method::EachInput(changes) => {
                changes.len() as f64 * self.seconds_each
            }
            Method::History if is_on_gpu => CUDA_PROCESS_SECONDS,
            Method::Threads | Method::History => {
                3.0 * (self.seconds_each + PROCESS_SECONDS * cases as f64)
            }
            _ => self.seconds_each,
        }
    }
}

fn untried(tried: &Tried) -> Vec<(usize, Miss)> {
    tried.iter().map(|&(at, _)| (at, Miss::Untried)).collect()
}

impl<'r> Round<'r> {
    fn probe(&self) -> &'static Probe {
        &PROBES[self.index]
    }

    fn misses(&self, tried: &Tried) -> Vec<(usize, Miss)> {
        let each = |judge: &dyn Fn(Trial<'r>) -> Option<Miss>| {
            let miss = |&(at, oracle): &(usize, Oracle)| Some((at, judge(self.trial(at, oracle))?));
            tried.iter().filter_map(miss).collect()
        };
        match self.probe().method {
            Method::Values(changes) => self.on_values(changes, &[None], tried),
            Method::Sweep(changes) => {
                let is_swept = |&&(at, _): &&(usize, Oracle)| {
                    self.crash(at, false).is_some() || is_selective(&self.members[at])
                };
                self.on_values(
                    changes,
                    &[None],
                    &Vec::from_iter(tried.iter().filter(is_swept).copied()),
                )
            }
            Method::EachInput(changes) => {
                let inputs = tried
                    .iter()
                    .flat_map(|&(at, _)| self.members[at].contender.arguments().inputs());
                self.on_values(changes, &unique(inputs.map(|arg| Some(arg.name))), tried)
            }
            Method::Memory(placement) => each(&|trial| self.in_other_places(placement, trial)),
            Method::Nan => each(&|trial| self.with_a_nan(trial)),
            Method::Bias => each(&|trial| self.for_a_bias(trial)),
            Method::Terms => self.for_lost_terms(tried),
            Method::Threads => self.on_other_threads(tried),
            Method::History => self.after_other_shapes(tried),
        }
    }

    fn leniency(&self, at: usize) -> Leniency<'r> {
        Leniency::new(
            &self.members[at].truth.as_ref().expect("only such members are tried").expected.data,
        )
    }

    /// On the timed data.
    fn trial(&self, at: usize, oracle: Oracle) -> Trial<'r> {
        let rigor = Rigor::Lenient(self.leniency(at));
        Trial { members: self.members, at, oracle, variation: Variation::TIMED, rigor }
    }

    /// `details` go on from the probe's circumstances.
    fn fragile(&self, details: &str, reason: &str) -> Miss {
        let Probe { weaknesses, circumstances, .. } = self.probe();
        let reason = format!("{circumstances}{details}: {reason}");
        match weaknesses.first() {
            Some(&cause) => Miss::Fragile(Fragility { cause, reason, arguments: Vec::new() }),
            None => Miss::Wrong(reason),
        }
    }

    /// How a member, or its reference, crashed in this probe on an earlier attempt.
    fn crash(&self, at: usize, is_reference: bool) -> Option<&'r Crash> {
        let position = self.members[at].contender.blame().position;
        self.probing.crashes.iter().find(|Crash { activity, .. }| {
            let is_it = if is_reference {
                activity.is_reference
            } else {
                !activity.is_reference && position.is_some() && activity.case == position
            };
            activity.probe == Some(self.index) && is_it
        })
    }

    fn has_oracle_crashed(&self, Trial { at, oracle, .. }: Trial<'_>) -> bool {
        let is_rival_gone = |rival: usize| {
            !matches!(self.probe().method, Method::Memory(_)) && self.crash(rival, false).is_some()
        };
        self.crash(at, true).is_some()
            || matches!(oracle, Oracle::AnswerOf(rival) if is_rival_gone(rival))
    }

    /// The oracle's answer, unless it fails or has crashed.
    fn expected(&self, trial: Trial<'_>) -> Option<Answer> {
        (!self.has_oracle_crashed(trial)).then(|| trial.expected().ok())?
    }

    /// The member's answer. A crash of an earlier attempt is not repeated.
    fn answer(&self, at: usize, variation: Variation<'_>) -> Result<Answer, Failure> {
        if let Some(crash) = self.crash(at, false) {
            return Err(crash.failure.clone());
        }
        let answer = self.members[at].contender.answer(variation);
        self.members[at].contender.arguments().free_its_own();
        answer
    }

    /// Whether a failure counts even in a probe whose data the member may refuse.
    fn is_grave(&self, at: usize, failure: &Failure) -> bool {
        failure.cause == Cause::StrayWrite || self.crash(at, false).is_some()
    }

    /// Why the member misses on this variation, if it does, and its answer if it gave one.
    fn miss(
        &self,
        variation: Variation<'_>,
        trial: Trial<'_>,
        expected: &Answer,
    ) -> Option<(String, Option<Answer>)> {
        // If the oracle crashed while this member was judged, the probe tells nothing.
        if self.has_oracle_crashed(trial) && self.crash(trial.at, false).is_none() {
            return None;
        }
        let truth = self.members[trial.at].truth.as_ref()?;
        match self.answer(trial.at, variation) {
            Err(Failure { cause: Cause::Skip, .. }) => None,
            Err(failure) => Some((failure.reason, None)),
            Ok(answer)
                if std::ptr::eq(expected, &*truth.expected)
                    && truth.fingerprint == answer.fingerprint() =>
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
}
