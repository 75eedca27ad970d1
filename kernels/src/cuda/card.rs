//! Finding a card and a compiler for it. This makes no context, so it locks no other process out.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};

use super::failed;
use super::libraries::{driver_path, has_driver};
use super::nvrtc::{Nvrtc, OLDEST_CUDA};
use crate::{Error, Result};

/// What is known of a card before it is opened.
#[derive(Debug, Clone)]
pub struct Card {
    /// As the driver gives it.
    pub name: String,
    /// Whether only one process can have it open.
    pub is_exclusive: bool,
    /// The size of its L2 cache.
    pub l2_bytes: usize,
    /// The compute capability as in `sm_90`.
    pub(super) architecture: u32,
    pub(super) device_count: usize,
    /// The CUDA version of the driver.
    pub(super) driver: (i32, i32),
    pub(super) nvrtc: Arc<Nvrtc>,
}

impl Card {
    /// Fails with one line that says whether the driver, the device or NVRTC is missing.
    pub fn find(ordinal: usize) -> Result<Self> {
        let driver = find_driver()?;
        let device_count = find_device(ordinal)?;
        let device = result::device::get(ordinal as i32)?;
        // SAFETY: the device comes from the driver.
        let attribute =
            |it| unsafe { result::device::get_attribute(device, it) }.map(i32::unsigned_abs);
        let architecture = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let exclusive = sys::CUcomputemode::CU_COMPUTEMODE_EXCLUSIVE_PROCESS as u32;
        Ok(Self {
            name: result::device::get_name(device)?,
            is_exclusive: attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)? == exclusive,
            l2_bytes: attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
            architecture,
            device_count,
            driver,
            nvrtc: Arc::new(Nvrtc::find(driver.0, architecture)?),
        })
    }

    /// The version and the path of the NVRTC that compiles for it.
    pub fn compiler(&self) -> String {
        self.nvrtc.to_string()
    }
}

/// Returns the driver's CUDA version.
fn find_driver() -> Result<(i32, i32)> {
    if !has_driver() {
        return Err(Error::Cuda("no CUDA driver (libcuda): install NVIDIA's GPU driver".into()));
    }
    let mut version = 0;
    // SAFETY: the call only writes the version.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().map_err(|error| match error.0 {
        CUresult::CUDA_ERROR_STUB_LIBRARY => Error::Cuda(format!(
            "no CUDA driver: {} is a toolkit's stub, which hides the driver if there is one; take its folder off the loader's path",
            driver_path().unwrap_or_else(|| "libcuda".into()).display()
        )),
        // A library that fails here may not have the function that words its errors.
        status => Error::Cuda(format!("the CUDA driver does not start ({status:?}); check nvidia-smi")),
    })?;
    let (major, minor) = (version / 1000, version % 1000 / 10);
    if (major, minor) < OLDEST_CUDA {
        return Err(Error::Cuda(format!(
            "the CUDA driver is too old ({major}.{minor}): install NVIDIA's driver 530 or later"
        )));
    }
    Ok((major, minor))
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
