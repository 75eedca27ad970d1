//! What a function's calls take of the cores and of the heap.

use super::sets::ArgumentSets;
use crate::base::Result;
use crate::measure::process::{cpu_ns, resident_bytes};
use crate::measure::{HeapUse, wall_clock, watching_heap};
use crate::protocol::Allocations;

/// A function leaks if each of this many calls in a row leaves more memory allocated.
pub(super) const LEAKING_CALLS: usize = 6;
/// Where only the process's size can be watched, it must grow in each of this many stretches of calls.
const LEAKING_STRETCHES: usize = 4;
const STRETCH_NS: f64 = 2e6;

#[derive(Default, Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) cores: Option<f64>,
    pub(crate) allocations: Option<Allocations>,
    /// By each call.
    pub(crate) leaked_bytes: Option<u64>,
}

/// The CPU time and the wall time of the timed calls so far.
#[derive(Default)]
pub(super) struct CoreMeter {
    cpu_ns: f64,
    timed_ns: f64,
}

impl CoreMeter {
    pub(super) fn add(&mut self, cpu_ns: f64, timed_ns: f64) {
        self.cpu_ns += cpu_ns;
        self.timed_ns += timed_ns;
    }

    pub(super) fn cores(&self) -> Option<f64> {
        (self.timed_ns > 0.0).then(|| (self.cpu_ns / self.timed_ns).max(0.0))
    }
}

/// The clocks at the start of some calls.
pub(super) struct Start {
    cpu_ns: f64,
    wall_ns: f64,
}

impl Start {
    pub(super) fn now() -> Self {
        Self { cpu_ns: cpu_ns(), wall_ns: wall_clock() }
    }

    /// The CPU time of calls that took `timed_ns`. Between them, the harness has kept one core busy.
    pub(super) fn cpu_ns_of(self, timed_ns: f64) -> f64 {
        let untimed_ns = wall_clock() - self.wall_ns - timed_ns;
        cpu_ns() - self.cpu_ns - untimed_ns
    }
}

impl ArgumentSets {
    /// Makes a few untimed calls, each of which takes about `call_ns`.
    pub(super) fn heap_usage(&self, call_ns: f64) -> Result<Usage> {
        if let Some(usage) = watching_heap(|| self.counted_usage()) {
            return usage;
        }
        Ok(Usage { leaked_bytes: self.growth_of_process(call_ns)?, ..Usage::default() })
    }

    fn counted_usage(&self) -> Result<Usage> {
        let (allocations, mut kept) = self.counted_call()?;
        for _ in 1..LEAKING_CALLS {
            if kept > 0 {
                kept = kept.min(self.counted_call()?.1);
            }
        }
        let leaked_bytes = (kept > 0).then_some(kept as u64);
        Ok(Usage { allocations: Some(allocations), leaked_bytes, cores: None })
    }

    /// What one call allocates, and the bytes that are still allocated once its result is dropped.
    fn counted_call(&self) -> Result<(Allocations, i64)> {
        self.restore(0..1)?;
        self.with_batch(0..1, &mut |batch| {
            batch.prepare(0, 1);
            let before = HeapUse::now();
            batch.run()?;
            let after = HeapUse::now();
            batch.prepare(0, 1);
            let kept = HeapUse::now().live_bytes - before.live_bytes;
            Ok((
                Allocations {
                    count: after.count - before.count,
                    bytes: after.bytes - before.bytes,
                },
                kept,
            ))
        })
    }

    /// How much each call adds to the process's size, if they all do.
    fn growth_of_process(&self, call_ns: f64) -> Result<Option<u64>> {
        let calls = (STRETCH_NS / call_ns).clamp(1.0, 2000.0) as u64;
        let mut least = u64::MAX;
        for _ in 0..LEAKING_STRETCHES {
            let before = resident_bytes();
            (0..calls).try_for_each(|_| self.counted_call().map(drop))?;
            least = least.min(resident_bytes().saturating_sub(before) / calls);
            if least == 0 {
                return Ok(None);
            }
        }
        Ok(Some(least))
    }
}
