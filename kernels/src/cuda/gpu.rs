//! Opening a device.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use super::cache::Filler;
use super::occupancy::Noted;
use super::{Card, failed, memory};
use crate::{Error, Result};

/// A CUDA device, with the one stream on which all its work is queued.
///
/// Every `Gpu` of one ordinal shares that stream, so work runs in the order of the calls. Kernels and
/// copies within the device return before they have run, and a later call reports their faults.
/// A slice of another stream may be passed too: the two streams then wait for each other.
#[derive(Clone)]
pub struct Gpu(pub(super) Arc<Device>);

pub(super) struct Device {
    pub(super) card: Card,
    stream: Arc<CudaStream>,
    peak_bandwidth: f64,
    max_shared_bytes: u32,
    multiprocessors: u32,
    pub(super) filler: Mutex<Option<Filler>>,
    pub(super) noted: Mutex<Option<Vec<Noted>>>,
}

impl Gpu {
    /// Opens a device. It stays open until the process ends, so later calls are cheap.
    ///
    /// # Errors
    /// One line that says whether the driver, the device or NVRTC is missing, and how to get it; or
    /// that another process has the card to itself.
    pub fn new(ordinal: usize) -> Result<Self> {
        static OPENED: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = opened.get(&ordinal) {
            return Ok(gpu.clone());
        }
        let device = Device::open(ordinal, Card::find(ordinal)?).map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE | CUresult::CUDA_ERROR_CONTEXT_ALREADY_IN_USE => {
                Error::Cuda(format!(
                    "cuda:{ordinal} is busy: its compute mode admits one process at a time, or none; see nvidia-smi"
                ))
            }
            _ => failed(format_args!("cannot open cuda:{ordinal}"), error),
        })?;
        Ok(opened.entry(ordinal).or_insert(Self(Arc::new(device))).clone())
    }

    /// The `N` of `cuda:N`.
    pub fn ordinal(&self) -> usize {
        self.context().ordinal()
    }

    /// The card's name.
    pub fn name(&self) -> &str {
        &self.0.card.name
    }

    /// Whether this is the stand-in driver of the tests, whose times mean nothing.
    #[doc(hidden)]
    pub fn is_emulated(&self) -> bool {
        self.name().contains("emulated")
    }

    /// The memory's theoretical bandwidth in bytes per second.
    pub fn peak_bandwidth(&self) -> f64 {
        self.0.peak_bandwidth
    }

    /// The number of multiprocessors, for sizing a grid.
    pub fn multiprocessors(&self) -> u32 {
        self.0.multiprocessors
    }

    /// The size of the L2 cache.
    pub fn l2_bytes(&self) -> usize {
        self.0.card.l2_bytes
    }

    /// The most shared memory that one block can have.
    pub fn max_shared_bytes(&self) -> u32 {
        self.0.max_shared_bytes
    }

    /// The stream, for calls to cudarc or to a CUDA library.
    ///
    /// It is ordered with CUDA's default stream. While a stream that is forked from it lives, cudarc
    /// records an event for each use of a slice, which orders the two.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }

    /// Waits for all work on every stream. After a kernel has faulted, this fails until the process ends.
    pub fn synchronize(&self) -> Result<()> {
        self.context().synchronize().map_err(|error| failed("work on the GPU failed", error))
    }

    pub(super) fn context(&self) -> &Arc<CudaContext> {
        self.0.stream.context()
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuda:{} ({})", self.ordinal(), self.name())
    }
}

impl Device {
    fn open(ordinal: usize, card: Card) -> Result<Self, DriverError> {
        let context = CudaContext::new(ordinal)?;
        // A blocking stream, so that work which a library puts on the default stream is timed too.
        let stream = result::stream::create(result::stream::StreamKind::Default)?;
        // SAFETY: the stream belongs to this context, and is never destroyed. cudarc does not count a
        // borrowed stream, so it puts no waits or events among the launches until another one exists.
        let stream = unsafe { context.wrap_borrowed_stream(stream) };
        memory::keep_freed_memory(&context)?;
        let attribute = |attribute| context.attribute(attribute).map(i32::unsigned_abs);
        let memory_khz = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let bus_bits = attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        Ok(Self {
            stream,
            card,
            peak_bandwidth: 2.0 * 1e3 * f64::from(memory_khz) * f64::from(bus_bits) / 8.0,
            filler: Mutex::default(),
            noted: Mutex::default(),
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_shared_bytes: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
        })
    }
}
