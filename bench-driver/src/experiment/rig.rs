//! What experiments run on. Every fault that one sees is filed here, so no caller can lose it.

use opbench_runtime::measure::Roofs;
use opbench_runtime::plan::Options;
use opbench_runtime::protocol::AnswerChange;

use super::design::{Arm, Experiment, Method, Renewal};
use super::dossier::Dossier;
use super::engine::{Evidence, run};
use super::launcher::{Launcher, Mishap};
use super::study::Study;
use crate::analysis::Sampled;
use crate::base::{Attempt, Cause};

/// For a case with spikes, a launch has time for this many calls, so that it meets some.
const CALLS_FOR_SPIKES: f64 = 60.0;

pub(crate) struct Rig {
    pub(super) launcher: Box<dyn Launcher>,
    pub(super) roofs: Roofs,
    /// False under `--in-process`.
    pub(crate) has_workers: bool,
}

impl Rig {
    pub(crate) fn new(launcher: impl Launcher + 'static, has_workers: bool) -> Self {
        Self { launcher: Box::new(launcher), roofs: Roofs::default(), has_workers }
    }

    /// Makes sure that the next group gets a fresh process.
    pub(crate) fn retire(&mut self) {
        self.launcher.retire();
    }

    /// `studies` hold the dossiers of this build's arms.
    pub(super) fn conduct(&mut self, experiment: &Experiment, studies: &mut [Study]) -> Evidence {
        let evidence = run(experiment, &mut *self.launcher);
        for (at, failure) in &evidence.stops {
            let dossiers = studies.iter_mut().flat_map(|study| &mut study.dossiers);
            let at_fault = dossiers.filter(|it| it.arm.is(&experiment.arms[*at]));
            at_fault.for_each(|it| {
                it.fail(failure.clone().context("when it was timed again in another process"))
            });
        }
        evidence
    }

    /// A failure that the profiler may have caused is no fault of the case.
    pub(super) fn profile(
        &mut self,
        arm: &Arm,
        ns: f64,
        traces: bool,
        study: &mut Study,
    ) -> Attempt<Sampled> {
        let outcome = self.launcher.profile(arm, ns, traces);
        if let Err(failure) = &outcome
            && !matches!(
                failure.cause,
                Cause::Signal(libc::SIGTRAP | libc::SIGPROF) | Cause::Timeout
            )
        {
            let at_fault = study.dossiers.iter_mut().filter(|it| it.arm.is(arm));
            at_fault.for_each(|it| {
                it.fail(failure.clone().context("when it was sampled in another process"))
            });
        }
        outcome.map(|profile| self.launcher.read(arm.setting.build, profile))
    }

    pub(super) fn compare_answers(
        &mut self,
        ours: &mut Dossier,
        theirs: &Arm,
    ) -> Result<AnswerChange, Mishap> {
        let outcome = self.launcher.compare_answers([&ours.arm, theirs]);
        if let Err(Mishap::Stopped(stops)) = &outcome
            && let [(0, failure), ..] = &stops[..]
        {
            ours.fail(failure.clone().context("when it was called again in another process"));
        }
        outcome
    }
}

/// A peer's code stays where it is, but that of its rival can still be moved.
pub(super) fn has_code_to_move(cases: &[&Dossier]) -> bool {
    cases.iter().any(|it| !it.seen().case.peer) && cases.iter().all(|it| !it.arm.is_on_gpu)
}

/// How these cases are launched, if each is to get at least `share` of `--max-time` in each launch.
pub(super) fn method_for(cases: &[&Dossier], share: f64, options: &Options) -> Method {
    let spiky_call_ns = cases.iter().filter_map(|it| it.series()?.mean_call_ns()).reduce(f64::max);
    let for_spikes = (CALLS_FOR_SPIKES * spiky_call_ns.unwrap_or(0.0)).min(options.budget().ns);
    let renewal = if has_code_to_move(cases) { Renewal::Moving } else { Renewal::Restarting };
    Method {
        sample_ns: for_spikes.max(share * options.budget().ns),
        renewal,
        is_isolated: cases.iter().any(|it| it.leaves_a_thread()),
        has_spikes: spiky_call_ns.is_some(),
    }
}
