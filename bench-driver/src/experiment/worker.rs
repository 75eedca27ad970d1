//! A benchmark program that runs as a worker.

use std::fs::File;
use std::rc::Rc;

use opbench_runtime::plan::Options;
use opbench_runtime::protocol::{Child, Crash, Outcome, Progress, Reply, Request, WORKER_FLAG};

use super::launcher::Setback;
use crate::base::{Attempt, Context};
use crate::program::{Program, Scratch};

pub(super) struct Worker {
    pub(super) child: Child,
    options: Option<Options>,
    /// Only a worker that runs several cases has this.
    progress: Option<Progress>,
    scratch: Rc<Scratch>,
}

impl Worker {
    pub(super) fn start(
        program: &Program,
        placement: Option<usize>,
        timeout: f64,
    ) -> Attempt<Self> {
        let child = program.start(placement, &|mut command| {
            command.arg(WORKER_FLAG);
            let started = Child::start(command, timeout, None).map(|(child, _)| child);
            started.map_err(|it| {
                it.context(&format!(
                    "{} does not run as an opbench worker",
                    program.executable.path.display()
                ))
            })
        })?;
        program.scratch.watch_group(child.id(), true);
        Ok(Self { child, options: None, progress: None, scratch: program.scratch.clone() })
    }

    pub(super) fn configure(&mut self, options: Options) -> Attempt<()> {
        if self.options.as_ref() != Some(&options) {
            self.child.tell(&Request::Configure { options: options.clone(), progress: None })?;
        }
        self.options = Some(options);
        Ok(())
    }

    /// For a request with several cases. After a setback, the worker is of no further use.
    pub(super) fn ask_about_cases(&mut self, request: &Request) -> Result<Outcome, Setback> {
        let progress = self.progress.take().map_or_else(|| self.watch(), Ok)?;
        let progress = self.progress.insert(progress);
        let reply = self.child.ask_watching(request, Some(progress));
        let failure = match reply {
            Ok(Reply::Outcome(Outcome { broke_gpu: Some(crash), .. })) => {
                return Err(Setback {
                    crash: crash.into(),
                    thread_owner: None,
                    faults: progress.faults(),
                });
            }
            Ok(Reply::Outcome(outcome)) => return Ok(outcome),
            Ok(refusal) => refusal.into_failure(),
            Err(failure) => failure,
        };
        let step = progress.step();
        let thread_owner = step.thread_owner.filter(|_| self.child.is_dead());
        Err(Setback {
            crash: Box::new(Crash { activity: step.activity, failure }),
            thread_owner,
            faults: progress.faults(),
        })
    }

    fn watch(&mut self) -> Attempt<Progress> {
        let path = self.scratch.new_path();
        let file = File::create_new(&path).context("a progress file")?;
        let options = self.options.clone().unwrap_or_default();
        self.child.tell(&Request::Configure { options, progress: Some(path.clone()) })?;
        let _ = std::fs::remove_file(path);
        Ok(Progress::new(file))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.scratch.watch_group(self.child.id(), false);
    }
}
