//! A process that speaks the protocol on its standard input.

use std::io::ErrorKind;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::channel::Channel;
use super::messages::{Offer, PROTOCOL, Reply, Request, SampleTime};
use super::progress::Progress;
use crate::base::{Attempt, Cause, Context, Failure, bail, ensure};

/// How often a wait looks at the clock. Each look wakes a core, so it is rare.
const POLL: Duration = Duration::from_millis(250);
/// However short the timeout, a program gets this long to start.
const LEAST_START_SECONDS: f64 = 60.0;

pub(crate) struct Child {
    process: std::process::Child,
    channel: Channel,
    timeout: f64,
    /// Where a worker says what it is doing. With none, the timeout applies to each reply.
    pub(crate) progress: Option<Progress>,
    /// If the process is a keeper, closing this makes it end its peer and exit.
    lifeline: Option<UnixStream>,
    is_dead: bool,
}

impl Child {
    /// Starts the program and waits for its greeting.
    pub(super) fn start(
        mut command: Command,
        timeout: f64,
        lifeline: Option<UnixStream>,
    ) -> Attempt<(Self, Vec<Offer>)> {
        let (ours, theirs) = UnixStream::pair().context("a socket for a worker")?;
        ours.set_read_timeout(Some(POLL)).context("a socket for a worker")?;
        let process =
            command.stdin(OwnedFd::from(theirs)).spawn().context("it cannot be started")?;
        // The command holds the child's end open, which would hide the child's death.
        drop(command);
        let mut child = Self {
            process,
            channel: Channel::new(ours),
            timeout: timeout.max(LEAST_START_SECONDS),
            progress: None,
            lifeline,
            is_dead: false,
        };
        let Reply::Hello { protocol, contenders } = child.receive()? else {
            bail!("it did not start with a greeting")
        };
        ensure!(protocol == PROTOCOL, "it speaks protocol {protocol}, and this build {PROTOCOL}");
        child.timeout = timeout;
        Ok((child, contenders))
    }

    pub(super) fn id(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        // Once it has been waited for, its id may be another process's.
        if !self.is_dead {
            let _ = kill_process(self.id(), signal);
        }
    }

    /// The core on which its main thread last ran, if the system tells.
    pub(crate) fn last_core(&self) -> Option<usize> {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id())).ok()?;
        status.rsplit_once(") ")?.1.split(' ').nth(36)?.parse().ok()
    }

    pub(crate) fn is_dead(&self) -> bool {
        self.is_dead
    }

    /// An error means that the process is gone.
    pub(crate) fn ask(&mut self, request: &Request) -> Attempt<Reply> {
        match self.channel.send(request) {
            Ok(()) => self.receive(),
            Err(_) => Err(self.death()),
        }
    }

    pub(crate) fn tell(&mut self, request: &Request) -> Attempt<()> {
        match self.ask(request)? {
            Reply::Done {} => Ok(()),
            other => Err(other.into_failure()),
        }
    }

    pub(crate) fn sample(
        &mut self,
        id: String,
        lead_in: u64,
        calls: u64,
        core: Option<usize>,
        singly: bool,
    ) -> Attempt<SampleTime> {
        match self.ask(&Request::Sample { id, lead_in, calls, core, singly })? {
            Reply::Time(time) if time.ns >= 0.0 => Ok(time),
            other => Err(other.into_failure()),
        }
    }

    fn receive(&mut self) -> Attempt<Reply> {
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
            let step = self.progress.as_ref().map(Progress::read);
            let shorter = step.and_then(|step| step.timeout).map_or(f64::MAX, |it| it as f64);
            let timeout = self.timeout.min(shorter);
            // A worker that runs no case waits for a peer, and applies the timeout to that itself.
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
        Cause::Other.with(match self.process.wait() {
            Ok(status) => format!("the process ended with {status}"),
            Err(error) => format!("the process is gone: {error}"),
        })
    }

    fn wait_at_most(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while matches!(self.process.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn kill(&mut self) {
        self.is_dead = true;
        if let Some(lifeline) = self.lifeline.take() {
            let _ = lifeline.shutdown(Shutdown::Both);
            self.wait_at_most(Duration::from_secs(30));
        }
        // Both fail only if the process is gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}
