//! Timing with events. `_cuda.py` in the Python package does the same for peers, step by step.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cudarc::driver::CudaEvent;
use cudarc::driver::sys::{self, CUcontext, CUdevice_attribute as Attribute, CUevent, CUresult};

use super::Gpu;
use super::hold::{self, Hold, MappedFlags};
use super::libraries::driver_function;
use crate::{Error, Result};

const USUAL_PATIENCE: Duration = Duration::from_millis(500);
/// Below this share of its highest clock, a card counts as throttled.
const THROTTLED_BELOW: f64 = 0.75;
/// The events' own cost comes from this many readings of no work.
const EMPTY_READINGS: usize = 9;
/// Other streams were at work if waiting for them took this much longer than usual. Events resolve no less,
/// and no launch is that quick.
const NOTABLE_TAIL: Duration = Duration::from_nanos(500);
/// The same where only the host's clock can tell.
const NOTABLE_TAIL_ON_HOST: Duration = Duration::from_micros(50);
/// Their work is worth a mention if it adds this share to the time.
const NOTABLE_SHARE: f64 = 0.05;

type ElapsedTime = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;
type ContextEvent = unsafe extern "C" fn(CUcontext, CUevent) -> CUresult;

/// One reading of a [`Stopwatch`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timed {
    /// The time on the device from the start of the work to its end, less the events' own cost.
    pub elapsed: Duration,
    /// The work waited for the device, or queued more launches than the driver holds (about a
    /// thousand), so the hold gave up. From then on, the host's time counted too.
    pub hold_timed_out: bool,
    /// Whether the card's clock was low as the work ended.
    pub is_throttled: bool,
    /// Whether work on other streams ended after that on ours.
    pub other_streams: OtherStreams,
}

/// What a reading has found on the streams that are not the [`Gpu`]'s own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OtherStreams {
    /// Nothing that outlasted our own by much.
    Idle,
    /// Work that is included in the time.
    Counted,
    /// Work that is not, because the driver is older than CUDA 12.5.
    Missed,
}

/// Times work on a [`Gpu`], on whichever stream it is queued.
#[derive(Debug)]
pub struct Stopwatch {
    gpu: Gpu,
    start: CudaEvent,
    stop: CudaEvent,
    elapsed_time: ElapsedTime,
    all_streams: Option<AllStreams>,
    flags: MappedFlags,
    /// What no work reads.
    empty: Spans,
    /// With no hold, the tail also has the time that the host needs to queue it.
    unheld_tail: Duration,
    highest_gigahertz: f64,
}

/// From the start event to the end of our stream's work, and from there to the end of all streams'.
#[derive(Debug, Clone, Copy, Default)]
struct Spans {
    own: Duration,
    tail: Duration,
}

