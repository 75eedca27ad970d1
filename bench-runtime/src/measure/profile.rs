//! Where a case's calls were found by a timer, and which instructions followed.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has the profiler"))]

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

/// Addresses are those of the process.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Profile {
    /// The program, and then its shared libraries.
    pub modules: Vec<Mapping>,
    /// The function that makes the calls. The benchmark's own is often inlined there.
    pub timed_loop: u64,
    pub samples: Vec<Hit>,
    pub traces: Vec<Trace>,
    /// Those of one call, for a case on a GPU. It has nothing else.
    #[serde(default)]
    pub launches: Option<Vec<Launches>>,
}

/// Launches of one kernel in one shape. `opbench_kernels::cuda::Launch` explains the fields.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Launches {
    pub kernel: String,
    pub count: usize,
    pub blocks: u64,
    pub threads: u32,
    pub registers: u32,
    pub local_bytes: u32,
    pub shared_bytes: u32,
    pub resident_blocks: u32,
    pub occupancy: f64,
    /// What leaves no room for one more resident block.
    pub limited_by: String,
    /// How many times the grid fills the card.
    pub waves: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mapping {
    pub path: String,
    /// What is added to the addresses of its file.
    pub bias: u64,
    pub end: u64,
}

/// One interruption of a thread that was running.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Hit {
    pub address: u64,
    /// The CPU time that it stands for.
    pub ns: u32,
    /// Tells the threads apart.
    pub thread: u32,
}

/// Instructions in the order in which they ran. Each has its address, and the registers that differ from those of
/// the one before, by their numbers in the encoding.
pub type Trace = Vec<(u64, Vec<(u8, u64)>)>;

/// What the profiler's signals are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sampling {
    /// Samples of the calling thread alone, about so many nanoseconds apart.
    ThisThread(u32),
    /// Samples of all threads.
    AllThreads(u32),
    /// Steps through the code that no trace has yet, on all threads.
    Traces,
}

const UNWATCHED: u8 = 0;
const BETWEEN_CALLS: u8 = 1;
const IN_CALLS: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(UNWATCHED);
static TIMED_LOOP: AtomicU64 = AtomicU64::new(0);

pub(crate) fn note_timed_loop(address: usize) {
    TIMED_LOOP.store(address as u64, Relaxed);
}

pub(super) fn timed_loop() -> u64 {
    TIMED_LOOP.load(Relaxed)
}

/// Tells the profiler that the kernel's calls start or end, so that it leaves out the harness. With no profiler
/// this writes nothing, so it cannot slow the call that follows.
#[inline]
pub(crate) fn mark_calls(are_running: bool) {
    if STATE.load(Relaxed) != UNWATCHED {
        STATE.store(if are_running { IN_CALLS } else { BETWEEN_CALLS }, Relaxed);
    }
}

pub(super) fn set_watched(is_watched: bool) {
    STATE.store(if is_watched { BETWEEN_CALLS } else { UNWATCHED }, Relaxed);
}

pub(super) fn are_calls_running() -> bool {
    STATE.load(Relaxed) == IN_CALLS
}
