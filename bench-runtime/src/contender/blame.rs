use std::cell::RefCell;
use std::rc::Rc;

use super::leftovers::Leftovers;
use crate::base::{Attempt, Failure, gpu, guarded};
use crate::measure::process::FloatMode;
use crate::protocol::{Crash, Observation, Progress};

/// Which case is at fault if the process dies, hangs or loses its CUDA context while a contender runs.
#[derive(Default)]
pub(crate) struct Blame {
    progress: Rc<Progress>,
    /// The case's position in its group. A peer has none, as it runs in another process.
    pub(crate) position: Option<usize>,
    uses_gpu: bool,
    broke_gpu: RefCell<Option<Crash>>,
    pub(crate) leftovers: Leftovers,
}

impl Blame {
    pub(crate) fn new(progress: Rc<Progress>, position: Option<usize>, uses_gpu: bool) -> Self {
        Self { progress, position, uses_gpu, ..Self::default() }
    }

    /// Tells the driver that this case runs from now on.
    pub(crate) fn start_step(&self) {
        self.progress.start_step(self.position, false);
    }

    /// Runs the user's code as one step of the case.
    pub(crate) fn step<T, E: Into<Failure>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Attempt<T> {
        self.watched(self.minds_threads(), work)
    }

    /// A step that only reads or writes the arguments. Counting threads would take longer than it does.
    pub(super) fn chore<T, E: Into<Failure>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Attempt<T> {
        self.watched(false, work)
    }

    fn watched<T, E: Into<Failure>>(
        &self,
        minds_threads: bool,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Attempt<T> {
        let activity = self.progress.start_step(self.position, false);
        let outcome = self.leftovers.watch(minds_threads, || guarded(work));
        if self.leftovers.new_thread.get() && self.progress.thread_owner.get().is_none() {
            self.progress.thread_owner.set(self.position);
        }
        outcome.inspect_err(|failure| {
            // This is asked at once, because after a fault the rivals' steps fail too.
            if self.uses_gpu && gpu::is_newly_broken() {
                self.broke_gpu.replace(Some(Crash { activity, failure: failure.clone() }));
                self.progress.stop_keeping();
            }
        })
    }

    /// Makes sure that the driver learns of a fault, even if this process dies.
    pub(crate) fn keep(&self, fault: &Observation) {
        self.progress.keep(fault);
    }

    /// Runs a reference on the case's behalf.
    pub(crate) fn reference_step<T>(&self, work: impl FnOnce() -> Attempt<T>) -> Attempt<T> {
        self.progress.start_step(self.position, true);
        let (mode, outcome) = (FloatMode::current(), guarded(work));
        mode.restore();
        outcome
    }

    pub(super) fn before_a_call(&self) {
        if self.minds_threads() {
            self.leftovers.before_a_call();
        }
    }

    /// Follows the case's first call.
    pub(super) fn look_for_leftovers(&self) {
        if self.minds_threads() {
            self.leftovers.look_closely();
        }
    }

    /// The CUDA driver starts threads of its own.
    fn minds_threads(&self) -> bool {
        self.position.is_some() && !self.uses_gpu
    }

    pub(crate) fn broke_gpu(&self) -> Option<Crash> {
        self.broke_gpu.borrow().clone()
    }
}
