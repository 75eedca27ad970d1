//! Shorthands for the one error type that the whole workspace shares.

use std::any::Any;
use std::fmt::Display;

pub use opbench_kernels::{Error, Result};

/// An [`Error::Invalid`] with a formatted message.
#[macro_export]
#[doc(hidden)]
macro_rules! __invalid {
    ($($message:tt)+) => { $crate::Error::Invalid(format!($($message)+)) };
}

/// Returns an [`Error::Invalid`] with a formatted message.
#[macro_export]
#[doc(hidden)]
macro_rules! __bail {
    ($($message:tt)+) => { return Err($crate::base::invalid!($($message)+).into()) };
}

/// Returns an [`Error::Invalid`] with a formatted message unless the condition holds.
#[macro_export]
#[doc(hidden)]
macro_rules! __ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::base::bail!($($message)+);
        }
    };
}

pub use {__bail as bail, __ensure as ensure, __invalid as invalid};

pub trait Context<T> {
    /// Puts `what` in front of the error's message. A skip stays a skip.
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display + 'static> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| prefixed(&what, &error, &error))
    }
}

/// Not generic, so that it is compiled once.
fn prefixed(what: &dyn Display, message: &dyn Display, error: &dyn Any) -> Error {
    match error.downcast_ref() {
        Some(skip @ Error::Unsupported(_)) => skip.clone(),
        _ => invalid!("{what}: {message}"),
    }
}

/// The error with which a case skips itself: `return Err(opbench::skip("needs AVX-512"))`.
pub fn skip(reason: impl Display) -> Error {
    Error::Unsupported(reason.to_string())
}
