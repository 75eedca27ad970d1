//! Why a case has no comparison with the other build or run.

use serde::{Deserialize, Serialize};

use crate::base::display_as_in_json;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Uncompared {
    pub(crate) cause: Gap,
    pub(crate) reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Gap {
    /// The other side has no time for it, so nothing can have been lost. Only this passes the gate.
    Added,
    /// The other side has timed it, and this build lacks it.
    Missing,
    /// The other side has timed it, and this build skips it.
    Skipped,
    OtherInputs,
    /// The baseline has it only for another seed, thread count, profile, cache state or machine.
    OtherConditions,
    /// Its time has fallen to one that is impossible.
    Impossible,
    /// The comparison could not be made.
    Failed,
}

display_as_in_json!(Gap);

impl Gap {
    pub(crate) fn because(self, reason: impl Into<String>) -> Uncompared {
        Uncompared { cause: self, reason: reason.into() }
    }
}

impl Uncompared {
    pub(crate) fn added() -> Self {
        Gap::Added.because("the other side has no time for it")
    }
}
