//! Timing laps on the GPU, behind a hold. `_clocks.py` in the Python package follows the same rules.

use std::time::{Duration, Instant};

use opbench_kernels::cuda::{Gpu, OtherStreams, Stopwatch};

use super::clock::{Clock, LapLimits};
use crate::base::{Result, bail, gpu};
use crate::ipc::GpuReadings;
use crate::registry::Batch;

/// No launch takes less than a microsecond, so a lap of this length cannot fill the driver's queue.
const LAP_NS: f64 = 100_000.0;
const MOST_CALLS_IN_A_LAP: f64 = 16.0;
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
        let most = if self.is_singly || self.readings.waits { 1.0 } else { MOST_CALLS_IN_A_LAP };
        LapLimits { ns: LAP_NS, calls: (LAP_NS / call_ns).clamp(1.0, most) as u64 }
    }

    fn flush_caches(&mut self) -> Result<()> {
        self.stopwatch.flush_l2()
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

    fn notes(&self, median_ns: f64) -> Vec<String> {
        let mut notes = gpu_notes(self.readings, self.is_singly, median_ns);
        if self.gpu.is_emulated() {
            notes.insert(
                0,
                "the device is emulated, so this time says nothing of any GPU".to_owned(),
            );
        }
        if self.gpu.stream().context().is_managing_stream_synchronization() {
            let note = "a second stream of `gpu`'s context lives, so the time includes cudarc's events for each slice";
            notes.push(note.to_owned());
        }
        notes
    }
}

/// What a reader should know of a time on the GPU, whichever process has read it.
pub(super) fn gpu_notes(readings: GpuReadings, is_singly: bool, median_ns: f64) -> Vec<String> {
    let share =
        |laps: u64| Some(laps as f64 / readings.laps as f64).filter(|&it| it >= NOTABLE_SHARE);
    let method = match (readings.waits, is_singly) {
        (true, _) => Some(
            "it waits for the device, or floods the launch queue, so its group is timed a call at a time, and the host's time after the first wait is included",
        ),
        (false, true) => Some("timed a call at a time, like the rival that waits for the device"),
        (false, false) => None,
    };
    let on_other_streams = 2 * readings.laps_on_other_streams > readings.laps;
    let fixed = [
        method,
        on_other_streams.then_some("the time includes work on other streams"),
        (median_ns < LEAST_LAUNCH_NS)
            .then_some("it times like an empty pair of events: no work of its was seen on the GPU"),
    ];
    let throttled = share(readings.throttled_laps).map(|share| {
        format!("the GPU's clock was throttled in {:.0}% of the readings", 100.0 * share)
    });
    fixed.into_iter().flatten().map(str::to_owned).chain(throttled).collect()
}
