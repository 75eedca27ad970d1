use std::cell::RefCell;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::Signal;

use crate::base::{Attempt, Cause, bail, skip};
use crate::ipc::{Child, Offer, Request};
use crate::measure::allocator;
use crate::plan::Options;

const THREAD_VARIABLES: [&str; 4] =
    ["OPBENCH_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"];

/// The program of one `--peer`. It starts on first use, and again for the next group if it dies.
pub(crate) struct PeerProgram {
    pub(crate) command: String,
    threads: usize,
    timeout: f64,
    /// A failure to start is kept, and not tried again.
    state: RefCell<Option<Attempt<Running>>>,
}

struct Running {
    child: Child,
    offers: Vec<Offer>,
}

impl PeerProgram {
    pub(crate) fn new(command: &str, options: &Options) -> Self {
        let Options { threads, timeout, .. } = *options;
        Self { command: command.to_owned(), threads, timeout, state: RefCell::default() }
    }

    /// The names of its functions for an op. If it has none or cannot be started, the failure is a skip.
    pub(crate) fn offers(&self, op: &str, device: &str) -> Attempt<Vec<String>> {
        let skipped = |why: String| Cause::Skip.with(format!("the peer `{}` {why}", self.command));
        let mut state = self.state.borrow_mut();
        state.take_if(|state| state.as_ref().is_ok_and(|running| running.child.is_dead()));
        let running = state.get_or_insert_with(|| self.start()).as_ref();
        let running = running.map_err(|it| skipped(format!("did not start: {}", it.reason)))?;
        let matching = running.offers.iter().filter(|it| it.op == op && it.device == device);
        let names = Some(Vec::from_iter(matching.map(|offer| offer.name.clone())));
        names
            .filter(|it| !it.is_empty())
            .ok_or_else(|| skipped(format!("has no `{op}` on {device}")))
    }

    fn start(&self) -> Attempt<Running> {
        let mut command = Command::new("sh");
        command.args(["-c", &self.command]).process_group(0);
        command.envs(THREAD_VARIABLES.map(|name| (name, self.threads.to_string())));
        command.envs(allocator::variables());
        let (child, offers) = Child::start(command, self.timeout)?;
        let running = Running { child, offers };
        if let Some(offer) = running.offers.iter().find(|offer| offer.name.contains('/')) {
            bail!("a contender's name cannot hold a slash, as `{}` does", offer.name);
        }
        running.child.signal_group(Signal::STOP);
        Ok(running)
    }

    /// A peer is stopped except while it answers, so that its spinning threads never slow a rival.
    pub(super) fn wake<T>(&self, talk: impl FnOnce(&mut Child) -> Attempt<T>) -> Attempt<T> {
        let peer = format!("the peer `{}`", self.command);
        let mut state = self.state.borrow_mut();
        let child = match &mut *state {
            Some(Ok(Running { child, .. })) if !child.is_dead() => child,
            _ => Err(skip(format!("{peer} died in another case of this group")))?,
        };
        child.signal_group(Signal::CONT);
        let outcome = talk(child);
        if child.is_dead() {
            child.signal_group(Signal::KILL);
            return outcome.map_err(|failure| failure.context(&peer));
        }
        child.signal_group(Signal::STOP);
        outcome
    }

    /// Frees the group's inputs. If that fails, the peer is replaced when it is next needed.
    pub(crate) fn close(&self) {
        let _ = self.wake(|child| child.tell(&Request::Close {}));
    }
}

// If this process dies first, the stopped group is orphaned, and the kernel sends it SIGHUP.
impl Drop for Running {
    fn drop(&mut self) {
        if !self.child.is_dead() {
            self.child.signal_group(Signal::KILL);
        }
    }
}
