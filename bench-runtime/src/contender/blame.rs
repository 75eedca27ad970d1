use std::cell::RefCell;
use std::rc::Rc;

use crate::base::{Attempt, Failure, gpu, guarded};
use crate::ipc::Progress;
use crate::results::Crash;

/// Which case is at fault if the process dies, hangs or loses its CUDA context while a contender runs.
#[derive(Default)]
pub(crate) struct Blame {
    progress: Rc<Progress>,
    /// The case's position in its group. A peer has none, as it runs in another process.
    pub(crate) position: Option<usize>,
    uses_gpu: bool,
    broke_gpu: RefCell<Option<Crash>>,
}

impl Blame {
    pub(crate) fn new(progress: Rc<Progress>, position: Option<usize>, uses_gpu: bool) -> Self {
        Self { progress, position, uses_gpu, broke_gpu: RefCell::default() }
    }

    /// Tells the supervisor that this case runs from now on.
    pub(crate) fn start_step(&self) {
        self.progress.start_step(self.position, false);
    }

    /// Runs the user's code as one step of the case.
    pub(crate) fn step<T, E: Into<Failure>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Attempt<T> {
        let activity = self.progress.start_step(self.position, false);
        guarded(work).inspect_err(|failure| {
            // This is asked at once, because after a fault the rivals' steps fail too.
            if self.uses_gpu && gpu::is_newly_broken() {
                self.broke_gpu.replace(Some(Crash { activity, reason: failure.reason.clone() }));
            }
        })
    }

    /// Runs a reference on the case's behalf.
    pub(crate) fn reference_step<T>(&self, work: impl FnOnce() -> Attempt<T>) -> Attempt<T> {
        self.progress.start_step(self.position, true);
        guarded(work)
    }

    pub(crate) fn broke_gpu(&self) -> Option<Crash> {
        self.broke_gpu.borrow().clone()
    }
}
