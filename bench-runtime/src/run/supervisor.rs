//! Running groups in a worker, so that a crash or a hang costs one case and not the run.

use super::runner::{Runner, put_in_order};
use crate::base::{Attempt, Cause, Context, Failure, capture_panics, gpu};
use crate::ipc::{Child, Progress, Reply, Request, start_worker, this_program};
use crate::plan::{Case, Options};
use crate::results::{Outcome, Record};

pub(crate) struct Supervisor {
    options: Options,
    worker: Option<Child>,
    /// With `--in-process`, this runs the groups, and no worker is started.
    local: Option<Runner>,
}

/// Why a group did not finish.
struct Crash {
    failure: Failure,
    /// The position of the case at fault, if that is known.
    culprit: Option<usize>,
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

    /// A case that takes the worker down fails alone, and its rivals run again in a new one.
    pub(crate) fn run(&mut self, group: &[Case]) -> Vec<Record> {
        if let Some(runner) = &self.local {
            return runner.run(group).into_records();
        }
        let mut remaining = Vec::from_iter(group);
        let mut records = Vec::new();
        while remaining.iter().any(|case| case.is_selected) {
            let attempt = self.attempt(&remaining).map(|finished| records.extend(finished));
            let Err(Crash { failure, culprit }) = attempt else { break };
            self.worker = None;
            let culprit = culprit.filter(|&at| at < remaining.len());
            let blamed = culprit.map_or(0..remaining.len(), |at| at..at + 1);
            let blamed = remaining.drain(blamed).filter(|case| case.is_selected);
            records.extend(blamed.map(|case| case.record().stopped(failure.clone())));
        }
        put_in_order(&mut records, group);
        records
    }

    fn attempt(&mut self, cases: &[&Case]) -> Result<Vec<Record>, Crash> {
        let worker = self.worker().map_err(|failure| Crash { failure, culprit: None })?;
        let request = Request::Run { cases: cases.iter().map(|case| case.to_ref()).collect() };
        let (failure, culprit) = match worker.ask(&request) {
            Ok(Reply::Outcome(Outcome { broke_gpu: Some((at, reason)), .. })) => {
                (Cause::Other.with(reason), Some(at))
            }
            Ok(Reply::Outcome(outcome)) => return Ok(outcome.into_records()),
            Ok(other) => (other.into_failure(), None),
            Err(failure) => (failure, worker.progress.as_ref().and_then(|it| it.read().case)),
        };
        Err(Crash { failure, culprit })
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
