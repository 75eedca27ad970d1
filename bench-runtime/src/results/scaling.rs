//! How a case's time changes with the number of threads.

use serde::{Deserialize, Serialize};

/// The parameter that tells apart the cases of a run with several counts.
pub(crate) const THREADS: &str = "threads";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scaling {
    /// The least count of the run.
    pub(crate) from_threads: usize,
    /// The time at that count over the time at this one.
    pub(crate) speed_up: f64,
    /// That speed-up over the factor by which the threads grew.
    pub(crate) efficiency: f64,
}

pub(crate) fn id_at_threads(id: &str, threads: usize) -> String {
    let has_config = id.splitn(3, '/').nth(2).is_some_and(|config| !config.is_empty());
    format!("{id}{}{THREADS}={threads}", if has_config { "," } else { "" })
}
