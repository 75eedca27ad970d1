//! Describing kernels, and loading them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::driver::CudaFunction;
use cudarc::driver::sys::{CUfunction, CUresult};

use super::code::{Code, Form};
use super::libraries::driver_function;
use super::nvrtc::c_string;
use super::{Gpu, failed};
use crate::{Error, Result};

/// A kernel, which is compiled for the card or loaded at its first launch. Keep it in a `static`.
///
/// ```
/// # use opbench_kernels::cuda::CudaKernel;
/// static SCALE: CudaKernel = CudaKernel::new(
///     "scale",
///     r#"#include <cuda_fp16.h>
///     extern "C" __global__ void scale(__half* x) { x[threadIdx.x] *= __half(FACTOR); }"#,
/// )
/// .options(&["--use_fast_math"]);
///
/// let doubling = SCALE.define("FACTOR", 2);
/// ```
#[derive(Debug)]
pub struct CudaKernel {
    pub(super) name: &'static str,
    code: Code,
    /// Indexed by the device's ordinal.
    loaded: OnceLock<Box<[OnceLock<Arc<Loaded>>]>>,
}

#[derive(Debug)]
pub(super) struct Loaded {
    pub(super) function: CudaFunction,
    /// Drivers before CUDA 12.4 do not tell.
    pub(super) parameter_sizes: Option<Vec<usize>>,
    pub(super) static_shared_bytes: u32,
}

impl CudaKernel {
    /// The `extern "C" __global__` function `name` of a source in CUDA C++.
    ///
    /// It may include the toolkit's headers, such as `cuda_fp16.h`.
    pub const fn new(name: &'static str, source: &'static str) -> Self {
        Self::of(name, Code::new(Form::Source(source)))
    }

    /// The entry `name` of ready-made PTX, which the driver compiles.
    pub const fn from_ptx(name: &'static str, ptx: &'static str) -> Self {
        Self::of(name, Code::new(Form::Ptx(ptx)))
    }

    /// The kernel `name` of a ready-made cubin or fat binary.
    pub const fn from_cubin(name: &'static str, cubin: &'static [u8]) -> Self {
        Self::of(name, Code::new(Form::Cubin(cubin)))
    }

    const fn of(name: &'static str, code: Code) -> Self {
        Self { name, code, loaded: OnceLock::new() }
    }

    /// Gives NVRTC further options, one in each string: `-DTILE=64`, `-Iinclude`, `--std=c++20`.
    pub const fn options(mut self, options: &'static [&'static str]) -> Self {
        self.code.options = options;
        self.loaded_nowhere()
    }

    /// Compiles for this target, such as `sm_90a`, in place of the card's own.
    ///
    /// On a card that cannot run such code, a launch is [`Unsupported`](Error::Unsupported).
    pub const fn target(mut self, target: &'static str) -> Self {
        self.code.target = Some(target);
        self.loaded_nowhere()
    }

    /// What was loaded before a change of the options does not have them.
    const fn loaded_nowhere(mut self) -> Self {
        // A `const fn` cannot drop. Loaded kernels are kept for good anyway.
        std::mem::forget(std::mem::replace(&mut self.loaded, OnceLock::new()));
        self
    }

    /// This kernel with a macro defined in its source, as by `-Dname=value`.
    ///
    /// Each set of values is compiled once in a process, so this may be called for every launch.
    pub fn define(&self, name: &str, value: impl Display) -> Self {
        let mut code = self.code.clone();
        code.defines.insert(name.to_owned(), value.to_string());
        Self::of(self.name, code)
    }

    pub(super) fn loaded(&self, gpu: &Gpu) -> Result<&Loaded> {
        let slots = || (0..gpu.0.card.device_count).map(|_| OnceLock::new()).collect();
        let slot = &self.loaded.get_or_init(slots)[gpu.ordinal()];
        if let Some(loaded) = slot.get() {
            return Ok(loaded);
        }
        type Key = (usize, &'static str, Code);
        static LOADED: Mutex<BTreeMap<Key, Arc<Loaded>>> = Mutex::new(BTreeMap::new());
        let mut all = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (gpu.ordinal(), self.name, self.code.clone());
        let loaded = match all.get(&key) {
            Some(loaded) => loaded.clone(),
            None => all.entry(key).or_insert(Arc::new(self.load(gpu)?)).clone(),
        };
        Ok(slot.get_or_init(|| loaded))
    }

    /// The machine code of its whole source, for another process to load.
    pub(super) fn image(&self, gpu: &Gpu) -> Result<Arc<[u8]>> {
        Ok(self.code.module(gpu, self.name)?.image)
    }

    fn load(&self, gpu: &Gpu) -> Result<Loaded> {
        let name = self.name;
        c_string(name, name)?;
        let module = self.code.module(gpu, name)?.loaded;
        let function = module.load_function(name).map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_NOT_FOUND => Error::Cuda(format!(
                "the source has no kernel `{name}`: declare it `extern \"C\" __global__`"
            )),
            _ => failed(format_args!("cannot load kernel `{name}`"), error),
        })?;
        Ok(Loaded {
            parameter_sizes: parameter_sizes(&function),
            static_shared_bytes: function.shared_size_bytes()?.unsigned_abs(),
            function,
        })
    }
}

fn parameter_sizes(function: &CudaFunction) -> Option<Vec<usize>> {
    type ParamInfo = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> CUresult;
    // SAFETY: the type is that of cuda.h.
    let param_info = unsafe { driver_function::<ParamInfo>("cuFuncGetParamInfo") }?;
    let mut sizes = Vec::new();
    loop {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function is live, and an index past its last parameter is only an error.
        match unsafe { param_info(function.cu_function(), sizes.len(), &mut offset, &mut size) } {
            CUresult::CUDA_SUCCESS => sizes.push(size),
            CUresult::CUDA_ERROR_INVALID_VALUE => return Some(sizes),
            _ => return None,
        }
    }
}
