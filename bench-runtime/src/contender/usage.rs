//! What a function's calls take of the cores and of the heap.

use super::leftovers::let_threads_rest;
use super::sets::ArgumentSets;
use crate::base::Result;
use crate::measure::process::{cpu_ns, other_threads_cpu_ns, page_faults, resident_bytes};
use crate::measure::{Cores, HeapUse, wall_clock, watching_heap};
use crate::protocol::Allocations;

/// A function leaks if each of this many calls in a row leaves more memory allocated.
pub(super) const LEAKING_CALLS: usize = 6;
/// Where only the process's size can be watched, it must grow in each of this many stretches of calls.
const LEAKING_STRETCHES: usize = 4;
const STRETCH_NS: f64 = 2e6;
/// A thread that a call wakes takes at least this much CPU time.
const WOKEN_THREAD_NS: f64 = 10e3;
/// A block too large for a thread's own heap takes this many faults even in huge pages, and this long.
const FAULTS_OF_A_COLD_BLOCK: u64 = 16;
const COLD_BLOCK_NS: f64 = 200e3;

#[derive(Default, Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) cores: Option<f64>,
    pub(crate) allocations: Option<Allocations>,
    /// By each call.
    pub(crate) leaked_bytes: Option<u64>,
    /// Whether each call gets fresh pages from the system, though the allocator is warm.
    pub(crate) has_cold_blocks: bool,
}

/// The CPU time and the wall time of the timed calls so far.
#[derive(Default)]
pub(super) struct CoreMeter {
    cpu_ns: f64,
    timed_ns: f64,
    untimed_ns: f64,
}

impl CoreMeter {
    pub(super) fn add(&mut self, cpu_ns: f64, timed_ns: f64) {
        self.cpu_ns += cpu_ns;
        self.timed_ns += timed_ns;
    }

    /// Between the calls, the harness has kept one core busy.
    pub(super) fn add_since(&mut self, start: Start, timed_ns: f64) {
        let untimed_ns = wall_clock() - start.wall_ns - timed_ns;
        self.untimed_ns += untimed_ns;
        self.add(cpu_ns() - start.cpu_ns - untimed_ns, timed_ns);
    }

    /// `None` if the calls are so small a part of the time that noise would decide.
    pub(super) fn cores(&self) -> Option<f64> {
        (self.timed_ns > self.untimed_ns / 50.0).then(|| (self.cpu_ns / self.timed_ns).max(0.0))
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
}

impl ArgumentSets {
    /// Which cores a call uses. The CPU time of another thread is known only once it has come to rest.
    pub(super) fn cores_used(&self) -> Result<Cores> {
        if let Some(cores) = self.builder.cores.get() {
            return Ok(*cores);
        }
        self.restore_first()?;
        let_threads_rest();
        let before = other_threads_cpu_ns();
        self.with_batch(0..1, &mut |batch| {
            batch.prepare(0, 1);
            batch.run()
        })?;
        let_threads_rest();
        let is_parallel = other_threads_cpu_ns() - before > WOKEN_THREAD_NS;
        Ok(*self.builder.cores.get_or_init(|| if is_parallel { Cores::Pool } else { Cores::This }))
    }

    /// Makes a few untimed calls, each of which takes about `call_ns`.
    pub(super) fn heap_usage(&self, call_ns: f64) -> Result<Usage> {
        let faults = page_faults();
        let usage = match watching_heap(|| self.counted_usage()) {
            Some(usage) => usage?,
            None => Usage { leaked_bytes: self.growth_of_process(call_ns)?, ..Usage::default() },
        };
        let has_faulted = page_faults() - faults >= FAULTS_OF_A_COLD_BLOCK;
        let has_cold_blocks = has_faulted
            && usage.leaked_bytes.is_none()
            && call_ns > COLD_BLOCK_NS
            && self.faults_on_every_call()?;
        Ok(Usage { has_cold_blocks, ..usage })
    }

    fn faults_on_every_call(&self) -> Result<bool> {
        for _ in 0..2 {
            let before = page_faults();
            self.counted_call()?;
            if page_faults() - before < FAULTS_OF_A_COLD_BLOCK {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn counted_usage(&self) -> Result<Usage> {
        let (allocations, mut kept) = self.counted_call()?;
        for _ in 1..LEAKING_CALLS {
            if kept > 0 {
                kept = kept.min(self.counted_call()?.1);
            }
        }
        let leaked_bytes = (kept > 0).then_some(kept as u64);
        Ok(Usage { allocations: Some(allocations), leaked_bytes, ..Usage::default() })
    }

    /// What one call allocates, and the bytes that are still allocated once its result is dropped.
    fn counted_call(&self) -> Result<(Allocations, i64)> {
        self.restore_first()?;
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
