//! A model's calls, and what they add up to.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::comparison::Comparison;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ModelWork {
    pub(crate) file: String,
    pub(crate) notes: Vec<String>,
    /// All selected rows, also in a shard.
    pub(crate) rows: Vec<WorkRow>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkRow {
    pub(crate) op: String,
    pub(crate) phase: Option<String>,
    /// As in the records of its cases. `None` if no kernel takes the row.
    pub(crate) params: Option<IndexMap<String, serde_json::Value>>,
    pub(crate) calls: f64,
    /// The time of one call in the model itself.
    pub(crate) measured_ns: Option<f64>,
}

impl WorkRow {
    /// Whether the total of this phase and op holds the row. `None` stands for all.
    pub(crate) fn counts_in(&self, phase: Option<&str>, op: Option<&str>) -> bool {
        self.params.is_some()
            && (phase.is_none() || self.phase.as_deref() == phase)
            && op.is_none_or(|op| op == self.op)
    }
}

/// The time for all calls of the rows that have a kernel: all of them, or those of one phase or op.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Total {
    pub(crate) phase: Option<String>,
    pub(crate) op: Option<String>,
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

    pub(crate) fn name(&self) -> &str {
        self.contender.as_deref().unwrap_or("best of each")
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
