//! Running groups in a worker, so that a crash or a hang costs one case and not the run.

use super::runner::{Runner, put_in_order};
use crate::base::{Attempt, Cause, Context, Failure, capture_panics, gpu};
use crate::ipc::{Child, Progress, Reply, Request, start_worker, this_program};
use crate::plan::{Case, Options};
use crate::results::{Activity, Crash, Outcome, Record};

pub(crate) struct Supervisor {
    options: Options,
    worker: Option<Child>,
    /// With `--in-process`, this runs the groups, and no worker is started.
    local: Option<Runner>,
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

    /// Only the worker opens the card, so that this process holds none of its memory.
    pub(crate) fn gpu_name(&mut self) -> Attempt<String> {
        if self.local.is_some() {
            return Ok(gpu::get()?.name().to_owned());
        }
        match self.worker()?.ask(&Request::Gpu {})? {
            Reply::Gpu { name } => Ok(name),
            other => Err(other.into_failure()),
        }
    }

    /// A case that takes the worker down fails alone, and its rivals run again in a new one. If that happens
    /// in a probe, the whole group runs again, and the case is only marked.
    pub(crate) fn run(&mut self, group: &[Case]) -> Vec<Record> {
        if let Some(runner) = &self.local {
            return runner.run(group, &[]).into_records();
        }
        let mut remaining = group.to_vec();
        let mut records = Vec::new();
        let mut crashes: Vec<Crash> = Vec::new();
        while remaining.iter().any(|case| case.is_selected) {
            let attempt =
                self.attempt(&remaining, &crashes).map(|finished| records.extend(finished));
            let Err((activity, failure)) = attempt else { break };
            self.worker = None;
            let culprit = activity.case.filter(|&at| at < remaining.len());
            let is_new = crashes.iter().all(|earlier| earlier.activity != activity);
            if activity.probe.is_some() && is_new && (culprit.is_some() || activity.is_reference) {
                crashes.push(Crash { activity, reason: failure.reason });
                continue;
            }
            // Positions change from here on.
            crashes.clear();
            let failure = if activity.is_reference {
                failure.context("its reference or comparison")
            } else {
                failure
            };
            let blamed = Vec::from_iter(
                remaining.drain(culprit.map_or(0..remaining.len(), |at| at..at + 1)),
            );
            let failed = blamed.iter().filter(|case| case.is_selected);
            records.extend(failed.map(|case| case.record().stopped(failure.clone())));
            if let [baseline @ Case { is_baseline: true, has_crashed: false, .. }] = &blamed[..] {
                let mut lender = baseline.clone();
                (lender.is_selected, lender.has_crashed) = (false, true);
                remaining.insert(0, lender);
            }
        }
        put_in_order(&mut records, group);
        records
    }

    /// An error says what the worker was doing when it failed.
    fn attempt(
        &mut self,
        cases: &[Case],
        crashes: &[Crash],
    ) -> Result<Vec<Record>, (Activity, Failure)> {
        let worker = self.worker().map_err(|failure| (Activity::default(), failure))?;
        let cases = cases.iter().map(Case::to_ref).collect();
        match worker.ask(&Request::Run { cases, crashes: crashes.to_vec() }) {
            Ok(Reply::Outcome(Outcome { broke_gpu: Some(Crash { activity, reason }), .. })) => {
                Err((activity, Cause::Other.with(reason)))
            }
            Ok(Reply::Outcome(outcome)) => Ok(outcome.into_records()),
            Ok(other) => Err((Activity::default(), other.into_failure())),
            Err(failure) => Err((
                worker.progress.as_ref().map(|it| it.read().activity).unwrap_or_default(),
                failure,
            )),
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
