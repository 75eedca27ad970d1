use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::results::Activity;

/// A file in which a worker notes what it is running. Unlike a message, a write wakes no process, so it does
/// not disturb the timing. The supervisor reads it only after a crash or a long silence.
#[derive(Default)]
pub(crate) struct Progress {
    /// `None` if no supervisor is watching.
    file: Option<File>,
    steps: Cell<usize>,
    /// The probe that is running, and the seconds that one of its steps may take.
    pub(crate) probe: Cell<Option<(usize, usize)>>,
    /// The position of the first case of the group that has started a thread that is still there.
    pub(crate) thread_owner: Cell<Option<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Step {
    pub(crate) activity: Activity,
    pub(crate) thread_owner: Option<usize>,
    /// A shorter limit than `--timeout`, in seconds.
    pub(super) timeout: Option<usize>,
    number: usize,
}

impl Progress {
    pub(crate) fn new(file: File) -> Self {
        Self { file: Some(file), ..Self::default() }
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.file.is_some()
    }

    pub(crate) fn start_step(&self, case: Option<usize>, is_reference: bool) -> Activity {
        let (probe, timeout) = self.probe.get().unzip();
        let number = self.steps.replace(self.steps.get() + 1);
        let owner = self.thread_owner.get();
        let fields = [case, probe, timeout, is_reference.then_some(0), owner, Some(number)];
        let entry = fields.map(|field| field.map_or(0, |value| value + 1));
        // On a full disk a crash is not traced to its case, which is no reason to stop measuring.
        let _ = self.file.as_ref().map(|file| file.write_all_at(bytemuck::cast_slice(&entry), 0));
        Activity { case, probe, is_reference }
    }

    pub(crate) fn read(&self) -> Step {
        let mut entry = [0_usize; 6];
        let _ =
            self.file.as_ref().map(|file| file.read_at(bytemuck::cast_slice_mut(&mut entry), 0));
        let [case, probe, timeout, reference, thread_owner, _] =
            entry.map(|field| field.checked_sub(1));
        let activity = Activity { case, probe, is_reference: reference.is_some() };
        Step { activity, thread_owner, timeout, number: entry[5] }
    }
}
