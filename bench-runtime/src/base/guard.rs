//! Turning a panic in a user's code into a failure.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use super::failure::{Attempt, Cause, Failure};

static GUARDS: AtomicUsize = AtomicUsize::new(0);
static PANIC_PLACE: Mutex<Option<String>> = Mutex::new(None);

/// Keeps the panics of guarded code off the terminal, since they are reported with their case.
pub fn capture_panics() {
    let default = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if GUARDS.load(Ordering::Relaxed) == 0 {
            return default(info);
        }
        *PANIC_PLACE.lock().unwrap_or_else(PoisonError::into_inner) =
            info.location().map(ToString::to_string);
    }));
}

pub fn guarded<T, E: Into<Failure>>(work: impl FnOnce() -> Result<T, E>) -> Attempt<T> {
    GUARDS.fetch_add(1, Ordering::Relaxed);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDS.fetch_sub(1, Ordering::Relaxed);
    outcome.map_err(panicked)?.map_err(Into::into)
}

fn panicked(payload: Box<dyn Any + Send>) -> Failure {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(payload.downcast_ref().copied()).unwrap_or("no message");
    match PANIC_PLACE.lock().unwrap_or_else(PoisonError::into_inner).take() {
        Some(place) => Cause::Panic(place.clone()).with(format!("panicked at {place}: {message}")),
        None => Cause::Other.with(format!("panicked: {message}")),
    }
}
