use std::cell::RefCell;
use std::rc::Rc;

use rustix::process::Signal;
use tempfile::TempDir;

use super::exchange::Exchange;
use crate::base::{Attempt, Cause, Failure, bail, skip};
use crate::measure::allocator;
use crate::plan::Options;
use crate::protocol::{Child, Offer, PeerProcess, Request};

const THREAD_VARIABLES: [&str; 4] =
    ["OPBENCH_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"];

/// The program of one `--peer`. It starts on first use, and again for the next group if it dies.
pub(crate) struct PeerProgram {
    pub(crate) command: String,
    threads: usize,
    timeout: f64,
    /// `None` before its start and after its death. A failure to start is kept, and not tried again.
    state: RefCell<Option<Attempt<Running>>>,
}

struct Running {
    process: PeerProcess,
    offers: Vec<Offer>,
    exchange: Rc<Exchange>,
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
        let running = state.get_or_insert_with(|| self.start()).as_ref();
        let running = running.map_err(|it| skipped(format!("did not start: {}", it.reason)))?;
        let matching = running.offers.iter().filter(|it| it.op == op && it.device == device);
        let names = Some(Vec::from_iter(matching.map(|offer| offer.name.clone())));
        names
            .filter(|it| !it.is_empty())
            .ok_or_else(|| skipped(format!("has no `{op}` on {device}")))
    }

    fn start(&self) -> Attempt<Running> {
        let threads = THREAD_VARIABLES.map(|name| (name, self.threads.to_string()));
        let warm = allocator::variables().map(|(name, value)| (name, value.to_owned()));
        let exchange = Rc::new(Exchange::new()?);
        let variables = threads.into_iter().chain(warm);
        let (process, offers) =
            PeerProcess::start(&self.command, variables, &exchange.folders, self.timeout)?;
        if let Some(offer) = offers.iter().find(|offer| offer.name.contains('/')) {
            bail!("a contender's name cannot hold a slash, as `{}` does", offer.name);
        }
        process.signal(Signal::STOP);
        Ok(Running { process, offers, exchange })
    }

    fn died_earlier(&self) -> Failure {
        skip(format!("the peer `{}` died in another case of this group", self.command)).into()
    }

    pub(super) fn exchange(&self) -> Attempt<Rc<Exchange>> {
        match &*self.state.borrow() {
            Some(Ok(running)) => Ok(running.exchange.clone()),
            _ => Err(self.died_earlier()),
        }
    }

    /// Has the peer load the files that `write` makes. If it cannot see them, they are written elsewhere.
    pub(super) fn load(
        &self,
        id: &str,
        fill: u8,
        write: &dyn Fn() -> Attempt<TempDir>,
    ) -> Attempt<TempDir> {
        let exchange = self.exchange()?;
        loop {
            let folder = write()?;
            let request = Request::Load { id: id.to_owned(), folder: folder.path().into(), fill };
            let outcome = self.wake_process(|process| {
                let outcome = process.child.tell(&request);
                // A case's set-up may have started processes.
                process.find_groups();
                outcome
            });
            let Err(failure) = outcome else {
                exchange.mark_as_seen();
                return Ok(folder);
            };
            if self.state.borrow().is_none() {
                return Err(exchange.explain_death(failure));
            } else if !exchange.seems_unseen(&failure) {
                return Err(failure);
            } else if !exchange.try_next_folder() {
                return Err(exchange.explain_unseen(failure));
            }
        }
    }

    /// A peer is stopped except while it answers, so that its spinning threads never slow a rival.
    pub(super) fn wake<T>(&self, talk: impl FnOnce(&mut Child) -> Attempt<T>) -> Attempt<T> {
        self.wake_process(|process| talk(&mut process.child))
    }

    fn wake_process<T>(&self, talk: impl FnOnce(&mut PeerProcess) -> Attempt<T>) -> Attempt<T> {
        let mut state = self.state.borrow_mut();
        let Some(Ok(Running { process, .. })) = &mut *state else {
            return Err(self.died_earlier());
        };
        process.signal(Signal::CONT);
        let outcome = talk(process);
        if process.child.is_dead() {
            *state = None;
            return outcome.map_err(|it| it.context(&format!("the peer `{}`", self.command)));
        }
        process.signal(Signal::STOP);
        outcome
    }

    /// Frees the group's inputs. If that fails, the peer is replaced when it is next needed.
    pub(crate) fn close(&self) {
        let _ = self.wake(|child| child.tell(&Request::Close {}));
    }
}
