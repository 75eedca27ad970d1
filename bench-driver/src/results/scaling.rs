//! How a case's time changes with the number of threads.

use opbench_runtime::plan::CaseKey;
use serde::{Deserialize, Serialize};

/// The parameter that tells apart the cases of a run with several counts.
pub(crate) const THREADS: &str = "threads";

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

/// The key with the count as its last parameter, if there is one.
pub(crate) fn labelled(key: &CaseKey, threads: Option<usize>) -> CaseKey {
    let mut key = key.clone();
    key.params.extend(threads.map(|count| (THREADS.to_owned(), count.to_string())));
    key
}
