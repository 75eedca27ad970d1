//! What an experiment is made of.

use opbench_runtime::measure::{Comparison, Tier};
use opbench_runtime::plan::{Cache, CaseKey, Feed, Options};
use opbench_runtime::protocol::Named;

use super::stopping::StopRule;
use crate::results::Label;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct BuildId(pub(super) usize);

/// The build that is running.
pub(crate) const OURS: BuildId = BuildId(0);

/// One of the forms in which a run has its cases: a build of the working tree, at a tier of vector instructions.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Form {
    pub(crate) build: BuildId,
    pub(crate) tier: Tier,
    /// What it adds to the ids.
    pub(crate) label: Label,
}

impl Form {
    pub(super) fn setting(&self, options: &Options) -> Setting {
        Setting { build: self.build, tier: self.tier, ..Setting::of(options) }
    }
}

impl Default for Form {
    fn default() -> Self {
        Self { build: OURS, tier: Tier::Native, label: Label::default() }
    }
}

/// All that a process is started with. Arms that have one setting can share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Setting {
    pub(super) build: BuildId,
    pub(super) tier: Tier,
    /// `None` is the code as it was linked. The engine chooses the others.
    pub(super) placement: Option<usize>,
    pub(super) threads: usize,
    pub(super) cache: Cache,
    pub(super) has_one_arena: bool,
}

impl Setting {
    pub(super) fn of(options: &Options) -> Self {
        Self {
            build: OURS,
            tier: Tier::Native,
            placement: None,
            threads: options.threads,
            cache: options.cache,
            has_one_arena: options.has_one_arena,
        }
    }

    pub(super) fn applied_to(self, options: &Options) -> Options {
        Options {
            threads: self.threads,
            cache: self.cache,
            has_one_arena: self.has_one_arena,
            ..options.clone()
        }
    }
}

/// One case in one setting.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Arm {
    pub(super) case: Named,
    pub(super) setting: Setting,
    pub(super) is_on_gpu: bool,
}

impl Arm {
    pub(super) fn fed(&self, feed: &Feed) -> Self {
        Self { case: Named { feed: feed.clone(), ..self.case.clone() }, ..*self }
    }

    /// Whether the two are one case in one setting, on whatever values. A kernel need not work on a tweaked argument.
    pub(super) fn is(&self, other: &Self) -> bool {
        let is_tweaked = other.case.feed.tweak.as_ref().is_some_and(|it| !it.is_control);
        (&self.case.id, &self.case.peer, self.setting)
            == (&other.case.id, &other.case.peer, other.setting)
            && !is_tweaked
    }

    /// The id that its observations have.
    pub(super) fn id(&self) -> CaseKey {
        self.case
            .peer
            .as_ref()
            .map_or_else(|| self.case.id.clone(), |name| self.case.id.of_rival(name))
    }

    /// A case of another build, run as this one is.
    pub(super) fn in_build(&self, build: BuildId, id: &CaseKey) -> Self {
        let case = Named { id: id.clone(), peer: None, feed: self.case.feed.clone() };
        Self { case, setting: Setting { build, ..self.setting }, ..*self }
    }
}

pub(super) struct Experiment {
    pub(super) arms: Vec<Arm>,
    pub(super) pairs: Vec<Pair>,
    pub(super) method: Method,
    pub(super) until: StopRule,
}

/// Two arms whose ratio is wanted.
pub(super) struct Pair {
    /// The first one's time is divided by the second's.
    pub(super) arms: [usize; 2],
    /// What one process has shown already.
    pub(super) as_linked: Option<Comparison>,
}

/// How each launch is made.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Method {
    /// The time for each arm.
    pub(super) sample_ns: f64,
    pub(super) renewal: Renewal,
    /// Whether each arm has a process of its own, which is paused between its samples. Then its threads
    /// cannot slow another arm.
    pub(super) is_isolated: bool,
    /// Whether an arm is known to have rare slow calls.
    pub(super) has_spikes: bool,
}

/// What is new in each launch. A process has a lasting bias, from where its code and its data land.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Renewal {
    /// The processes, and the placement of their code.
    Moving,
    /// The processes. Those that have opened a GPU are kept all the same.
    Restarting,
    /// Only the inputs. This is for glances.
    Reopening,
}
