//! Running groups in a worker, so that a crash or a hang costs one case and not the run.

use super::runner::{Runner, put_in_order};
use crate::base::{Cause, Context, Failure, capture_panics, gpu};
use crate::ipc::{Child, Progress, Reply, Request, start_worker, this_program};
use crate::plan::{Case, Options};
use crate::results::{Outcome, Record};

pub(crate) enum Executor {
    InProcess(Runner),
    Supervised(Supervisor),
}

pub(crate) struct Supervisor {
    options: Options,
    worker: Option<Child>,
}

/// Why a group did not finish.
struct Crash {
    failure: Failure,
    /// The position of the case at fault, if that is known.
    culprit: Option<usize>,
}

impl Executor {
    pub(crate) fn new(options: Options, in_process: bool) -> Self {
        if !in_process {
            return Self::Supervised(Supervisor::new(options));
        }
        // Whoever asks for one process is debugging, and may want a panic's backtrace.
        if std::env::var_os("RUST_BACKTRACE").is_none() {
            capture_panics();
        }
        let mut runner = Runner::default();
        runner.configure(options);
        Self::InProcess(runner)
    }

    pub(crate) fn gpu_name(&mut self) -> Result<String, Failure> {
        match self {
            Self::InProcess(_) => Ok(gpu::get()?.name().to_owned()),
            Self::Supervised(supervisor) => supervisor.gpu_name(),
        }
    }

    pub(crate) fn run(&mut self, group: &[Case]) -> Vec<Record> {
        match self {
            Self::InProcess(runner) => runner.run(group).into_records(),
            Self::Supervised(supervisor) => supervisor.run(group),
        }
    }
}

impl Supervisor {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, worker: None }
    }

    pub(crate) fn configure(&mut self, options: Options) {
        if self.options != options {
            let request = Request::Configure { options: options.clone(), progress: None };
            self.worker.take_if(|worker| worker.tell(&request).is_err());
            self.options = options;
        }
    }

    /// Only the worker opens the card, so that this process holds none of its memory.
    pub(crate) fn gpu_name(&mut self) -> Result<String, Failure> {
        match self.worker()?.ask(&Request::Gpu {})? {
            Reply::Gpu { name } => Ok(name),
            other => Err(other.into_failure()),
        }
    }

    /// A case that takes the worker down fails alone, and its rivals run again in a new one.
    pub(crate) fn run(&mut self, group: &[Case]) -> Vec<Record> {
        let mut remaining = Vec::from_iter(group);
        let mut records = Vec::new();
        while remaining.iter().any(|case| case.is_selected) {
            let attempt = self.attempt(&remaining).map(|finished| records.extend(finished));
            let Err(Crash { failure, culprit }) = attempt else { break };
            self.worker = None;
            let culprit = culprit.filter(|&at| at < remaining.len());
            let blamed = culprit.map_or(0..remaining.len(), |at| at..at + 1);
            for case in remaining.drain(blamed).filter(|case| case.is_selected) {
                let mut record = case.record();
                record.stop(failure.clone());
                records.push(record);
            }
        }
        put_in_order(&mut records, group);
        records
    }

    fn attempt(&mut self, cases: &[&Case]) -> Result<Vec<Record>, Crash> {
        let worker = self.worker().map_err(|failure| Crash { failure, culprit: None })?;
        match worker.ask(&Request::Run { cases: cases.iter().map(|case| case.to_ref()).collect() })
        {
            Ok(Reply::Outcome(Outcome { broke_gpu: Some((at, reason)), .. })) => {
                Err(Crash { failure: Cause::Other.with(reason), culprit: Some(at) })
            }
            Ok(Reply::Outcome(outcome)) => Ok(outcome.into_records()),
            Ok(other) => Err(Crash { failure: other.into_failure(), culprit: None }),
            Err(failure) => Err(Crash {
                failure,
                culprit: worker.progress.as_ref().and_then(|it| it.read().case),
            }),
        }
    }

    /// The running worker, or a new one.
    fn worker(&mut self) -> Result<&mut Child, Failure> {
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
