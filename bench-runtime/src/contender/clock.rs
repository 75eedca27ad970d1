//! How calls are timed and caches flushed, and the clock of the host.

use std::time::Instant;

use crate::base::Result;
use crate::measure::{Cores, clock_overhead, evict_caches, mark_calls, stream};
use crate::plan::Traffic;
use crate::protocol::{GpuReadings, Note};
use crate::registry::{Batch, loop_floor};

pub(super) trait Clock {
    /// For calls that take about `call_ns`.
    fn lap(&self, call_ns: f64) -> LapLimits;

    fn flush_caches(&mut self) -> Result<()>;

    /// Does to the caches what the rest of a model would.
    fn pass(&mut self, traffic: Traffic, cores: Cores) -> Result<()>;

    /// Runs the calls that are prepared, and returns their nanoseconds.
    fn time(&mut self, batch: &mut dyn Batch, calls: u64) -> Result<f64>;

    /// How many single calls must be timed before the readings count.
    fn warm_up_calls(&self) -> usize {
        0
    }

    /// Whether the sample that has just ended must be taken again. That ends after a few times.
    fn take_void(&mut self) -> bool {
        false
    }

    fn gpu_readings(&self) -> Option<GpuReadings> {
        None
    }

    fn time_calls_singly(&mut self) {}

    /// What a reader of this time should know.
    fn notes(&self, median_ns: f64) -> Vec<Note>;
}

/// A lap is the calls between two readings of the clock.
pub(super) struct LapLimits {
    /// For calls that pile up results or use up copies of an input. A lap this long makes the readings
    /// negligible, and is too short to touch much memory.
    pub(super) ns: f64,
    pub(super) calls: u64,
}

#[derive(Default)]
pub(super) struct HostClock {
    /// Whether laps may be so short that the least cost of reading the clock is too rough a figure. An empty span
    /// is then read before each.
    pub(super) has_short_laps: bool,
}

impl Clock for HostClock {
    fn lap(&self, _: f64) -> LapLimits {
        LapLimits { ns: 20_000.0, calls: u64::MAX }
    }

    fn flush_caches(&mut self) -> Result<()> {
        evict_caches();
        Ok(())
    }

    fn pass(&mut self, Traffic { bytes, pool }: Traffic, cores: Cores) -> Result<()> {
        stream(bytes, pool, cores);
        Ok(())
    }

    fn time(&mut self, batch: &mut dyn Batch, _: u64) -> Result<f64> {
        let least = clock_overhead();
        mark_calls(true);
        let before = self.has_short_laps.then(Instant::now);
        let start = Instant::now();
        batch.run()?;
        let ns = start.elapsed().as_nanos() as f64;
        mark_calls(false);
        // A single lap may come out below zero. Raising it would raise the mean.
        Ok(before.map_or((ns - least).max(0.0), |it| {
            ns - ((start - it).as_nanos() as f64).min(2.0 * least + 20.0)
        }))
    }

    fn notes(&self, median_ns: f64) -> Vec<Note> {
        match median_ns / loop_floor() {
            ..1.5 => vec![Note::NearLoopFloor],
            ..10.0 => vec![Note::LoopFloor],
            _ => vec![],
        }
    }
}
