//! The CUDA back end: devices, kernels compiled at run time and device tensors.
//!
//! Nothing is linked at build time, unless another crate asks cudarc for that. [`Gpu::new`] loads
//! the driver and NVRTC, and says which is missing.

mod args;
pub(crate) mod builtin;
mod cache;
mod card;
mod code;
#[cfg(feature = "cusparse")]
pub mod cusparse;
mod gpu;
mod hold;
mod kernel;
mod launch;
mod libraries;
pub(crate) mod loan;
mod memory;
mod nvrtc;
mod occupancy;
mod peaks;
pub(crate) mod scan;
mod search;
mod sparse;
mod stopwatch;
mod tensor;

pub use args::{ByValue, KernelArg, KernelArgs};
#[doc(hidden)]
pub use card::Card;
pub use cudarc;
pub use cudarc::driver::{CudaSlice, LaunchConfig};
pub use gpu::Gpu;
pub use kernel::CudaKernel;
#[doc(hidden)]
pub use libraries::is_avoidable_stub;
#[doc(hidden)]
pub use occupancy::{Launch, Scarce};
pub use sparse::{CudaBcoo, CudaBcsr, CudaCoo, CudaCsr, CudaSparse};
#[doc(hidden)]
pub use stopwatch::{OtherStreams, Stopwatch, Timed};
pub use tensor::CudaTensor;

use cudarc::driver::DriverError;

use crate::Error;

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Cuda(match error.error_string() {
            Ok(text) => format!("{} ({:?})", text.to_string_lossy(), error.0),
            Err(_) => format!("{:?}", error.0),
        })
    }
}

/// Says what was being done when the driver failed.
fn failed(doing: impl std::fmt::Display, error: DriverError) -> Error {
    Error::Cuda(format!("{doing}: {}", Error::from(error)))
}
