//! All that needs a process.

use opbench_runtime::measure::{Profile, Series};
use opbench_runtime::plan::{CaseKey, Entry, Feed, Options, Selection, Step};
use opbench_runtime::protocol::{Activity, AnswerChange, Crash, Observation, Outcome};

use super::design::{Arm, BuildId, Method, Setting};
use crate::analysis::Sampled;
use crate::base::{Attempt, Cause, Failure};

pub(crate) trait Launcher {
    /// Nanoseconds since some fixed moment.
    fn now(&self) -> f64;

    /// Checks and times one group of the working tree, in one process.
    fn examine(
        &mut self,
        setting: Setting,
        options: &Options,
        cases: &[Entry],
        crashes: &[Crash],
        feed: &Feed,
    ) -> Result<Outcome, Setback>;

    /// Samples the arms in turn, briefly, and checks no answer.
    fn sample(&mut self, arms: &[Arm], method: Method) -> Result<Vec<Series>, Mishap>;

    /// Makes a model's calls in one process, for about `ns`. An arm whose calls were not made has no series.
    fn replay(
        &mut self,
        arms: &[Arm],
        lineups: &[Vec<Step>],
        ns: f64,
    ) -> Result<Vec<Option<Series>>, Mishap>;

    /// Calls an arm under the profiler for about `ns`, in a process that times nothing.
    fn profile(&mut self, arm: &Arm, ns: f64, traces: bool) -> Attempt<Profile>;

    /// Finds the code that a profile of this build refers to.
    fn read(&mut self, build: BuildId, profile: Profile) -> Sampled;

    /// Whether a build has any method but the plain one.
    fn takes_feeds(&self, build: BuildId) -> bool;

    /// The arm's feed, with the fresh values that its build finds it to need.
    fn needed_feed(&mut self, arm: &Arm) -> Attempt<Feed>;

    /// The first arm is of the working tree.
    fn compare_answers(&mut self, arms: [&Arm; 2]) -> Result<AnswerChange, Mishap>;

    /// Whether two arms that have been sampled have the same machine code, in all that they reach.
    fn have_same_code(&mut self, arms: [&Arm; 2]) -> bool;

    fn list(&mut self, build: BuildId, selection: &Selection) -> Attempt<Vec<CaseKey>>;

    /// Has another build choose among these variants of one function, as it would in a run of its own.
    fn best_variant(&mut self, variants: &[Arm], options: &Options) -> Attempt<CaseKey>;

    /// Ends the processes that were kept.
    fn retire(&mut self);
}

/// How an examination was cut short.
pub(crate) struct Setback {
    pub(super) crash: Box<Crash>,
    /// The position of a case whose thread may be what ended the process.
    pub(super) thread_owner: Option<usize>,
    /// What the worker had found by then.
    pub(super) faults: Vec<Observation>,
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self {
            crash: Box::new(Crash { activity: Activity::default(), failure }),
            thread_owner: None,
            faults: Vec::new(),
        }
    }
}

/// Why a launch gave nothing.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Mishap {
    /// The position of each arm that failed or was skipped. There is at least one.
    Stopped(Vec<(usize, Failure)>),
    /// A program did not start. No case has run.
    Unstarted(Failure),
    /// Two builds describe the inputs of a case differently.
    OtherInputs,
}

impl From<Mishap> for Failure {
    fn from(mishap: Mishap) -> Self {
        match mishap {
            Mishap::Stopped(mut all) => all.swap_remove(0).1,
            Mishap::Unstarted(failure) => failure,
            Mishap::OtherInputs => Cause::Other.with(mishap.reason().to_owned()),
        }
    }
}

impl Mishap {
    pub(super) fn of(arm: usize, failure: Failure) -> Self {
        Self::Stopped(vec![(arm, failure)])
    }

    pub(super) fn reason(&self) -> &str {
        match self {
            Self::Stopped(all) => &all[0].1.reason,
            Self::Unstarted(failure) => &failure.reason,
            Self::OtherInputs => "the other build has different inputs",
        }
    }
}
