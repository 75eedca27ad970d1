//! Why a case takes the time that it does.

use std::fmt;

use opbench_runtime::measure::{Comparison, Launches};
use serde::{Deserialize, Serialize};

/// The bits of a vector, or 0 for scalar code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Width(pub(crate) u16);

impl Width {
    pub(crate) fn is_scalar(self) -> bool {
        self.0 == 0
    }
}

impl fmt::Display for Width {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_scalar() { f.write_str("scalar") } else { write!(f, "{}-bit", self.0) }
    }
}

/// Shares are of the CPU time that all threads spent on work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Explanation {
    pub(crate) samples: usize,
    /// Those that took part in the work.
    pub(crate) threads: usize,
    /// Of all CPU time, what idle threads spent on looking for work.
    pub(crate) waiting_share: f64,
    pub(crate) functions: Vec<Share>,
    pub(crate) lines: Vec<Share>,
    pub(crate) hot_loop: Option<HotLoop>,
    /// What one call launches on a GPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) launches: Vec<Launches>,
    pub(crate) differences: Vec<Differences>,
    /// The changes that were tried and have the verdict `faster` or `slower`.
    pub(crate) waits: Vec<Wait>,
    /// The other changes that were tried.
    pub(crate) tried: Vec<String>,
    /// What could not be found out, and why.
    pub(crate) remarks: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Share {
    pub(crate) name: String,
    pub(crate) share: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct HotLoop {
    pub(crate) function: String,
    /// False for code in which no loop was seen.
    pub(crate) is_loop: bool,
    pub(crate) share: f64,
    pub(crate) facts: Vec<String>,
    pub(crate) instructions: Vec<Instruction>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Instruction {
    /// In its file.
    pub(crate) address: u64,
    pub(crate) function: String,
    pub(crate) share: f64,
    pub(crate) text: String,
    pub(crate) line: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Differences {
    /// A rival's name, or `None` for the other build.
    pub(crate) rival: Option<String>,
    pub(crate) lines: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wait {
    /// Such as "`x` cold".
    pub(crate) with: String,
    /// The time with that change over the time without.
    pub(crate) change: Comparison,
}
