//! How calls are timed and caches flushed, on the host and on the GPU.

use std::time::Instant;

use opbench_kernels::cuda::{Gpu, Stopwatch};

use crate::base::{Result, gpu};
use crate::measure::{clock_overhead, evict_caches};
use crate::params::Device;
use crate::registry::{Batch, loop_floor};

pub(super) trait Clock {
    fn lap(&self) -> LapLimits;

    fn flush_caches(&mut self) -> Result<()>;

    /// Runs the calls that are prepared, and returns their nanoseconds.
    fn time(&mut self, batch: &mut dyn Batch) -> Result<f64>;

    /// How many single calls must be timed before the readings count.
    fn warm_up_calls(&self) -> usize {
        0
    }

    /// Whether the clock has changed its method since it was last asked. Readings until then are void.
    fn has_changed_method(&mut self) -> bool {
        false
    }

    /// What a reader of this time should know.
    fn notes(&self, median_ns: f64) -> Vec<String>;
}

/// A lap is the calls between two readings of the clock.
pub(super) struct LapLimits {
    /// For calls that pile up results or use up copies of an input. A lap this long makes the readings
    /// negligible, and is too short to touch much memory.
    pub(super) ns: f64,
    pub(super) calls: u64,
}

pub(super) fn clock_of(device: Device) -> Result<Box<dyn Clock>> {
    if device == Device::Cpu {
        return Ok(Box::new(HostClock));
    }
    let gpu = gpu::get()?;
    let stopwatch = Stopwatch::new(gpu)?;
    Ok(Box::new(GpuClock { gpu, stopwatch, hold: Hold::NotYet, has_changed: false }))
}

struct HostClock;

impl Clock for HostClock {
    fn lap(&self) -> LapLimits {
        LapLimits { ns: 20_000.0, calls: u64::MAX }
    }

    fn flush_caches(&mut self) -> Result<()> {
        evict_caches();
        Ok(())
    }

    fn time(&mut self, batch: &mut dyn Batch) -> Result<f64> {
        let overhead = clock_overhead();
        let start = Instant::now();
        batch.run()?;
        Ok((start.elapsed().as_nanos() as f64 - overhead).max(0.0))
    }

    fn notes(&self, median_ns: f64) -> Vec<String> {
        let floor = loop_floor();
        let note = if median_ns < 1.5 * floor {
            format!(
                "about the timing loop's own {floor:.1} ns: the work may have been optimised away"
            )
        } else {
            format!("includes the timing loop's floor of about {floor:.1} ns")
        };
        Vec::from_iter((median_ns < 1000.0).then_some(note))
    }
}

struct GpuClock {
    gpu: &'static Gpu,
    stopwatch: Stopwatch,
    hold: Hold,
    has_changed: bool,
}

/// Whether the stream is held while the host queues a lap.
#[derive(PartialEq)]
enum Hold {
    /// The first launch loads its module. That synchronises, so it would wait for the hold.
    NotYet,
    On,
    /// The work has waited for the held stream, as work that synchronises does.
    GivenUp,
}

impl Clock for GpuClock {
    fn lap(&self) -> LapLimits {
        // More launches behind a held stream could fill the driver's queue.
        LapLimits { ns: 200_000.0, calls: 128 }
    }

    fn flush_caches(&mut self) -> Result<()> {
        self.stopwatch.flush_l2()
    }

    fn time(&mut self, batch: &mut dyn Batch) -> Result<f64> {
        let timed = self.stopwatch.time(self.hold == Hold::On, &mut || batch.run())?;
        if timed.hold_timed_out {
            self.hold = Hold::GivenUp;
            self.has_changed = true;
        } else if self.hold == Hold::NotYet {
            self.hold = Hold::On;
        }
        Ok(timed.elapsed.as_nanos() as f64)
    }

    /// The second call tries the hold, because one that gives up takes longer than a case's whole budget.
    fn warm_up_calls(&self) -> usize {
        2
    }

    fn has_changed_method(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    fn notes(&self, _: f64) -> Vec<String> {
        let emulated = "the device is emulated, so this time says nothing of any GPU";
        let unheld = "the work synchronises or floods the launch queue, so the stream was not held and launch latency is included";
        let notes = [
            self.gpu.is_emulated().then_some(emulated),
            (self.hold == Hold::GivenUp).then_some(unheld),
            (self.gpu.is_throttled() == Some(true)).then_some("the GPU's clock was throttled"),
        ];
        notes.into_iter().flatten().map(str::to_owned).collect()
    }
}
