//! What a model's calls add up to.

use opbench_runtime::measure::Comparison;
use serde::{Deserialize, Serialize};

/// The time for all calls of the rows that have a kernel: all of them, or those of one phase or op.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Total {
    pub(crate) phase: Option<String>,
    pub(crate) op: Option<String>,
    /// In a run with several thread counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) threads: Option<usize>,
    /// `None` stands for the fastest at each shape.
    pub(crate) contender: Option<String>,
    /// With the two ends of its interval. `None` if it lacks a row.
    pub(crate) time_ns: Option<[f64; 3]>,
    /// The rows for which it has no time.
    pub(crate) lacks: usize,
    pub(crate) change: Option<Comparison>,
}

impl Total {
    pub(crate) fn is_whole(&self) -> bool {
        self.phase.is_none() && self.op.is_none()
    }

    pub(crate) fn name(&self) -> String {
        let threads = self.threads.map(|count| format!(" at threads={count}"));
        self.contender.as_deref().unwrap_or("best of each").to_owned()
            + &threads.unwrap_or_default()
    }
}

/// What a case counts for in a workload.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Weight {
    pub(crate) calls: f64,
    /// Of its contender's total, if it is part of one.
    pub(crate) share: Option<f64>,
    /// Of the total with the fastest at each shape, if it is that.
    pub(crate) share_of_best: Option<f64>,
}
