//! What a stored baseline keeps with each case, since its cases may come from many runs.

use serde::{Deserialize, Serialize};

use super::machine::Machine;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub(crate) seed: u64,
    pub(crate) machine: Machine,
}

impl Saved {
    /// What the user has chosen. A baseline keeps a case once for each such choice.
    pub(crate) fn choices(&self) -> (u64, usize, &str) {
        (self.seed, self.machine.threads, &self.machine.profile)
    }
}
