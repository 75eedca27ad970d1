//! Holding a thread up at random instructions, so that others run in between even if no core is free for them.

use std::ffi::c_int;
use std::ptr::null_mut;

use crate::base::Seed;

/// Far longer than a pause takes with its waking, so that the thread gets on.
const PERIOD_MICROSECONDS: libc::suseconds_t = 600;
const PAUSE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 20_000 };

/// The system interrupts the main thread if it can. The handler stays, as a signal may still be on its way.
pub(crate) fn with_jitter<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a valid `sigaction`, and the handler makes only a call that is safe in one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = (pause as *const ()).addr();
        action.sa_flags = libc::SA_RESTART;
        libc::sigaction(libc::SIGALRM, &action, null_mut());
    }
    set_timer(
        1 + (Seed::unpredictable().fraction() * PERIOD_MICROSECONDS as f64) as libc::suseconds_t,
    );
    let result = work();
    set_timer(0);
    result
}

/// It first fires after so many microseconds, and with 0 never.
fn set_timer(first: libc::suseconds_t) {
    let [it_value, it_interval] =
        [first, PERIOD_MICROSECONDS].map(|tv_usec| libc::timeval { tv_sec: 0, tv_usec });
    let timer = libc::itimerval { it_interval, it_value };
    // SAFETY: the timer is valid, and the old one is not asked for.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, null_mut()) };
}

extern "C" fn pause(_: c_int) {
    // SAFETY: the time is valid, and what is left of it is not asked for.
    unsafe { libc::nanosleep(&PAUSE, null_mut()) };
}
