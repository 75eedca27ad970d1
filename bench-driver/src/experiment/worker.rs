//! A benchmark program that runs as a worker.

use std::fs::File;
use std::rc::Rc;

use opbench_runtime::measure::{TIER_VARIABLE, Tier, allocator};
use opbench_runtime::plan::Options;
use opbench_runtime::protocol::{Crash, Errand, Outcome, Progress, Reply, Request, WORKER_FLAG};
use rustix::process::Signal;

use super::design::Setting;
use super::launcher::Setback;
use crate::base::{Attempt, Context};
use crate::process::{Child, Peers};
use crate::program::{Program, Scratch};

pub(super) struct Worker {
    pub(super) child: Child,
    options: Option<Options>,
    /// Only a worker that runs several cases has this.
    progress: Option<Progress>,
    scratch: Rc<Scratch>,
    peers: Rc<Peers>,
}

/// What tells a masked program which tier it has.
pub(super) fn variable_for(tier: Tier) -> Option<(&'static str, String)> {
    (tier != Tier::Native).then(|| (TIER_VARIABLE, tier.to_string()))
}

impl Worker {
    pub(super) fn start(
        program: &Program,
        setting: Setting,
        peers: Rc<Peers>,
        timeout: f64,
    ) -> Attempt<Self> {
        let child = program.start(setting.placement, &|mut command| {
            command.arg(WORKER_FLAG).envs(setting.has_one_arena.then_some(allocator::ONE_ARENA));
            command.envs(variable_for(setting.tier));
            let started = Child::start(command, timeout, None).map(|(child, _)| child);
            started.map_err(|it| {
                it.context(&format!(
                    "{} does not run as an opbench worker",
                    program.executable.path.display()
                ))
            })
        })?;
        program.scratch.watch_group(child.id(), true);
        Ok(Self { child, options: None, progress: None, scratch: program.scratch.clone(), peers })
    }

    /// Runs the worker's errands until it replies. An error means that it is gone.
    pub(super) fn ask(&mut self, request: &Request) -> Attempt<Reply> {
        let is_watched = matches!(
            request,
            Request::Examine { .. } | Request::Alternate { .. } | Request::Replay { .. }
        );
        let progress = self.progress.as_ref().filter(|_| is_watched);
        let mut reply = self.child.ask_watching(request, progress)?;
        while let Reply::Errand { peer, errand } = reply {
            // A pool that spins in the worker would take a core from the peer.
            let pauses = matches!(&errand, Errand::Ask(it) if matches!(**it, Request::Sample { .. } | Request::Perform { .. }));
            pauses.then(|| self.child.signal(Signal::STOP));
            let outcome = self.peers.run(peer, errand).into();
            pauses.then(|| self.child.signal(Signal::CONT));
            reply = self.child.ask_watching(&Request::Relayed { outcome }, progress)?;
        }
        Ok(reply)
    }

    pub(super) fn configure(&mut self, options: Options) -> Attempt<()> {
        if self.options.as_ref() != Some(&options) {
            self.ask(&Request::Configure { options: options.clone(), progress: None })?
                .into_done()?;
        }
        self.options = Some(options);
        Ok(())
    }

    /// For a request with several cases. After a setback, the worker is of no further use.
    pub(super) fn ask_about_cases(&mut self, request: &Request) -> Result<Outcome, Setback> {
        self.progress = Some(self.progress.take().map_or_else(|| self.watch(), Ok)?);
        let reply = self.ask(request);
        let progress = self.progress.as_ref().expect("it was just set");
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
        self.ask(&Request::Configure { options, progress: Some(path.clone()) })?.into_done()?;
        let _ = std::fs::remove_file(path);
        Ok(Progress::new(file))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.scratch.watch_group(self.child.id(), false);
    }
}
