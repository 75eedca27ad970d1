use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::memory::usable_memory;
use crate::base::gpu;
use crate::measure::{Budget, allocator};
use crate::results::Cache;

/// How groups are run. Workers of other builds read this too, so every field has a default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    pub(crate) seed: u64,
    pub(crate) threads: usize,
    /// The CUDA card's number.
    pub(crate) gpu: usize,
    /// False if cases are only checked.
    pub(crate) times: bool,
    /// Whether a timed group gets a fresh process, and its use of the machine is recorded.
    pub(crate) measures_resources: bool,
    /// Seconds of measuring for each case.
    pub(crate) max_time: f64,
    /// A fraction.
    pub(crate) threshold: f64,
    pub(crate) cache: Cache,
    /// Seconds that one step of a case may take.
    pub(crate) timeout: f64,
    pub(crate) max_memory: u64,
    pub(crate) dump: Option<PathBuf>,
    pub(crate) peers: Vec<String>,
    /// Whether every probe runs, however long that takes.
    pub(crate) probes_fully: bool,
    /// Whether some random layouts are tried, however little time there is for probes.
    pub(crate) tries_layouts: bool,
    /// The contender whose answer the others must match.
    pub(crate) reference: Option<String>,
    /// How many variants of a tuned function are measured in full, if it has over twice as many.
    pub(crate) finalists: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            seed: 0,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            gpu: 0,
            times: true,
            measures_resources: true,
            max_time: 0.18,
            threshold: 0.01,
            cache: Cache::Hot,
            timeout: 300.0,
            // Checking keeps copies of the outputs beside the arguments.
            max_memory: usable_memory() / 2,
            dump: None,
            peers: Vec::new(),
            probes_fully: false,
            tries_layouts: false,
            reference: None,
            finalists: 4,
        }
    }
}

impl Options {
    pub(crate) fn budget(&self) -> Budget {
        let is_cold = self.cache == Cache::Cold;
        let Self { max_time, threshold, .. } = *self;
        Budget { ns: max_time * 1e9, threshold, is_cold, stops_early: true, is_brief: false }
    }

    /// For one of many measurements, in which each subject gets `ns`.
    pub(crate) fn brief_budget(&self, ns: f64) -> Budget {
        Budget { ns, is_brief: true, ..self.budget() }
    }

    /// Whether a function with this many variants has its losers dropped early.
    pub(crate) fn races(&self, variants: usize) -> bool {
        variants > self.finalists.saturating_mul(2)
    }

    /// For a worker that only times single cases: it starts no peers, and dumps nothing.
    pub(crate) fn for_single_cases(&self) -> Self {
        Self { peers: Vec::new(), dump: None, ..self.clone() }
    }

    /// Sets up this process's threads, allocator and card. Only the first call has an effect.
    pub(crate) fn apply(&self) {
        gpu::select(self.gpu);
        allocator::keep_warm();
        // The measuring thread joins the pool, so that a kernel's parallel work starts without waking
        // another thread. This fails only if the program has built its own pool, which is then used.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads);
        let _ = pool.use_current_thread().build_global();
    }
}
