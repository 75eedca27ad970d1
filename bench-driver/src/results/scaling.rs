//! How a case's time changes with the number of threads.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scaling {
    /// The least count of the run.
    pub(crate) from_threads: usize,
    /// The time at that count over the time at this one.
    pub(crate) speed_up: f64,
    /// The two ends of its interval. The least count has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) interval: Option<[f64; 2]>,
    /// That speed-up over the factor by which the threads grew.
    pub(crate) efficiency: f64,
}