impl Stopwatch {
    /// Makes the events, loads the kernel that holds the stream, and measures the events' own cost.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        // SAFETY: the type is that of cuda.h. cudarc calls a later version
        // of this function, and panics on drivers before CUDA 12.8.
        let elapsed_time = unsafe { driver_function("cuEventElapsedTime") }
            .ok_or_else(|| Error::Cuda("the CUDA driver lacks cuEventElapsedTime".into()))?;
        let highest_khz = gpu.context().attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let mut stopwatch = Self {
            gpu: gpu.clone(),
            start: timing_event(gpu)?,
            stop: timing_event(gpu)?,
            elapsed_time,
            all_streams: AllStreams::new(gpu)?,
            flags: MappedFlags::new(gpu)?,
            empty: Spans::default(),
            unheld_tail: Duration::ZERO,
            highest_gigahertz: f64::from(highest_khz) / 1e6,
        };
        // Loading a kernel waits for the device, so it cannot happen under a hold.
        stopwatch.flags.count_cycles()?;
        // The host may have lost its core once.
        if stopwatch.blocks_the_host()? && stopwatch.blocks_the_host()? {
            return Err(Error::Cuda(
                "a launch blocks the host here, so no time on the GPU would be true: unset CUDA_LAUNCH_BLOCKING, and time outside profilers and debuggers".into(),
            ));
        }
        stopwatch.empty = stopwatch.read_nothing(Some(USUAL_PATIENCE))?;
        stopwatch.unheld_tail = stopwatch.read_nothing(None)?.tail;
        Ok(stopwatch)
    }

    fn blocks_the_host(&self) -> Result<bool> {
        self.read(Some(USUAL_PATIENCE), &mut || Ok(())).map(|_| self.flags.has_timed_out())
    }

    fn read_nothing(&self, patience: Option<Duration>) -> Result<Spans> {
        let readings = (0..EMPTY_READINGS).map(|_| self.read(patience, &mut || Ok(())));
        let readings = readings.collect::<Result<Vec<_>>>()?;
        // Noise only adds, and too much must never be taken off a reading.
        let own = readings.iter().map(|it| it.own).min().unwrap_or_default();
        let mut tails = Vec::from_iter(readings.iter().map(|it| it.tail));
        Ok(Spans { own, tail: *tails.select_nth_unstable(EMPTY_READINGS / 2).1 })
    }

    /// The machine code of the stopwatch's kernels, with which a peer can time alike.
    pub fn kernels(gpu: &Gpu) -> Result<Arc<[u8]>> {
        hold::image(gpu)
    }

    /// Times what `work` queues, and waits for it.
    ///
    /// With `hold`, the device starts only when `work` has returned, which keeps the host's launch
    /// latency out of the time. Run the work once without it first: loading a kernel waits for the
    /// device, and a hold that is waited for times out after half a second.
    pub fn time(&mut self, hold: bool, work: &mut dyn FnMut() -> Result<()>) -> Result<Timed> {
        self.time_with(hold.then_some(USUAL_PATIENCE), work)
    }

    /// As [`time`](Self::time), with a hold that times out after `patience`.
    pub fn time_with(
        &mut self,
        patience: Option<Duration>,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Timed> {
        let Spans { own, tail } = self.read(patience, work)?;
        let hold_timed_out = patience.is_some() && self.flags.has_timed_out();
        let was_held = patience.is_some() && !hold_timed_out;
        let usual = if was_held { self.empty.tail } else { self.unheld_tail };
        let lag = tail.saturating_sub(usual);
        // With no hold the tail varies with the host's speed, so it is noted only if it has doubled.
        let sure_lag = if was_held { lag } else { lag.saturating_sub(usual) };
        let other_streams = match self.all_streams {
            Some(_) if sure_lag > NOTABLE_TAIL.max(own.mul_f64(NOTABLE_SHARE)) => {
                OtherStreams::Counted
            }
            None if sure_lag > NOTABLE_TAIL_ON_HOST => OtherStreams::Missed,
            _ => OtherStreams::Idle,
        };
        let tail =
            if self.all_streams.is_some() && lag > NOTABLE_TAIL { lag } else { Duration::ZERO };
        Ok(Timed {
            elapsed: (own + tail).saturating_sub(self.empty.own),
            hold_timed_out,
            is_throttled: self.flags.gigahertz() < THROTTLED_BELOW * self.highest_gigahertz,
            other_streams,
        })
    }

    fn read(
        &self,
        patience: Option<Duration>,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Spans> {
        let Self { gpu, flags, all_streams, .. } = self;
        gpu.synchronize()?;
        let hold = patience.map(|patience| Hold::new(gpu, flags, patience)).transpose()?;
        all_streams.iter().try_for_each(|all| all.wait_for_ours(gpu))?;
        self.start.record(gpu.stream())?;
        work()?;
        self.stop.record(gpu.stream())?;
        all_streams.iter().try_for_each(|all| all.record_their_end(gpu))?;
        flags.count_cycles()?;
        drop(hold);
        // A fault is sticky, so the second wait reports it.
        let _ = gpu.stream().synchronize();
        let own_end = Instant::now();
        gpu.synchronize()?;
        let tail = match all_streams {
            Some(all) => self.between(&self.stop, &all.end)?,
            None => own_end.elapsed(),
        };
        Ok(Spans { own: self.between(&self.start, &self.stop)?, tail })
    }

    fn between(&self, first: &CudaEvent, second: &CudaEvent) -> Result<Duration> {
        let mut ms = 0.0;
        // SAFETY: both events are live, and have happened.
        unsafe { (self.elapsed_time)(&mut ms, first.cu_event(), second.cu_event()) }.result()?;
        Ok(Duration::from_secs_f64(f64::from(ms.max(0.0)) / 1e3))
    }
}

fn timing_event(gpu: &Gpu) -> Result<CudaEvent> {
    Ok(gpu.context().new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT))?)
}

/// Orders every stream of the context with ours. That came with CUDA 12.5.
#[derive(Debug)]
struct AllStreams {
    wait: ContextEvent,
    record: ContextEvent,
    ours_is_free: CudaEvent,
    all_are_done: CudaEvent,
    end: CudaEvent,
}

impl AllStreams {
    fn new(gpu: &Gpu) -> Result<Option<Self>> {
        // SAFETY: the types are those of cuda.h.
        let functions =
            unsafe { driver_function("cuCtxWaitEvent").zip(driver_function("cuCtxRecordEvent")) };
        let Some((wait, record)) = functions.filter(|_| gpu.0.card.driver >= (12, 5)) else {
            return Ok(None);
        };
        let event = || gpu.context().new_event(None);
        Ok(Some(Self {
            wait,
            record,
            ours_is_free: event()?,
            all_are_done: event()?,
            end: timing_event(gpu)?,
        }))
    }

    /// Extends a hold to every stream.
    fn wait_for_ours(&self, gpu: &Gpu) -> Result<()> {
        self.ours_is_free.record(gpu.stream())?;
        // SAFETY: the context and the event are live.
        Ok(unsafe { (self.wait)(gpu.context().cu_ctx(), self.ours_is_free.cu_event()) }.result()?)
    }

    fn record_their_end(&self, gpu: &Gpu) -> Result<()> {
        // SAFETY: the context and the event are live.
        unsafe { (self.record)(gpu.context().cu_ctx(), self.all_are_done.cu_event()) }.result()?;
        gpu.stream().wait(&self.all_are_done)?;
        Ok(self.end.record(gpu.stream())?)
    }
}
