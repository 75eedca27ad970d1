//! A file in which a worker notes what it is running, and each fault that it finds.
//!
//! Unlike a message, a write wakes no process, so it does not disturb the timing. The driver reads the file
//! only after a crash or a long silence.

use std::cell::Cell;
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use super::observation::Observation;

/// The file starts with the words of a step. One byte follows, which a dying worker may set, and then the faults.
const STEP_WORDS: usize = 6;
pub(crate) const DEATH_OFFSET: u64 = (STEP_WORDS * size_of::<usize>()) as u64;
const FAULTS_OFFSET: u64 = DEATH_OFFSET + 1;

/// What a worker is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// The position of the case in its request. `None` between cases, and while a peer runs.
    pub case: Option<usize>,
    /// The position of the probe that the case is in.
    pub probe: Option<usize>,
    /// Whether the code that runs is the case's reference.
    pub is_reference: bool,
}

#[derive(Default)]
pub struct Progress {
    /// `None` if no driver is watching.
    file: Option<File>,
    steps: Cell<usize>,
    /// How many bytes of faults there are. `None` once later ones cannot be trusted.
    fault_bytes: Cell<Option<u64>>,
    /// The probe that is running, and the seconds that one of its steps may take.
    pub(crate) probe: Cell<Option<(usize, usize)>>,
    /// The position of the first case of the group that has started a thread that is still there.
    pub(crate) thread_owner: Cell<Option<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Step {
    pub activity: Activity,
    /// The position of a case that has started a thread, which may be what ended the process.
    pub thread_owner: Option<usize>,
    /// A shorter limit than `--timeout`, in seconds.
    pub timeout: Option<usize>,
    number: usize,
}

impl Progress {
    pub fn new(file: File) -> Self {
        Self { file: Some(file), ..Self::default() }
    }

    pub(crate) fn descriptor(&self) -> Option<RawFd> {
        self.file.as_ref().map(File::as_raw_fd)
    }

    pub(crate) fn is_watched(&self) -> bool {
        self.file.is_some()
    }

    /// Forgets the last request.
    pub(crate) fn start_request(&self) {
        self.thread_owner.set(None);
        if self.fault_bytes.replace(Some(0)) != Some(0) {
            let _ = self.file.as_ref().map(|file| file.set_len(FAULTS_OFFSET));
        }
        self.start_step(None, false);
    }

    pub(crate) fn start_step(&self, case: Option<usize>, is_reference: bool) -> Activity {
        let (probe, timeout) = self.probe.get().unzip();
        let number = self.steps.replace(self.steps.get() + 1);
        let owner = self.thread_owner.get();
        let fields = [case, probe, timeout, is_reference.then_some(0), owner, Some(number)];
        self.write(
            bytemuck::cast_slice(&fields.map(|field| field.map_or(0, |value| value + 1))),
            0,
        );
        Activity { case, probe, is_reference }
    }

    /// Keeps a fault for the driver, in case this process does not live to reply.
    pub(crate) fn keep(&self, fault: &Observation) {
        let Some(end) = self.fault_bytes.get() else { return };
        let line = serde_json::to_string(fault).expect("it is plain data") + "\n";
        self.write(line.as_bytes(), FAULTS_OFFSET + end);
        self.fault_bytes.set(Some(end + line.len() as u64));
    }

    /// From here on, cases fail through no fault of their own.
    pub(crate) fn stop_keeping(&self) {
        self.fault_bytes.set(None);
    }

    /// On a full disk a crash is not traced to its case, which is no reason to stop measuring.
    fn write(&self, bytes: &[u8], offset: u64) {
        let _ = self.file.as_ref().map(|file| file.write_all_at(bytes, offset));
    }

    fn read(&self, bytes: &mut [u8], offset: u64) {
        let _ = self.file.as_ref().map(|file| file.read_at(bytes, offset));
    }

    pub fn step(&self) -> Step {
        let (mut entry, mut died_in_a_call) = ([0_usize; STEP_WORDS], [0]);
        self.read(bytemuck::cast_slice_mut(&mut entry), 0);
        self.read(&mut died_in_a_call, DEATH_OFFSET);
        let [case, probe, timeout, reference, owner, _] = entry.map(|field| field.checked_sub(1));
        let activity = Activity { case, probe, is_reference: reference.is_some() };
        Step {
            activity,
            thread_owner: owner.filter(|_| died_in_a_call == [0]),
            timeout,
            number: entry[5],
        }
    }

    /// Those that were kept during the last request.
    pub fn faults(&self) -> Vec<Observation> {
        let len = self.file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |it| it.len());
        let mut bytes = vec![0; len.saturating_sub(FAULTS_OFFSET) as usize];
        self.read(&mut bytes, FAULTS_OFFSET);
        bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()
    }
}
