//! What a case uses of the machine, what bounds it, and what it leaves behind.

use serde::{Deserialize, Serialize};

/// The bandwidth that the device reaches, and the fraction of it that the case does.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Limit {
    pub(crate) gbps: f64,
    pub(crate) share: f64,
}

/// The two roofs above a case, for the threads that it used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Roof {
    /// Of the nearer roof: `level`, or `dtype`.
    pub(crate) name: String,
    /// How much of the nearer roof the case reaches.
    pub(crate) share: f64,
    pub(crate) threads: usize,
    /// Where the case's data fits: `L1`, `L2`, `L3` or `memory`.
    pub(crate) level: String,
    pub(crate) gbps: f64,
    /// The float type that `gflops` is for, if the case declares its `flops`.
    pub(crate) dtype: Option<String>,
    pub(crate) gflops: Option<f64>,
}

/// What one call takes from the heap.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Allocations {
    pub(crate) count: u64,
    pub(crate) bytes: u64,
}

/// Something that outlasts a call, and could harm other cases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Leftover {
    FloatMode,
    Thread,
    Memory,
}

/// What the worker knows that it takes to judge a time against the roofs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Workload {
    /// The bytes that the calls cycle through.
    pub(crate) working_set: u64,
    /// Whether it declares no `bytes` and its answer is right. Then it need not touch all its arguments.
    pub(crate) may_skip_bytes: bool,
    /// Whether it takes tensors, and yet no longer than the timed loop does to pass them.
    pub(crate) is_at_floor: bool,
}
