use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A file in which a worker notes which case it is running. Unlike a message, a write wakes no process, so
/// it does not disturb the timing. The supervisor reads it only after a crash or a long silence.
pub(crate) struct Progress {
    file: File,
    steps: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Step {
    /// The position of the case in its group. `None` between cases, and while a peer runs.
    pub(crate) case: Option<usize>,
    number: usize,
}

impl Progress {
    pub(crate) fn new(file: File) -> Self {
        Self { file, steps: AtomicUsize::new(0) }
    }

    pub(crate) fn start_step(&self, case: Option<usize>) {
        let entry = [case.map_or(0, |at| at + 1), self.steps.fetch_add(1, Ordering::Relaxed)];
        // On a full disk a crash is not traced to its case, which is no reason to stop measuring.
        let _ = self.file.write_all_at(bytemuck::cast_slice(&entry), 0);
    }

    pub(crate) fn read(&self) -> Step {
        let mut entry = [0_usize; 2];
        let _ = self.file.read_at(bytemuck::cast_slice_mut(&mut entry), 0);
        Step { case: entry[0].checked_sub(1), number: entry[1] }
    }
}
