//! Sampling this process with timers. That needs no privileges and no hardware counters.
//!
//! The system's CPU timers fire only at its ticks, which are milliseconds apart. So each thread gets a timer on the
//! wall clock, and a sample counts if its thread was running. One that a long system call has delayed counts for more.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use rustix::thread::gettid;
use rustix::time::ClockId;

use super::process::read_ns;
use super::profile::{Hit, Mapping, Profile, Sampling, are_calls_running, set_watched, timed_loop};
use super::signals::{Context, handle};
#[cfg(target_arch = "x86_64")]
use super::stepping;
use crate::base::Seed;

/// Only x86-64 lets a program step through itself.
#[cfg(not(target_arch = "x86_64"))]
mod stepping {
    pub(super) fn prepare() {}

    pub(super) fn start(_: &mut super::Context) {}

    pub(super) fn take_traces() -> Vec<super::super::profile::Trace> {
        Vec::new()
    }
}

const MOST_THREADS: usize = 512;
const MOST_HITS: usize = 1 << 18;
const TRACING_PERIOD_NS: u32 = 200_000;
/// A thread that sleeps through more signals gets them ever more seldom. Each one lengthens a sleep by the system's
/// timer slack, so it might otherwise never end.
const BRISK_SLEEPS: u32 = 16;

struct Timer {
    handle: AtomicPtr<c_void>,
    thread: AtomicI32,
    cpu_ns: AtomicU64,
    /// How many signals in a row have found its thread asleep.
    sleeps: AtomicU32,
}

// A signal handler can neither allocate nor lock, so all that it writes is static.
static TIMERS: [Timer; MOST_THREADS] = [const {
    Timer {
        handle: AtomicPtr::new(std::ptr::null_mut()),
        thread: AtomicI32::new(0),
        cpu_ns: AtomicU64::new(0),
        sleeps: AtomicU32::new(0),
    }
}; MOST_THREADS];
static TIMER_COUNT: AtomicUsize = AtomicUsize::new(0);
/// An address, and the nanoseconds and the thread in the two halves of a word.
static HITS: [[AtomicU64; 2]; MOST_HITS] = [const { [const { AtomicU64::new(0) }; 2] }; MOST_HITS];
static HIT_COUNT: AtomicUsize = AtomicUsize::new(0);
static PERIOD_NS: AtomicU32 = AtomicU32::new(0);
static IS_TRACING: AtomicBool = AtomicBool::new(false);
static PROCESS_CPU_NS: AtomicU64 = AtomicU64::new(0);

/// Runs `work`, and watches the calls that it marks.
pub(crate) fn profiled<T>(sampling: Sampling, work: impl FnOnce() -> T) -> (T, Profile) {
    let watching = Watching::start(sampling);
    let outcome = work();
    drop(watching);
    let hit = |[address, rest]: &[AtomicU64; 2]| Hit {
        address: address.load(Relaxed),
        ns: rest.load(Relaxed) as u32,
        thread: (rest.load(Relaxed) >> 32) as u32,
    };
    let samples = HITS.iter().take(HIT_COUNT.swap(0, Relaxed)).map(hit).collect();
    (
        outcome,
        Profile {
            launches: None,
            modules: modules(),
            timed_loop: timed_loop(),
            samples,
            traces: stepping::take_traces(),
        },
    )
}

struct Watching(Sampling);

impl Watching {
    fn start(sampling: Sampling) -> Self {
        let (period_ns, threads) = match sampling {
            Sampling::ThisThread(ns) => (ns, vec![gettid().as_raw_nonzero().get()]),
            Sampling::AllThreads(ns) => (ns, all_threads()),
            Sampling::Traces => (TRACING_PERIOD_NS, all_threads()),
        };
        PERIOD_NS.store(period_ns, Relaxed);
        IS_TRACING.store(sampling == Sampling::Traces, Relaxed);
        // The handlers stay, since a signal may still be on its way when the timers are gone.
        handle(timer_signal(), on_timer);
        if !matches!(sampling, Sampling::ThisThread(_)) {
            stepping::prepare();
            handle(libc::SIGPROF, on_tick);
            PROCESS_CPU_NS.store(read_ns(ClockId::ProcessCPUTime) as u64, Relaxed);
            set_ticks(true);
        }
        set_watched(true);
        threads.into_iter().take(MOST_THREADS).for_each(add_timer);
        Self(sampling)
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        set_watched(false);
        if !matches!(self.0, Sampling::ThisThread(_)) {
            set_ticks(false);
        }
        for timer in &TIMERS[..TIMER_COUNT.swap(0, Relaxed)] {
            // SAFETY: the timer exists. A handler that sets it afterwards only gets an error.
            unsafe { libc::timer_delete(timer.handle.load(Relaxed)) };
        }
    }
}

