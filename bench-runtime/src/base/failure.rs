//! Why a case did not finish. Code that must tell failures apart reads the cause, never the message.

use serde::{Deserialize, Serialize};

use super::error::Error;

/// The outcome of running some part of a case.
pub(crate) type Attempt<T> = Result<T, Failure>;

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cause {
    Skip,
    WrongAnswer,
    /// A write outside an output, or into a shared input.
    StrayWrite,
    /// The arguments need more than `--max-memory`.
    TooLarge,
    Timeout,
    /// With the place in the source.
    Panic(String),
    Other,
}

impl Cause {
    pub(crate) fn is_wrong(&self) -> bool {
        matches!(self, Self::WrongAnswer | Self::StrayWrite)
    }

    pub(crate) fn with(self, reason: String) -> Failure {
        Failure { cause: self, reason }
    }
}

impl Failure {
    /// Puts `what` in front of the reason, unless this is a skip.
    pub(crate) fn context(self, what: &str) -> Self {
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
