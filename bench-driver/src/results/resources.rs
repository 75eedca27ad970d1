//! What bounds a case.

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
