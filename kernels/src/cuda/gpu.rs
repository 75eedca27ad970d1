//! Finding and opening a device.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};
use cudarc::nvrtc;

use super::libraries::{has_driver, has_nvrtc};
use super::{failed, memory};
use crate::{Error, Result};

/// The oldest driver and NVRTC that take more than 4 KiB of kernel arguments, as `cat` needs.
const OLDEST_CUDA: (i32, i32) = (12, 1);

/// A CUDA device, with the one stream on which all its work is queued.
///
/// Every `Gpu` of one ordinal shares that stream, so work runs in the order of the calls. Kernels and
/// copies within the device return before they have run, and a later call reports their faults.
#[derive(Clone)]
pub struct Gpu(pub(super) Arc<Device>);

pub(super) struct Device {
    stream: Arc<CudaStream>,
    name: String,
    peak_bandwidth: f64,
    pub(super) device_count: usize,
    /// The compute capability as in `sm_90`.
    pub(super) architecture: u32,
    max_shared_bytes: u32,
    multiprocessors: u32,
}

impl Gpu {
    /// Opens a device. It stays open until the process ends, so later calls are cheap.
    ///
    /// # Errors
    /// One line that says whether the driver, the device or NVRTC is missing, and how to get it.
    pub fn new(ordinal: usize) -> Result<Self> {
        static OPENED: Mutex<BTreeMap<usize, Gpu>> = Mutex::new(BTreeMap::new());
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = opened.get(&ordinal) {
            return Ok(gpu.clone());
        }
        let driver = find_driver()?;
        let device_count = find_device(ordinal)?;
        find_nvrtc(driver)?;
        let device = Device::open(ordinal, device_count)
            .map_err(|error| failed(format_args!("cannot open cuda:{ordinal}"), error))?;
        Ok(opened.entry(ordinal).or_insert(Self(Arc::new(device))).clone())
    }

    /// The `N` of `cuda:N`.
    pub fn ordinal(&self) -> usize {
        self.context().ordinal()
    }

    /// The card's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether this is the stand-in driver of the tests, whose times mean nothing.
    #[doc(hidden)]
    pub fn is_emulated(&self) -> bool {
        self.0.name.contains("emulated")
    }

    /// The memory's theoretical bandwidth in bytes per second.
    pub fn peak_bandwidth(&self) -> f64 {
        self.0.peak_bandwidth
    }

    /// The number of multiprocessors, for sizing a grid.
    pub fn multiprocessors(&self) -> u32 {
        self.0.multiprocessors
    }

    /// The most shared memory that one block can have.
    pub fn max_shared_bytes(&self) -> u32 {
        self.0.max_shared_bytes
    }

    /// The stream, for calls to cudarc or to a CUDA library.
    ///
    /// It is ordered with CUDA's default stream. cudarc's event tracking is off, so work on any other
    /// stream must be joined to this one by hand.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }

    /// Waits for all queued work. After a kernel has faulted, this fails until the process ends.
    pub fn synchronize(&self) -> Result<()> {
        self.stream().synchronize().map_err(|error| failed("work on the GPU failed", error))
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
    fn open(ordinal: usize, device_count: usize) -> Result<Self, DriverError> {
        let context = CudaContext::new(ordinal)?;
        // A blocking stream, so that work which a library puts on the default stream is timed too.
        let stream = result::stream::create(result::stream::StreamKind::Default)?;
        // SAFETY: one stream orders all work, so no tracking is needed; it would put waits and
        // records into timed spans. The stream belongs to this context and is never destroyed.
        let stream = unsafe {
            context.disable_event_tracking();
            context.wrap_borrowed_stream(stream)
        };
        memory::keep_freed_memory(&context)?;
        let attribute = |attribute| context.attribute(attribute).map(i32::unsigned_abs);
        let memory_khz = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?;
        let bus_bits = attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
        let (major, minor) = context.compute_capability()?;
        Ok(Self {
            stream,
            name: context.name()?,
            peak_bandwidth: 2.0 * 1e3 * f64::from(memory_khz) * f64::from(bus_bits) / 8.0,
            device_count,
            architecture: (10 * major + minor).unsigned_abs(),
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            max_shared_bytes: attribute(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            )?,
        })
    }
}

/// Returns the driver's major CUDA version.
fn find_driver() -> Result<i32> {
    let missing = || Error::Cuda("no CUDA driver (libcuda): install NVIDIA's GPU driver".into());
    let mut version = 0;
    // SAFETY: the call only writes the version. The toolkit's stub of the library fails it.
    if !has_driver() || unsafe { sys::cuDriverGetVersion(&mut version) }.result().is_err() {
        return Err(missing());
    }
    let (major, minor) = (version / 1000, version % 1000 / 10);
    if (major, minor) < OLDEST_CUDA {
        return Err(Error::Cuda(format!(
            "the CUDA driver is too old ({major}.{minor}): install NVIDIA's driver 530 or later"
        )));
    }
    Ok(major)
}

/// Returns the number of devices.
fn find_device(ordinal: usize) -> Result<usize> {
    let count = match CudaContext::device_count() {
        Ok(count) => count.unsigned_abs() as usize,
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
        Err(error) => {
            return Err(failed("the CUDA driver does not start; check nvidia-smi", error));
        }
    };
    if ordinal >= count {
        return Err(Error::Cuda(format!(
            "no CUDA device {ordinal}: the driver sees {count}; check nvidia-smi and CUDA_VISIBLE_DEVICES"
        )));
    }
    Ok(count)
}

fn find_nvrtc(driver_major: i32) -> Result<()> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the call only writes the version.
    let present =
        has_nvrtc() && unsafe { nvrtc::sys::nvrtcVersion(&mut major, &mut minor) }.result().is_ok();
    let problem = if !present {
        "no NVRTC (libnvrtc)".to_owned()
    } else if (major, minor) < OLDEST_CUDA || major > driver_major {
        format!("NVRTC {major}.{minor} does not suit this CUDA {driver_major} driver")
    } else {
        return Ok(());
    };
    let wheel = if driver_major == 12 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
    Err(Error::Cuda(format!(
        "{problem}: install the CUDA toolkit or `pip install {wheel}`, and put its lib folder on LD_LIBRARY_PATH"
    )))
}
