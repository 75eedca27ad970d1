//! Running groups in a worker, so that a crash or a hang costs one case and not the run.

use super::runner::{Runner, put_in_order};
use crate::base::{Attempt, Cause, Context, Failure, capture_panics, gpu};
use crate::ipc::{Child, Progress, Reply, Request, start_worker, this_program};
use crate::params::Device;
use crate::plan::{Case, Options};
use crate::results::{Activity, Crash, Outcome, Record, Status};

pub(crate) struct Supervisor {
    options: Options,
    worker: Option<Child>,
    /// With `--in-process`, this runs the groups, and no worker is started.
    local: Option<Runner>,
}

/// Why a worker gave no records.
enum Setback {
    /// With what the worker was doing.
    Crash(Activity, Failure),
    /// The case at this position has left a thread that bears on the others.
    Intruder(usize),
}

impl Supervisor {
    pub(crate) fn new(options: Options, in_process: bool) -> Self {
        let mut local = in_process.then(Runner::default);
        local.iter_mut().for_each(|runner| runner.configure(options.clone()));
        // Whoever asks for one process is debugging, and may want a panic's backtrace.
        if in_process && std::env::var_os("RUST_BACKTRACE").is_none() {
            capture_panics();
        }
        Self { options, worker: None, local }
    }

    pub(crate) fn configure(&mut self, options: Options) {
        if self.options != options {
            let request = Request::Configure { options: options.clone(), progress: None };
            self.worker.take_if(|worker| worker.tell(&request).is_err());
            self.options = options;
        }
    }

    /// Runs a group. A case whose thread would harm its rivals runs apart from them.
    pub(crate) fn run(&mut self, group: &[Case]) -> Vec<Record> {
        if let Some(runner) = &self.local {
            let records = runner.run(group, &[]).into_records();
            gpu::release_memory();
            return records;
        }
        // Nothing that earlier groups did can then bear on the times. Peers and a CUDA context take seconds
        // to start, so a worker that has them is kept.
        let Options { times, measures_resources, ref peers, .. } = self.options;
        if times
            && measures_resources
            && peers.is_empty()
            && group.iter().all(|it| it.device == Device::Cpu)
        {
            self.worker = None;
        }
        let mut apart = Vec::new();
        let mut records = self.run_together(group.to_vec(), &mut apart);
        if apart.iter().any(|case| case.is_baseline && case.function.references.is_empty()) {
            self.check_against_baseline(group, &mut records);
        }
        for case in apart.into_iter().filter(|case| case.is_selected) {
            let baseline = group.first().filter(|first| first.is_baseline && first.id != case.id);
            let mut cases = Vec::from_iter(baseline.cloned());
            cases.iter_mut().for_each(|baseline| baseline.is_selected = false);
            cases.push(case.clone());
            let own = self.run_together(cases, &mut Vec::new());
            records.extend(own.into_iter().filter(|record| record.id == case.id));
        }
        // The worker would lock out whatever is to use the card next, such as another build.
        if group.iter().any(|case| case.device == Device::Cuda) && gpu::is_exclusive() {
            self.worker = None;
        }
        put_in_order(&mut records, group);
        records
    }

    /// For rivals that were timed without their baseline, whose answer they must match all the same.
    fn check_against_baseline(&self, group: &[Case], records: &mut [Record]) {
        let options = Options { times: false, dump: None, ..self.options.clone() };
        for checked in Self::new(options, false).run(group) {
            let record =
                records.iter_mut().find(|it| it.id == checked.id && it.status == Status::Ok);
            match record {
                Some(record) if checked.status == Status::Failed => *record = checked,
                Some(record) => {
                    (record.check, record.error, record.fragile) =
                        (checked.check, checked.error, checked.fragile)
                }
                None => {}
            }
        }
    }

