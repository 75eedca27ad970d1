//! Why a case did not finish. Code that must tell failures apart reads the cause, never the message.

use serde::{Deserialize, Serialize};

use super::error::Error;

/// The outcome of running some part of a case.
pub type Attempt<T> = Result<T, Failure>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Skip,
    WrongAnswer,
    /// A write outside an output, or into a shared input.
    StrayWrite,
    /// The arguments need more than `--max-memory`.
    TooLarge,
    Timeout,
    /// The process was ended by the signal with this number.
    Signal(i32),
    /// With the place in the source.
    Panic(String),
    Other,
}

impl Cause {
    pub fn is_wrong(&self) -> bool {
        matches!(self, Self::WrongAnswer | Self::StrayWrite)
    }

    pub fn with(self, reason: String) -> Failure {
        Failure { cause: self, reason }
    }
}

impl Failure {
    /// Puts `what` in front of the reason, unless this is a skip.
    pub fn context(self, what: &str) -> Self {
        match self.cause {
            Cause::Skip => self,
            cause => cause.with(format!("{what}: {}", self.reason)),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Unsupported(reason) => Cause::Skip.with(reason),
            other => Cause::Other.with(other.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(Failure { cause, reason }: Failure) -> Self {
        if cause == Cause::Skip { Self::Unsupported(reason) } else { Self::Invalid(reason) }
    }
}
