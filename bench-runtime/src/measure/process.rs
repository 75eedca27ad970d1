//! Readings of this process: its CPU time, its memory, its threads and its floating-point mode.
//!
//! Those from `/proc` read as nothing where that is missing.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// A thread is busy once it has had this many of the system's ticks of CPU time, which last 10 ms each.
const BUSY_TICKS: u64 = 2;
const LOOKS_AT_REST: usize = 3;
const LONGEST_SPIN: Duration = Duration::from_secs(1);
const MOST_LOOKS: usize = 1000;
const BETWEEN_LOOKS: Duration = Duration::from_micros(500);

/// The CPU time of all threads.
pub(crate) fn cpu_ns() -> f64 {
    read_ns(ClockId::ProcessCPUTime)
}

pub(crate) fn other_threads_cpu_ns() -> f64 {
    // This thread's clock is read on both sides, so that the time of reading cancels.
    let (before, all, after) =
        (read_ns(ClockId::ThreadCPUTime), cpu_ns(), read_ns(ClockId::ThreadCPUTime));
    all - (before + after) / 2.0
}

pub(super) fn read_ns(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// How often this thread has given up its core.
pub(super) fn times_slept() -> Option<u64> {
    #[cfg(target_os = "linux")]
    return Some(resource_usage(libc::RUSAGE_THREAD).ru_nvcsw as u64);
    #[cfg(not(target_os = "linux"))]
    None
}

/// Of all threads.
pub(crate) fn page_faults() -> u64 {
    resource_usage(libc::RUSAGE_SELF).ru_minflt as u64
}

fn resource_usage(whose: libc::c_int) -> libc::rusage {
    // SAFETY: zeros are a valid `rusage`, and the call writes only into it.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &raw mut usage);
        usage
    }
}

pub(crate) fn current_core() -> Option<usize> {
    #[cfg(target_os = "linux")]
    return Some(rustix::thread::sched_getcpu());
    #[cfg(not(target_os = "linux"))]
    None
}

/// Moves this thread there, and leaves it free to go on. So the threads that it starts may use any core.
#[cfg(target_os = "linux")]
pub(crate) fn move_to_core(core: usize) {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    if current_core() != Some(core)
        && core < CpuSet::MAX_CPU
        && let Ok(allowed) = sched_getaffinity(None)
        && allowed.is_set(core)
    {
        let mut only = CpuSet::new();
        only.set(core);
        let _ = sched_setaffinity(None, &only).and_then(|()| sched_setaffinity(None, &allowed));
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn move_to_core(_: usize) {}

/// How far a function of this process lies from the program's entry point. That holds in every placement.
pub(crate) fn distance_from_entry(function: usize) -> Option<i64> {
    #[cfg(target_os = "linux")]
    // SAFETY: `getauxval` has no preconditions.
    let entry = Some(unsafe { libc::getauxval(libc::AT_ENTRY) });
    #[cfg(not(target_os = "linux"))]
    let entry = None::<u64>;
    entry.map(|entry| function as i64 - entry as i64)
}

pub(crate) fn resident_bytes() -> u64 {
    let sizes = fs::read_to_string("/proc/self/statm").unwrap_or_default();
    let pages = sizes.split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0_u64);
    pages * rustix::param::page_size() as u64
}

/// A number that goes up and down with the number of threads.
pub(crate) fn thread_mark() -> u64 {
    fs::metadata("/proc/self/task").map_or(0, |folder| folder.nlink())
}

/// Whether a thread other than this one goes on running. A pool's threads soon fall asleep, though on a busy
/// machine they may first wait long for a core.
pub(crate) fn has_busy_thread() -> bool {
    let (mut first_ticks, mut at_rest) = (HashMap::new(), 0);
    for look in 0..MOST_LOOKS {
        let running = other_running_threads();
        at_rest = if running.is_empty() { at_rest + 1 } else { 0 };
        if at_rest == LOOKS_AT_REST || (look == 0 && at_rest == 1) {
            break;
        }
        if running
            .into_iter()
            .any(|(id, ticks)| ticks >= *first_ticks.entry(id).or_insert(ticks) + BUSY_TICKS)
        {
            return true;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    false
}

/// Waits until no other thread runs, and returns whether that came to pass. A library's pool may spin for a
/// good part of a second after it is loaded or used, as OpenBLAS's does.
pub(crate) fn wait_for_idle_threads() -> bool {
    let start = Instant::now();
    while !other_running_threads().is_empty() {
        if start.elapsed() > LONGEST_SPIN {
            return false;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    true
}

/// Each with its id and its CPU time.
fn other_running_threads() -> Vec<(OsString, u64)> {
    let this = fs::read_link("/proc/thread-self").unwrap_or_default();
    let running = |thread: fs::DirEntry| {
        let status = fs::read_to_string(thread.path().join("stat")).ok()?;
        // The fields follow the thread's name, which may hold anything.
        let fields = Vec::from_iter(status.rsplit_once(") ")?.1.split(' '));
        let ticks = fields.get(11..13)?.iter().flat_map(|it| it.parse::<u64>()).sum();
        (fields[0] == "R" && !this.ends_with(thread.file_name()))
            .then(|| (thread.file_name(), ticks))
    };
    fs::read_dir("/proc/self/task").into_iter().flatten().flatten().filter_map(running).collect()
}

/// How a thread rounds, and whether it flushes tiny numbers to zero.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FloatMode(u64);

impl FloatMode {
    /// Sets this mode on the calling thread. Returns whether it had another.
    pub(crate) fn restore(self) -> bool {
        let has_changed = Self::current() != self;
        if has_changed {
            self.set();
        }
        has_changed
    }
}

#[cfg(target_arch = "x86_64")]
impl FloatMode {
    pub(crate) fn current() -> Self {
        /// These bits record exceptions, and are no part of the mode.
        const FLAGS: u32 = 0x3f;
        let mut register = 0_u32;
        // SAFETY: the instruction writes four bytes there.
        unsafe { std::arch::asm!("stmxcsr [{}]", in(reg) &raw mut register, options(nostack)) };
        Self((register & !FLAGS).into())
    }

    fn set(self) {
        // SAFETY: the value was read from this register, before any kernel changed it.
        unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &(self.0 as u32), options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
impl FloatMode {
    pub(crate) fn current() -> Self {
        let register;
        // SAFETY: reading this register has no effect.
        unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) register, options(nostack)) };
        Self(register)
    }

    fn set(self) {
        // SAFETY: the value was read from this register, before any kernel changed it.
        unsafe { std::arch::asm!("msr fpcr, {}", in(reg) self.0, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
impl FloatMode {
    pub(crate) fn current() -> Self {
        Self(0)
    }

    fn set(self) {}
}
