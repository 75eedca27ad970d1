use std::cell::Cell;
use std::rc::Rc;

use crate::base::{Attempt, Failure, gpu, guarded};
use crate::ipc::Progress;

/// Which case is at fault if the process dies, hangs or loses its CUDA context while a contender runs.
#[derive(Default)]
pub(crate) struct Blame {
    /// `None` if no supervisor is watching.
    progress: Option<Rc<Progress>>,
    /// The case's position in its group. A peer has none, as it runs in another process.
    pub(crate) position: Option<usize>,
    uses_gpu: bool,
    broke_gpu: Cell<bool>,
}

impl Blame {
    pub(crate) fn new(progress: Option<Rc<Progress>>, position: Option<usize>, gpu: bool) -> Self {
        Self { progress, position, uses_gpu: gpu, broke_gpu: Cell::new(false) }
    }

    /// Tells the supervisor that this case runs from now on.
    pub(crate) fn start_step(&self) {
        self.progress.iter().for_each(|progress| progress.start_step(self.position));
    }

    /// Runs the user's code as one step of the case.
    pub(crate) fn step<T, E: Into<Failure>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Attempt<T> {
        self.start_step();
        let outcome = guarded(work);
        // This is asked at once, because after a fault the rivals' steps fail too.
        if outcome.is_err() && self.uses_gpu && gpu::is_newly_broken() {
            self.broke_gpu.set(true);
        }
        outcome
    }

    pub(crate) fn broke_gpu(&self) -> bool {
        self.broke_gpu.get()
    }
}
