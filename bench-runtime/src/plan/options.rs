use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::memory::usable_memory;
use crate::base::{display_as_in_json, gpu};
use crate::measure::{Budget, allocator};

/// The state of the caches at each call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    #[default]
    Hot,
    Cold,
}

display_as_in_json!(Cache);

/// Which probes a group gets beyond those that fit its time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Coverage {
    /// None, and they are reported as left out.
    Partial,
    /// All.
    Owed,
    /// None, since its contenders get them at another config.
    Elsewhere,
}

/// How groups are run. Workers of other builds read this too, so every field has a default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub seed: u64,
    pub threads: usize,
    /// The CUDA card's number.
    pub gpu: usize,
    /// False if cases are only checked.
    pub times: bool,
    /// Whether a timed group gets a fresh process, and its use of the machine is recorded.
    pub measures_resources: bool,
    /// Seconds of measuring for each case.
    pub max_time: f64,
    /// A fraction.
    pub threshold: f64,
    pub cache: Cache,
    /// Whether all threads allocate from the main one's arena. That is set when the process starts.
    pub has_one_arena: bool,
    /// Seconds that one step of a case may take.
    pub timeout: f64,
    pub max_memory: u64,
    pub dump: Option<PathBuf>,
    pub peers: Vec<String>,
    /// Whether every probe runs that needs no new process, however long that takes.
    pub probes_fully: bool,
    /// What becomes of the other probes.
    pub coverage: Coverage,
    /// Whether some random layouts are tried, however little time there is for probes.
    pub tries_layouts: bool,
    /// The contender whose answer the others must match.
    pub reference: Option<String>,
    /// How many variants of a tuned function are measured in full, if it has over twice as many.
    pub finalists: usize,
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
            has_one_arena: false,
            timeout: 300.0,
            // Rivals and results take some more.
            max_memory: usable_memory() / 4 * 3,
            dump: None,
            peers: Vec::new(),
            probes_fully: false,
            coverage: Coverage::Partial,
            tries_layouts: false,
            reference: None,
            finalists: 4,
        }
    }
}

impl Options {
    pub fn budget(&self) -> Budget {
        let is_cold = self.cache == Cache::Cold;
        let Self { max_time, threshold, .. } = *self;
        Budget { ns: max_time * 1e9, threshold, is_cold, is_brief: false }
    }

    /// For one of many measurements, in which each subject gets `ns`.
    pub fn brief_budget(&self, ns: f64) -> Budget {
        Budget { ns, is_brief: true, ..self.budget() }
    }

    /// Whether a function with this many variants has its losers dropped early.
    pub fn races(&self, variants: usize) -> bool {
        variants > self.finalists.saturating_mul(2)
    }

    /// Sets up this process's threads, allocator and card. Only the first call has an effect.
    pub fn apply(&self) {
        gpu::select(self.gpu);
        allocator::keep_warm();
        // The measuring thread joins the pool, so that a kernel's parallel work starts without waking
        // another thread. This fails only if the program has built its own pool, which is then used.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads);
        let _ = pool.use_current_thread().build_global();
    }
}
