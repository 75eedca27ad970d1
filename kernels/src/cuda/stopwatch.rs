//! Timing with events.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUevent, CUresult};
use cudarc::driver::{CudaEvent, CudaSlice, LaunchConfig, result};

use super::builtin::source;
use super::libraries::driver_function;
use super::{CudaKernel, Gpu};
use crate::{Error, Result};

const HOLD_TIMEOUT: Duration = Duration::from_millis(500);
/// Below this share of its highest clock, a card counts as throttled.
const THROTTLED_BELOW: f64 = 0.75;
const ONE_THREAD: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

const SOURCE: &str = source!("stopwatch.cu");
static HOLD: CudaKernel = CudaKernel::new("hold", SOURCE);
static COUNT_CYCLES: CudaKernel = CudaKernel::new("count_cycles", SOURCE);

type ElapsedTime = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;

/// One reading of a [`Stopwatch`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timed {
    /// The time on the device from the start of the work to its end.
    pub elapsed: Duration,
    /// The work waited for the device, or queued more launches than the driver holds (about a
    /// thousand), so the hold gave up. Discard this reading, and stop holding.
    pub hold_timed_out: bool,
}

/// Times work on a [`Gpu`]'s stream between two events.
#[derive(Debug)]
pub struct Stopwatch {
    gpu: Gpu,
    start: CudaEvent,
    stop: CudaEvent,
    elapsed_time: ElapsedTime,
    flags: MappedFlags,
    l2_filler: Option<CudaSlice<u8>>,
}

impl Stopwatch {
    /// Makes the events, and loads the kernel that holds the stream.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let event = || gpu.context().new_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT));
        // SAFETY: the type is that of cuda.h. cudarc calls a later version
        // of this function, and panics on drivers before CUDA 12.8.
        let elapsed_time = unsafe { driver_function("cuEventElapsedTime") }
            .ok_or_else(|| Error::Cuda("the CUDA driver lacks cuEventElapsedTime".into()))?;
        let mut stopwatch = Self {
            gpu: gpu.clone(),
            start: event()?,
            stop: event()?,
            elapsed_time,
            flags: MappedFlags::new(gpu)?,
            l2_filler: None,
        };
        stopwatch.time(true, &mut || Ok(()))?;
        Ok(stopwatch)
    }

    /// Evicts everything from the L2 cache, and waits until that is done.
    pub fn flush_l2(&mut self) -> Result<()> {
        let filler = match &mut self.l2_filler {
            Some(filler) => filler,
            none => {
                let l2 =
                    self.gpu.context().attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
                none.insert(self.gpu.allocate(l2.unsigned_abs() as usize)?)
            }
        };
        self.gpu.fill_zeros(filler)?;
        self.gpu.synchronize()
    }

    /// Times what `work` queues, and waits for it.
    ///
    /// With `hold`, the device starts only when `work` has returned, which keeps the host's launch
    /// latency out of the time. Run the work once without it first: loading a kernel waits for the
    /// device, and a hold that is waited for times out after half a second.
    pub fn time(&mut self, hold: bool, work: &mut dyn FnMut() -> Result<()>) -> Result<Timed> {
        let held = hold.then(|| Hold::new(&self.gpu, &self.flags)).transpose()?;
        self.start.record(self.gpu.stream())?;
        work()?;
        self.stop.record(self.gpu.stream())?;
        drop(held);
        self.gpu.synchronize()?;
        let mut ms = 0.0;
        // SAFETY: both events are live, and have happened.
        unsafe { (self.elapsed_time)(&mut ms, self.start.cu_event(), self.stop.cu_event()) }
            .result()?;
        Ok(Timed {
            elapsed: Duration::from_secs_f64(f64::from(ms.max(0.0)) / 1e3),
            hold_timed_out: hold && self.flags.get().timed_out.load(SeqCst) != 0,
        })
    }
}

/// Blocks the stream until it is dropped, so an error or a panic releases it too.
struct Hold<'a> {
    gpu: &'a Gpu,
    flags: &'a Flags,
}

impl<'a> Hold<'a> {
    fn new(gpu: &'a Gpu, mapped: &'a MappedFlags) -> Result<Self> {
        let flags = mapped.get();
        flags.released.store(0, SeqCst);
        flags.timed_out.store(0, SeqCst);
        // SAFETY: the arguments match, and `drop` waits for the kernel while the flags still live.
        unsafe { gpu.launch(&HOLD, ONE_THREAD, (mapped.device, HOLD_TIMEOUT.as_nanos() as u64)) }?;
        Ok(Self { gpu, flags })
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.flags.released.store(1, SeqCst);
        // The kernel must see the release before the flags are reset or freed. A fault is sticky, so
        // the next call reports it.
        let _ = self.gpu.synchronize();
    }
}

/// As in `stopwatch.cu`.
#[repr(C)]
#[derive(Default)]
struct Flags {
    released: AtomicU32,
    timed_out: AtomicU32,
}

/// [`Flags`] in pinned host memory that the device can address.
#[derive(Debug)]
struct MappedFlags {
    gpu: Gpu,
    host: NonNull<Flags>,
    device: u64,
}

// SAFETY: it owns the flags, which are atomic.
unsafe impl Send for MappedFlags {}

impl MappedFlags {
    fn new(gpu: &Gpu) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: the allocation is aligned to a page, and is initialised before it is shared.
        unsafe {
            let host = result::malloc_host(size_of::<Flags>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)?;
            let host = NonNull::new(host.cast::<Flags>()).expect("the allocation succeeded");
            host.write(Flags::default());
            let mut flags = Self { gpu: gpu.clone(), host, device: 0 };
            sys::cuMemHostGetDevicePointer_v2(&mut flags.device, host.as_ptr().cast(), 0)
                .result()?;
            Ok(flags)
        }
    }

    fn get(&self) -> &Flags {
        // SAFETY: the flags are initialised, and live as long as `self`.
        unsafe { self.host.as_ref() }
    }
}

impl Drop for MappedFlags {
    fn drop(&mut self) {
        if self.gpu.bind().is_ok() {
            // SAFETY: every hold has ended, so nothing uses the flags.
            let _ = unsafe { result::free_host(self.host.as_ptr().cast()) };
        }
    }
}

impl Gpu {
    /// The multiprocessors' clock as a share of its highest rate, measured now over 200 µs.
    ///
    /// An idle card lowers its clock too, so ask straight after the work in question.
    #[doc(hidden)]
    pub fn clock_ratio(&self) -> Result<f64> {
        let highest_khz = self.context().attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        let mut reading = self.allocate::<u64>(2)?;
        // SAFETY: the arguments match, and the kernel writes two elements.
        unsafe { self.launch(&COUNT_CYCLES, ONE_THREAD, (&mut reading, 200_000_u64)) }?;
        let reading = self.download(&reading)?;
        Ok(reading[0] as f64 / reading[1] as f64 * 1e6 / f64::from(highest_khz))
    }

    /// Whether [`clock_ratio`](Self::clock_ratio) is below 0.75, or `None` if it cannot be measured.
    #[doc(hidden)]
    pub fn is_throttled(&self) -> Option<bool> {
        self.clock_ratio().ok().filter(|ratio| ratio.is_finite()).map(|r| r < THROTTLED_BELOW)
    }
}
