//! Following a thread one instruction at a time, with the trap flag of x86-64.
//!
//! A trace shows what samples cannot: which instructions make up a loop, what it calls, and which addresses it reads.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};

use libc::{
    REG_EFL, REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RAX,
    REG_RBP, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RSI, REG_RSP,
};
use rustix::thread::gettid;

use super::profile::{Trace, are_calls_running};
use super::signals::{Context, SYSCALL, handle};

const TRAP_FLAG: i64 = 1 << 8;
/// In the order of their numbers in an instruction.
const REGISTERS: [c_int; 16] = [
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
    REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
];
const MOST_STEPS: usize = 30_000;
const LONGEST_TRACE: usize = 6000;
/// A trace ends after this many known instructions in a row, or after three times as many as were new. So it has
/// several rounds of its loop.
const FEWEST_REPEATS: usize = 300;
const KNOWN_SLOTS: usize = 1 << 20;

struct Step {
    /// 0 between two traces.
    address: AtomicU64,
    registers: [AtomicU64; 16],
}

static STEPS: [Step; MOST_STEPS] =
    [const { Step { address: AtomicU64::new(0), registers: [const { AtomicU64::new(0) }; 16] } };
        MOST_STEPS];
static KNOWN: [AtomicBool; KNOWN_SLOTS] = [const { AtomicBool::new(false) }; KNOWN_SLOTS];
/// The one thread that is being traced, or 0. Only that thread writes the steps and the counts.
static THREAD: AtomicI32 = AtomicI32::new(0);
static STEP_COUNT: AtomicUsize = AtomicUsize::new(0);
static FIRST_STEP: AtomicUsize = AtomicUsize::new(0);
static NEW_STEPS: AtomicUsize = AtomicUsize::new(0);
static REPEATS: AtomicUsize = AtomicUsize::new(0);

pub(super) fn prepare() {
    handle(libc::SIGTRAP, on_trap);
}

/// Has the interrupted thread traced, if its code is new.
pub(super) fn start(context: &mut Context) {
    let thread = gettid().as_raw_nonzero().get();
    if known(context).load(Relaxed)
        || context.blocks(libc::SIGTRAP)
        || THREAD.compare_exchange(0, thread, Acquire, Relaxed).is_err()
    {
        return;
    }
    FIRST_STEP.store(STEP_COUNT.load(Relaxed), Relaxed);
    NEW_STEPS.store(0, Relaxed);
    step(context);
}

extern "C" fn on_trap(signal: c_int, info: *mut libc::siginfo_t, mut context: Context) {
    // SAFETY: the system passes a valid `siginfo_t`, and both calls are safe in a handler.
    unsafe {
        if (*info).si_code != libc::TRAP_TRACE {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    if THREAD.load(Relaxed) == gettid().as_raw_nonzero().get() {
        step(&mut context);
    } else {
        *context.register(REG_EFL) &= !TRAP_FLAG;
    }
}

fn known(context: &mut Context) -> &'static AtomicBool {
    &KNOWN[context.address() as usize % KNOWN_SLOTS]
}

fn step(context: &mut Context) {
    let at = STEP_COUNT.load(Relaxed);
    let is_new = !known(context).swap(true, Relaxed);
    NEW_STEPS.fetch_add(is_new.into(), Relaxed);
    REPEATS.store(if is_new { 0 } else { REPEATS.load(Relaxed) + 1 }, Relaxed);
    // A system call may block the trap's signal, and the next step would then end the process.
    let goes_on = are_calls_running()
        && !context.is_at(&SYSCALL)
        && at + 1 < MOST_STEPS.min(FIRST_STEP.load(Relaxed) + LONGEST_TRACE)
        && REPEATS.load(Relaxed) < FEWEST_REPEATS.max(3 * NEW_STEPS.load(Relaxed));
    STEP_COUNT.store((at + 1).min(MOST_STEPS - 1), Relaxed);
    STEPS[at].address.store(if goes_on { context.address() } else { 0 }, Relaxed);
    if goes_on {
        for (value, which) in STEPS[at].registers.iter().zip(REGISTERS) {
            value.store(*context.register(which) as u64, Relaxed);
        }
        *context.register(REG_EFL) |= TRAP_FLAG;
    } else {
        *context.register(REG_EFL) &= !TRAP_FLAG;
        THREAD.store(0, Release);
    }
}

pub(super) fn take_traces() -> Vec<Trace> {
    let steps = &STEPS[..STEP_COUNT.swap(0, Relaxed)];
    if !steps.is_empty() {
        KNOWN.iter().for_each(|it| it.store(false, Relaxed));
    }
    let trace = |steps: &[Step]| {
        let mut before = [0; 16];
        let changes = |step: &Step| {
            let now = step.registers.each_ref().map(|it| it.load(Relaxed));
            let changed =
                (0..).zip(now).filter(|&(at, it)| it != before[usize::from(at)]).collect();
            before = now;
            (step.address.load(Relaxed), changed)
        };
        Trace::from_iter(steps.iter().map(changes))
    };
    steps.split(|it| it.address.load(Relaxed) == 0).filter(|it| !it.is_empty()).map(trace).collect()
}
