//! Timing laps on the GPU, behind a hold. `_clocks.py` in the Python package follows the same rules.

use std::time::{Duration, Instant};

use opbench_kernels::cuda::{Gpu, OtherStreams, Stopwatch};

use super::clock::{Clock, HostClock, LapLimits};
use crate::base::{Result, bail, gpu};
use crate::measure::Cores;
use crate::plan::Traffic;
use crate::protocol::{GpuReadings, Note};
use crate::registry::Batch;

/// No launch takes less than a microsecond, so a lap of this length cannot fill the driver's queue.
const LAP_NS: f64 = 100_000.0;
pub(super) const MOST_CALLS_ON_GPU: u64 = 16;
/// The first call loads its kernels, which waits for the device. The second shows how long the host needs.
const UNHELD_CALLS: usize = 2;
/// A hold gives up after this, plus this many times what the host should need.
const LEAST_PATIENCE: Duration = Duration::from_millis(20);
const PATIENCE_FOR_HOST: u32 = 4;
/// If it gives up in this many samples in a row, the calls wait for the device.
const MOST_STRIKES: u32 = 3;
/// Such calls are held only for long enough to queue what comes before their first wait.
const PATIENCE_IF_IT_WAITS: Duration = Duration::from_millis(1);
/// A busy host can look like work on another stream, but not in so many laps in a row.
const MOST_MISSED_LAPS: u32 = 8;
/// The share of laps from which something gets a note.
const NOTABLE_SHARE: f64 = 0.05;
/// Even a kernel that does nothing takes longer.
pub(crate) const LEAST_LAUNCH_NS: f64 = 500.0;

pub(super) struct GpuClock {
    gpu: &'static Gpu,
    stopwatch: Stopwatch,
    readings: GpuReadings,
    is_singly: bool,
    /// What the host needs to queue a call.
    host_time: Duration,
    has_timed_out: bool,
    strikes: u32,
    missed_laps: u32,
}

impl GpuClock {
    pub(super) fn new() -> Result<Self> {
        let gpu = gpu::get()?;
        Ok(Self {
            gpu,
            stopwatch: Stopwatch::new(gpu)?,
            readings: GpuReadings::default(),
            is_singly: false,
            host_time: Duration::ZERO,
            has_timed_out: false,
            strikes: 0,
            missed_laps: 0,
        })
    }

    fn patience(&self, calls: u64) -> Option<Duration> {
        if self.readings.laps < UNHELD_CALLS as u64 {
            None
        } else if self.readings.waits || self.has_timed_out {
            Some(PATIENCE_IF_IT_WAITS)
        } else {
            Some(LEAST_PATIENCE + self.host_time * PATIENCE_FOR_HOST * calls as u32)
        }
    }
}

impl Clock for GpuClock {
    fn lap(&self, call_ns: f64) -> LapLimits {
        let most = if self.is_singly || self.readings.waits { 1 } else { MOST_CALLS_ON_GPU };
        LapLimits { ns: LAP_NS, calls: ((LAP_NS / call_ns) as u64).clamp(1, most) }
    }

    fn flush_caches(&mut self) -> Result<()> {
        self.gpu.flush_l2()
    }

    fn pass(&mut self, traffic: Traffic, _: Cores) -> Result<()> {
        pass(traffic)
    }

    fn time(&mut self, batch: &mut dyn Batch, calls: u64) -> Result<f64> {
        let patience = self.patience(calls);
        let timed = self.stopwatch.time_with(patience, &mut || {
            let (start, outcome) = (Instant::now(), batch.run());
            if patience.is_none() {
                self.host_time = start.elapsed();
            }
            outcome
        })?;
        self.has_timed_out |= timed.hold_timed_out && !self.readings.waits;
        self.readings.laps += 1;
        self.readings.throttled_laps += u64::from(timed.is_throttled);
        self.readings.laps_on_other_streams +=
            u64::from(timed.other_streams == OtherStreams::Counted);
        let is_missed = timed.other_streams == OtherStreams::Missed;
        self.missed_laps = if is_missed { self.missed_laps + 1 } else { 0 };
        if self.missed_laps >= MOST_MISSED_LAPS {
            bail!(
                "it leaves work on another stream, which a driver before CUDA 12.5 cannot time: queue it on `gpu.stream()`, or join that stream to it"
            );
        }
        Ok(timed.elapsed.as_nanos() as f64)
    }

    /// The last of them tries the hold.
    fn warm_up_calls(&self) -> usize {
        UNHELD_CALLS + 1
    }

    fn take_void(&mut self) -> bool {
        let is_void = std::mem::take(&mut self.has_timed_out);
        self.strikes = if is_void { self.strikes + 1 } else { 0 };
        self.readings.waits |= self.strikes >= MOST_STRIKES;
        is_void
    }

    fn gpu_readings(&self) -> Option<GpuReadings> {
        Some(self.readings)
    }

    fn time_calls_singly(&mut self) {
        self.is_singly = true;
    }

    fn notes(&self, median_ns: f64) -> Vec<Note> {
        let has_second_stream = self.gpu.stream().context().is_managing_stream_synchronization();
        (self.gpu.is_emulated().then_some(Note::EmulatedGpu).into_iter())
            .chain(gpu_notes(self.readings, self.is_singly, median_ns))
            .chain(has_second_stream.then_some(Note::SecondStream))
            .collect()
    }
}

/// For a profiler, which must see the calls alone. It reads the host's clock, and flushes the card's cache.
pub(super) struct UnheldClock;

impl Clock for UnheldClock {
    fn lap(&self, call_ns: f64) -> LapLimits {
        HostClock::default().lap(call_ns)
    }

    fn flush_caches(&mut self) -> Result<()> {
        gpu::get()?.flush_l2()
    }

    fn pass(&mut self, traffic: Traffic, _: Cores) -> Result<()> {
        pass(traffic)
    }

    fn time(&mut self, batch: &mut dyn Batch, calls: u64) -> Result<f64> {
        HostClock::default().time(batch, calls)
    }

    fn notes(&self, _: f64) -> Vec<Note> {
        Vec::new()
    }
}

fn pass(Traffic { bytes, pool }: Traffic) -> Result<()> {
    gpu::get()?.read_in_circle(bytes as usize, pool as usize)
}

/// What a reader should know of a time on the GPU, whichever process has read it.
pub(super) fn gpu_notes(readings: GpuReadings, is_singly: bool, median_ns: f64) -> Vec<Note> {
    let share = readings.throttled_laps as f64 / readings.laps as f64;
    let notes = [
        (readings.waits, Note::WaitsForDevice),
        (!readings.waits && is_singly, Note::TimedSingly),
        (2 * readings.laps_on_other_streams > readings.laps, Note::OtherStreams),
        (median_ns < LEAST_LAUNCH_NS, Note::NoWorkOnGpu),
        (share >= NOTABLE_SHARE, Note::Throttled { share }),
    ];
    notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
}
