//! Dense and sparse tensors, and tuned kernels for them on the CPU and with CUDA.
//!
//! Each module of [`ops`] holds one op: its contract, a plain `reference`, and the tuned code.
//! CPU kernels choose their instruction set at run time and use rayon's current thread pool.

mod allocation;
mod arithmetic;
mod backend;
mod buffer;
mod caches;
pub mod cuda;
mod element;
mod error;
mod memory;
pub mod ops;
mod parallel;
mod simd;
pub mod sparse;
mod strided;
mod tensor;

pub use backend::Backend;
pub use buffer::Buffer;
#[doc(hidden)]
pub use caches::Caches;
pub use element::{DType, Element, Scalar};
pub use error::{Error, Result};
pub use float8::{F8E4M3, F8E5M2};
pub use half::{bf16, f16};
pub use memory::{Host, Memory};
pub use ndarray;
pub use num_complex::{Complex32, Complex64};
pub use simd::SimdLevel;
pub use tensor::Tensor;
#[doc(hidden)]
pub use tensor::element_count;