/// Libraries take their signals from the other end.
fn timer_signal() -> c_int {
    libc::SIGRTMAX() - 3
}

fn all_threads() -> Vec<i32> {
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    tasks.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect()
}

fn add_timer(thread: i32) {
    let (at, mut handle) = (TIMER_COUNT.load(Relaxed), std::ptr::null_mut());
    // SAFETY: zeros are a valid `sigevent`, and both pointers are to locals.
    let is_made = unsafe {
        let mut event: libc::sigevent = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = timer_signal();
        event.sigev_notify_thread_id = thread;
        libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut handle) == 0
    };
    if is_made {
        TIMERS[at].handle.store(handle, Relaxed);
        TIMERS[at].thread.store(thread, Relaxed);
        TIMERS[at].cpu_ns.store(0, Relaxed);
        TIMERS[at].sleeps.store(0, Relaxed);
        TIMER_COUNT.store(at + 1, Relaxed);
        wind_up(&TIMERS[at]);
    }
}

/// A timer fires once, so slow signals cannot starve their thread. Its delay varies, so it keeps step with no loop.
fn wind_up(timer: &Timer) {
    let chance = Seed(0).with(timer.cpu_ns.load(Relaxed)).fraction();
    let patience = f64::from(timer.sleeps.load(Relaxed).saturating_sub(BRISK_SLEEPS));
    let ns = f64::from(PERIOD_NS.load(Relaxed)) * (0.5 + chance) * (1.0 + patience / 4.0);
    // SAFETY: zeros are a valid `itimerspec`, and the call checks the handle.
    unsafe {
        let mut delay: libc::itimerspec = std::mem::zeroed();
        delay.it_value.tv_nsec = ns.min(9e8) as _;
        libc::timer_settime(timer.handle.load(Relaxed), 0, &delay, std::ptr::null_mut());
    }
}

/// The ticks reach threads that a call starts, which have no timer. They all count as one.
fn set_ticks(are_on: bool) {
    let interval = libc::timeval { tv_sec: 0, tv_usec: if are_on { 1000 } else { 0 } };
    let ticks = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: the pointer is to a local.
    unsafe { libc::syscall(libc::SYS_setitimer, libc::ITIMER_PROF, &raw const ticks, 0) };
}

fn own_timer() -> Option<usize> {
    let thread = gettid().as_raw_nonzero().get();
    TIMERS[..TIMER_COUNT.load(Relaxed)].iter().position(|it| it.thread.load(Relaxed) == thread)
}

extern "C" fn on_timer(_: c_int, _: *mut libc::siginfo_t, mut context: Context) {
    let Some(at) = own_timer() else { return };
    let now = read_ns(ClockId::ThreadCPUTime) as u64;
    let before = TIMERS[at].cpu_ns.swap(now, Relaxed);
    let sleeps = if context.was_asleep() { TIMERS[at].sleeps.load(Relaxed) + 1 } else { 0 };
    TIMERS[at].sleeps.store(sleeps, Relaxed);
    if before > 0 && sleeps == 0 {
        note(&mut context, (now - before).max(PERIOD_NS.load(Relaxed).into()), at);
    }
    context.keeping_errno(|| wind_up(&TIMERS[at]));
}

extern "C" fn on_tick(_: c_int, _: *mut libc::siginfo_t, mut context: Context) {
    let now = read_ns(ClockId::ProcessCPUTime) as u64;
    let ns = now.saturating_sub(PROCESS_CPU_NS.swap(now, Relaxed));
    if own_timer().is_none() {
        note(&mut context, ns, MOST_THREADS);
    }
}

fn note(context: &mut Context, ns: u64, thread: usize) {
    if !are_calls_running() {
        return;
    } else if IS_TRACING.load(Relaxed) {
        return stepping::start(context);
    }
    if let Some([address, rest]) = HITS.get(HIT_COUNT.fetch_add(1, Relaxed)) {
        address.store(context.address(), Relaxed);
        rest.store((thread as u64) << 32 | ns.min(u32::MAX.into()), Relaxed);
    }
}

fn modules() -> Vec<Mapping> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, with a name and that many segments, and the list from below.
        let (info, name, segments, all) = unsafe {
            let info = &*info;
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (info, CStr::from_ptr(info.dlpi_name), segments, &mut *all.cast::<Vec<Mapping>>())
        };
        let path = match all.is_empty() {
            true => std::env::current_exe().unwrap_or_default().display().to_string(),
            false => name.to_string_lossy().into_owned(),
        };
        let size = segments.iter().map(|it| it.p_vaddr + it.p_memsz).max().unwrap_or(0);
        all.push(Mapping { path, bias: info.dlpi_addr, end: info.dlpi_addr + size });
        0
    }
    let mut all = Vec::new();
    // SAFETY: `add` gets the type of list that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    all
}
