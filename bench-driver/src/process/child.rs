//! A process that speaks the protocol on its standard input.

use std::io::ErrorKind;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::time::{Duration, Instant};

use opbench_runtime::protocol::{Channel, Offer, PROTOCOL, Progress, Reply, Request};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::base::{Attempt, Cause, Context, Failure, bail, ensure};

/// How often a wait looks at the clock. Each look wakes a core, so it is rare.
const POLL: Duration = Duration::from_millis(250);
/// However short the timeout, a program gets this long to start.
const LEAST_START_SECONDS: f64 = 60.0;

pub(crate) struct Child {
    process: std::process::Child,
    channel: Channel,
    timeout: f64,
    /// If the process is a keeper, closing this makes it end its peer and exit.
    lifeline: Option<UnixStream>,
    is_dead: bool,
    /// Whether it is a worker that can time a case on any feed.
    pub(crate) takes_feeds: bool,
}

impl Child {
    /// Starts the program and waits for its greeting. It leads a process group, which ends with it.
    pub(crate) fn start(
        mut command: Command,
        timeout: f64,
        lifeline: Option<UnixStream>,
    ) -> Attempt<(Self, Vec<Offer>)> {
        let (ours, theirs) = UnixStream::pair().context("a socket for a worker")?;
        ours.set_read_timeout(Some(POLL)).context("a socket for a worker")?;
        let process = command
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .spawn()
            .context("it cannot be started")?;
        // The command holds the child's end open, which would hide the child's death.
        drop(command);
        let mut child = Self {
            process,
            channel: Channel::new(ours),
            timeout: timeout.max(LEAST_START_SECONDS),
            lifeline,
            is_dead: false,
            takes_feeds: false,
        };
        let Reply::Hello { protocol, contenders, takes_feeds } = child.receive(None)? else {
            bail!("it did not start with a greeting")
        };
        ensure!(protocol == PROTOCOL, "it speaks protocol {protocol}, and this build {PROTOCOL}");
        (child.timeout, child.takes_feeds) = (timeout, takes_feeds);
        Ok((child, contenders))
    }

    pub(crate) fn id(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        // Once it has been waited for, its id may be another process's.
        if !self.is_dead {
            let _ = kill_process_group(self.id(), signal);
        }
    }

    pub(crate) fn is_dead(&self) -> bool {
        self.is_dead
    }

    /// An error means that the process is gone.
    pub(crate) fn ask(&mut self, request: &Request) -> Attempt<Reply> {
        self.ask_watching(request, None)
    }

    /// With `progress`, the timeout applies to each step that the worker notes there, and not to the reply.
    pub(crate) fn ask_watching(
        &mut self,
        request: &Request,
        progress: Option<&Progress>,
    ) -> Attempt<Reply> {
        match self.channel.send(request) {
            Ok(()) => self.receive(progress),
            Err(_) => Err(self.death()),
        }
    }

    fn receive(&mut self, progress: Option<&Progress>) -> Attempt<Reply> {
        let mut since = Instant::now();
        let mut last_step = None;
        loop {
            let error = match self.channel.receive() {
                Ok(fatal @ Reply::Failed { fatal: true, .. }) => {
                    self.kill();
                    return Err(fatal.into_failure());
                }
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => {}
                ErrorKind::InvalidData => {
                    self.kill();
                    bail!("it sent a message that cannot be read: {error}");
                }
                _ => return Err(self.death()),
            }
            // A process that it started may keep the socket open after it has gone.
            if let Ok(Some(_)) = self.process.try_wait() {
                return Err(self.death());
            }
            let step = progress.map(Progress::step);
            let shorter = step.and_then(|step| step.timeout).map_or(f64::MAX, |it| it as f64);
            let timeout = self.timeout.min(shorter);
            // A step that is no case's has no limit.
            if step != last_step || step.is_some_and(|step| step.activity.case.is_none()) {
                (since, last_step) = (Instant::now(), step);
            } else if since.elapsed().as_secs_f64() > timeout {
                self.kill();
                let reason = format!("timed out after {timeout} s; see --timeout");
                return Err(Cause::Timeout.with(reason));
            }
        }
    }

    fn death(&mut self) -> Failure {
        // The socket closes a moment before the exit status is there. Killing at once would replace it.
        self.wait_at_most(Duration::from_secs(2));
        self.kill();
        match self.process.wait() {
            Ok(status) => status
                .signal()
                .map_or(Cause::Other, Cause::Signal)
                .with(format!("the process ended with {status}")),
            Err(error) => Cause::Other.with(format!("the process is gone: {error}")),
        }
    }

    fn wait_at_most(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while matches!(self.process.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn kill(&mut self) {
        if std::mem::replace(&mut self.is_dead, true) {
            return;
        }
        if let Some(lifeline) = self.lifeline.take() {
            let _ = lifeline.shutdown(Shutdown::Both);
            self.wait_at_most(Duration::from_secs(30));
        }
        // These fail only if the processes are gone already.
        let _ = kill_process_group(self.id(), Signal::KILL);
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}
