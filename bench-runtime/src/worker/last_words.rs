//! Telling the driver on which thread a worker has crashed.
//!
//! A crash on the measuring thread, or on one of rayon's, belongs to the case that was running. On any other
//! thread, it may belong to the rival that started that thread.

use std::ffi::{c_int, c_void};
use std::os::fd::RawFd;
use std::sync::OnceLock;

use crate::protocol::DEATH_OFFSET;

const SIGNALS: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT];

/// The progress file, and what each signal did before.
static STATE: OnceLock<(RawFd, [libc::sigaction; SIGNALS.len()])> = OnceLock::new();

/// The file must stay open for as long as the process lives.
pub(super) fn leave_last_words_in(progress: RawFd) {
    // SAFETY: zeros are a valid `sigaction`, and the handler makes only calls that are safe in one.
    let install = |signal| unsafe {
        let [mut ours, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
        ours.sa_sigaction = (on_signal as *const ()).addr();
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &ours, &mut earlier);
        earlier
    };
    STATE.get_or_init(|| (progress, SIGNALS.map(install)));
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    // SAFETY: this is the context that the system has passed.
    if crate::measure::answer_for_cpuid(signal, &mut unsafe {
        crate::measure::Context::new(_context)
    }) {
        return;
    }
    let Some(((progress, earlier), at)) =
        STATE.get().zip(SIGNALS.iter().position(|&it| it == signal))
    else {
        return;
    };
    // SAFETY: the system passes a valid `siginfo_t`, and gave the earlier action for this signal.
    unsafe {
        if rayon::current_thread_index().is_some() {
            libc::pwrite(*progress, [1_u8].as_ptr().cast(), 1, DEATH_OFFSET as libc::off_t);
        }
        libc::sigaction(signal, &earlier[at], std::ptr::null_mut());
        // A faulting instruction runs again by itself. A signal that was sent must be sent again.
        if signal == libc::SIGABRT || (*info).si_code <= 0 {
            libc::raise(signal);
        }
    }
}