    /// A case that takes the worker down fails alone, and its rivals run again in a new one. If that happens
    /// in a probe, all run again, and the case is only marked. An intruder is moved to `apart`.
    fn run_together(&mut self, mut remaining: Vec<Case>, apart: &mut Vec<Case>) -> Vec<Record> {
        let mut records = Vec::new();
        let mut crashes: Vec<Crash> = Vec::new();
        while remaining.iter().any(|case| case.is_selected) {
            let attempt = self.attempt(&remaining, &crashes);
            let Err(setback) = attempt.map(|finished| records.extend(finished)) else { break };
            self.worker = None;
            let removed = match setback {
                Setback::Intruder(at) => {
                    apart.push(remaining[at].clone());
                    vec![remaining.remove(at)]
                }
                Setback::Crash(activity, failure) => {
                    let culprit = activity.case.filter(|&at| at < remaining.len());
                    let is_new = crashes.iter().all(|earlier| earlier.activity != activity);
                    if activity.probe.is_some()
                        && is_new
                        && (culprit.is_some() || activity.is_reference)
                    {
                        crashes.push(Crash { activity, reason: failure.reason });
                        continue;
                    }
                    let failure = match activity.is_reference {
                        true => failure.context("its reference or comparison"),
                        false => failure,
                    };
                    let blamed = culprit.map_or(0..remaining.len(), |at| at..at + 1);
                    let failed = remaining[blamed.clone()].iter().filter(|case| case.is_selected);
                    records.extend(failed.map(|case| case.record().stopped(failure.clone())));
                    remaining.drain(blamed).collect()
                }
            };
            // Positions change from here on.
            crashes.clear();
            if let [baseline @ Case { is_baseline: true, only_lends: false, .. }] = &removed[..] {
                let mut lender = baseline.clone();
                (lender.is_selected, lender.only_lends) = (false, true);
                remaining.insert(0, lender);
            }
        }
        records
    }

    fn attempt(&mut self, cases: &[Case], crashes: &[Crash]) -> Result<Vec<Record>, Setback> {
        let worker = self.worker().map_err(|it| Setback::Crash(Activity::default(), it))?;
        let sent = cases.iter().map(Case::to_ref).collect();
        match worker.ask(&Request::Run { cases: sent, crashes: crashes.to_vec() }) {
            Ok(Reply::Outcome(Outcome { broke_gpu: Some(Crash { activity, reason }), .. })) => {
                Err(Setback::Crash(activity, Cause::Other.with(reason)))
            }
            Ok(Reply::Outcome(Outcome { intruder: Some(at), .. })) => Err(Setback::Intruder(at)),
            Ok(Reply::Outcome(outcome)) => {
                self.worker.take_if(|_| outcome.has_new_threads);
                Ok(outcome.into_records())
            }
            Ok(other) => Err(Setback::Crash(Activity::default(), other.into_failure())),
            Err(failure) => {
                let step = worker.progress.as_ref().map(Progress::read);
                let activity = step.map(|step| step.activity).unwrap_or_default();
                // Another case's thread may be what took the worker down.
                let is_other_selected = |owner: usize| {
                    activity.case != Some(owner)
                        && cases.iter().enumerate().any(|(at, it)| at != owner && it.is_selected)
                };
                Err(
                    match step
                        .and_then(|step| step.thread_owner)
                        .filter(|&it| is_other_selected(it))
                    {
                        Some(owner) => Setback::Intruder(owner),
                        None => Setback::Crash(activity, failure),
                    },
                )
            }
        }
    }

    /// The running worker, or a new one.
    fn worker(&mut self) -> Attempt<&mut Child> {
        if let Some(worker) = self.worker.take().filter(|worker| !worker.is_dead()) {
            return Ok(self.worker.insert(worker));
        }
        let mut worker = start_worker(&this_program()?, &self.options)?;
        // The file's name is removed as soon as both sides have it open, so a kill leaves nothing behind.
        let (file, path) = tempfile::NamedTempFile::new().context("a progress file")?.into_parts();
        let progress = Some(path.to_path_buf());
        worker.tell(&Request::Configure { options: self.options.clone(), progress })?;
        worker.progress = Some(Progress::new(file));
        Ok(self.worker.insert(worker))
    }
}
