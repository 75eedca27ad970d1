//! Answering for `cpuid` in a copy of the program that has a stand-in for each, as a processor of a lower tier would.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use libc::{REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RIP};

use super::signals::{Context, handle};
use super::tier::{CPUID_STAND_IN, TIER_VARIABLE, Tier};

static TIER: OnceLock<Tier> = OnceLock::new();

/// It comes before the program's other constructors, since C code may ask for the features in one.
#[used]
#[unsafe(link_section = ".init_array.00001")]
static AT_START: extern "C" fn() = start;

extern "C" fn start() {
    let mut name = [0; TIER_VARIABLE.len() + 1];
    name[..TIER_VARIABLE.len()].copy_from_slice(TIER_VARIABLE.as_bytes());
    // SAFETY: the name ends in a zero, and no other thread can change the environment yet.
    let value = unsafe { libc::getenv(name.as_ptr().cast()).as_ref().map(|it| CStr::from_ptr(it)) };
    if let Some(tier) = value.and_then(|it| Tier::named(it.to_bytes())) {
        TIER.get_or_init(|| tier);
        handle(libc::SIGILL, on_illegal_instruction);
    }
}

extern "C" fn on_illegal_instruction(signal: c_int, _: *mut libc::siginfo_t, mut context: Context) {
    if !answer_for_cpuid(signal, &mut context) {
        // SAFETY: both calls are safe in a handler.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}

/// Returns whether the signal came from a stand-in. The thread then goes on after it.
pub(crate) fn answer_for_cpuid(signal: c_int, context: &mut Context) -> bool {
    let Some(tier) =
        TIER.get().filter(|_| signal == libc::SIGILL && context.is_at(&CPUID_STAND_IN))
    else {
        return false;
    };
    let [leaf, subleaf] = [REG_RAX, REG_RCX].map(|it| *context.register(it) as u32);
    let answer = tier.masked(leaf, subleaf, real_cpuid(leaf, subleaf));
    for (which, value) in [REG_RAX, REG_RBX, REG_RCX, REG_RDX].into_iter().zip(answer) {
        *context.register(which) = value.into();
    }
    *context.register(REG_RIP) += CPUID_STAND_IN.len() as i64;
    true
}

/// The prefix has no effect, but keeps this one `cpuid` from being replaced.
fn real_cpuid(mut eax: u32, mut ecx: u32) -> [u32; 4] {
    let (rbx, edx): (u64, u32);
    // SAFETY: every x86-64 processor has `cpuid`. The compiler reserves rbx, so that is put back.
    unsafe {
        std::arch::asm!(
            "mov {0}, rbx", ".byte 0x40", "cpuid", "xchg {0}, rbx",
            out(reg) rbx, inout("eax") eax, inout("ecx") ecx, out("edx") edx,
            options(nostack, preserves_flags),
        );
    }
    [eax, rbx as u32, ecx, edx]
}
