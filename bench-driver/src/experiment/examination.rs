//! Checking and timing a group in a worker, so that a crash or a hang costs one case and not the run.

use opbench_runtime::measure::allocator;
use opbench_runtime::plan::{Entry, Involvement, Options};
use opbench_runtime::protocol::{Crash, Observation, Outcome};

use super::launcher::Setback;
use super::rig::Rig;
use super::study::Study;
use crate::base::Cause;

struct Examination<'a> {
    study: &'a mut Study,
    rig: &'a mut Rig,
    /// The positions of the cases whose threads would harm their rivals.
    apart: Vec<usize>,
    /// Each crash that a case's thread may have caused, with that case's position.
    unexplained: Vec<(usize, Crash)>,
}

/// What is taken from the observations of one worker, besides their faults.
#[derive(Clone, Copy)]
enum Purpose {
    Everything,
    Checks,
    /// Everything about the case at this position.
    Only(usize),
}

pub(crate) fn examine(study: &mut Study, rig: &mut Rig) {
    examine_as(&study.cases.clone(), study, rig);
}

/// `cases` are those of the study, each with the part that it has this time.
pub(super) fn examine_as(cases: &[Entry], study: &mut Study, rig: &mut Rig) {
    loop {
        let is_alike = examine_once(cases, study, rig);
        let needs_one_arena = !study.options.has_one_arena
            && rig.has_workers
            && allocator::state() == "warm"
            && study.dossiers.iter().any(|it| it.seen().has_cold_blocks);
        if is_alike && !needs_one_arena {
            return;
        }
        study.options.has_one_arena |= needs_one_arena;
    }
}

/// Returns whether all cases were timed on the same data. One that runs apart may need more than the others got.
fn examine_once(cases: &[Entry], study: &mut Study, rig: &mut Rig) -> bool {
    let mut examination = Examination { study, rig, apart: Vec::new(), unexplained: Vec::new() };
    examination.together(cases.to_vec(), Purpose::Everything);
    let draws = examination.study.feed.draws.clone();
    let apart = std::mem::take(&mut examination.apart);
    // Rivals that were timed without their baseline must match its answer all the same.
    if apart.contains(&0) && cases[0].info.baseline && !cases[0].has_reference {
        examination.together(cases.to_vec(), Purpose::Checks);
    }
    for at in apart.into_iter().filter(|&at| cases[at].part == Involvement::Selected) {
        let part = |(other, case): (usize, &Entry)| {
            let part = match case.part {
                Involvement::Selected if other == at => Involvement::Selected,
                Involvement::Selected | Involvement::Oracle if case.info.baseline => {
                    Involvement::Oracle
                }
                _ => part_aside(case),
            };
            Entry { part, ..case.clone() }
        };
        examination.together(cases.iter().enumerate().map(part).collect(), Purpose::Only(at));
    }
    examination.blame_thread_owners();
    study.feed.draws == draws
}

/// A baseline that does not run still lends its reference.
pub(super) fn part_aside(case: &Entry) -> Involvement {
    if case.info.baseline { Involvement::Lender } else { Involvement::Absent }
}

impl Examination<'_> {
    /// A case that takes the worker down fails alone, and its rivals run again in a new one. If that happens
    /// in a probe, all run again, and the case is only marked.
    fn together(&mut self, mut cases: Vec<Entry>, purpose: Purpose) {
        let options = match purpose {
            Purpose::Checks => Options { times: false, dump: None, ..self.study.options.clone() },
            _ => self.study.options.clone(),
        };
        let mut crashes = Vec::new();
        loop {
            for (case, dossier) in cases.iter_mut().zip(&self.study.dossiers) {
                if dossier.seen().fault().is_some() {
                    case.part = part_aside(case);
                }
            }
            if cases.iter().all(|case| case.part != Involvement::Selected) {
                return;
            }
            let intruder = match self.rig.launcher.examine(
                self.study.setting(),
                &options,
                &cases,
                &crashes,
                &self.study.feed,
            ) {
                Ok(Outcome { observations, feed, intruder: None, .. }) => {
                    self.study.include(&feed);
                    return self.take(observations, purpose);
                }
                Ok(Outcome { observations, intruder, .. }) => {
                    self.take_faults(&observations);
                    intruder
                }
                Err(setback) => self.survive(setback, &cases, &mut crashes),
            };
            if let Some(at) = intruder {
                self.apart.push(at);
                cases[at].part = part_aside(&cases[at]);
            }
        }
    }

    fn take(&mut self, observations: Vec<Observation>, purpose: Purpose) {
        self.study.examinations += 1;
        for seen in observations {
            match purpose {
                Purpose::Checks => self.study.dossier_for(&seen.case).add_checks(seen),
                Purpose::Only(at) if self.study.position(&seen.case.id) != Some(at) => {
                    self.take_faults(&[seen])
                }
                _ => self.study.add(seen, &mut self.rig.roofs),
            }
        }
    }

    fn take_faults(&mut self, observations: &[Observation]) {
        for seen in observations.iter().filter(|it| it.fault().is_some() || !it.fragile.is_empty())
        {
            self.study.dossier_for(&seen.case).add_faults(seen);
        }
    }

    /// Files a crash. Returns the position of a case that must run apart, if its thread may be the cause.
    fn survive(
        &mut self,
        setback: Setback,
        cases: &[Entry],
        crashes: &mut Vec<Crash>,
    ) -> Option<usize> {
        let Setback { crash, thread_owner, faults } = setback;
        let crash = *crash;
        self.take_faults(&faults);
        let Crash { activity, failure } = crash.clone();
        let is_running = |&at: &usize| {
            cases
                .get(at)
                .is_some_and(|it| matches!(it.part, Involvement::Selected | Involvement::Oracle))
        };
        let selected =
            Vec::from_iter((0..cases.len()).filter(|&at| cases[at].part == Involvement::Selected));
        let harms_another =
            |&owner: &usize| activity.case != Some(owner) && selected.iter().any(|&at| at != owner);
        if let Some(owner) = thread_owner.filter(is_running).filter(harms_another) {
            self.unexplained.push((owner, crash));
            return Some(owner);
        }
        let culprit = activity.case.filter(is_running);
        let is_new = crashes.iter().all(|earlier| earlier.activity != activity);
        if activity.probe.is_some() && is_new && (culprit.is_some() || activity.is_reference) {
            crashes.push(crash);
            return None;
        }
        let failure =
            if failure.cause == Cause::Skip { Cause::Other.with(failure.reason) } else { failure };
        let failure = if activity.is_reference {
            failure.context("its reference or comparison")
        } else {
            failure
        };
        for at in culprit.map_or(selected, |at| vec![at]) {
            self.study.dossiers[at].fail(failure.clone());
        }
        None
    }

    /// For the crashes that did not happen again when the cases ran apart.
    fn blame_thread_owners(self) {
        for (owner, Crash { activity, failure }) in self.unexplained {
            let running =
                activity.case.and_then(|at| self.study.dossiers.get(at)).map(|it| it.seen());
            if running.is_none_or(|it| {
                it.fault().is_none() && (activity.probe.is_none() || it.fragile.is_empty())
            }) {
                self.study.dossiers[owner]
                    .fail(failure.context("while a thread that it had started was running"));
            }
        }
    }
}
