//! Loading and launching kernels.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUresult};
use cudarc::driver::{CudaFunction, CudaModule, DriverError, LaunchConfig, result};
use cudarc::nvrtc::Ptx;

use super::args::{KernelArgs, MAX_ARGS, Raw};
use super::compile::{c_string, compile};
use super::libraries::driver_function;
use super::{Gpu, failed};
use crate::error::ensure;
use crate::{Error, Result};

/// The shared memory that a block may use without opting in to more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

/// A kernel in CUDA C++, compiled for the card at its first launch. Keep it in a `static`.
#[derive(Debug)]
pub struct CudaKernel {
    name: &'static str,
    source: &'static str,
    /// Indexed by the device's ordinal.
    loaded: OnceLock<Box<[OnceLock<Loaded>]>>,
}

#[derive(Debug)]
struct Loaded {
    function: CudaFunction,
    /// Drivers before CUDA 12.4 do not tell.
    parameter_sizes: Option<Vec<usize>>,
    static_shared_bytes: u32,
}

impl CudaKernel {
    /// The `extern "C" __global__` function `name` of `source`, which includes no headers.
    pub const fn new(name: &'static str, source: &'static str) -> Self {
        Self { name, source, loaded: OnceLock::new() }
    }

    fn loaded(&self, gpu: &Gpu) -> Result<&Loaded> {
        let slots = || (0..gpu.0.device_count).map(|_| OnceLock::new()).collect();
        let slot = &self.loaded.get_or_init(slots)[gpu.ordinal()];
        if let Some(loaded) = slot.get() {
            return Ok(loaded);
        }
        let loaded = self.load(gpu)?;
        Ok(slot.get_or_init(|| loaded))
    }

    fn load(&self, gpu: &Gpu) -> Result<Loaded> {
        let name = self.name;
        c_string(name, name)?;
        gpu.bind()?;
        let function = self.module(gpu)?.load_function(name).map_err(|error| match error.0 {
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

    /// Kernels with one source share one compilation.
    fn module(&self, gpu: &Gpu) -> Result<Arc<CudaModule>> {
        type Modules = BTreeMap<(usize, String), Arc<CudaModule>>;
        static MODULES: Mutex<Modules> = Mutex::new(BTreeMap::new());
        let key = (gpu.ordinal(), self.source.to_owned());
        let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = modules.get(&key) {
            return Ok(module.clone());
        }
        let cubin = compile(self.name, &key.1, gpu.0.architecture)?;
        let module = (gpu.context().load_module(Ptx::from_binary(cubin)))
            .map_err(|error| failed(format_args!("cannot load kernel `{}`", self.name), error))?;
        Ok(modules.entry(key).or_insert(module).clone())
    }

    fn check_args(&self, sizes: &[usize], args: &[Raw<'_>]) -> Result<()> {
        let (name, wanted, given) = (self.name, sizes.len(), args.len());
        ensure!(wanted == given, "kernel `{name}` takes {wanted} arguments, not {given}");
        for (position, (&wanted, arg)) in (1..).zip(sizes.iter().zip(args)) {
            let given = arg.bytes().len();
            ensure!(
                wanted == given,
                "argument {position} of kernel `{name}` must have {wanted} bytes, not {given}"
            );
        }
        Ok(())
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

impl Gpu {
    /// Queues a kernel with a tuple of arguments. A grid of no blocks does nothing.
    ///
    /// # Errors
    /// If the kernel does not compile, with NVRTC's log; if the number or the sizes of the arguments
    /// are wrong (checked from CUDA 12.4 on); or if the driver refuses the launch.
    ///
    /// # Safety
    /// The arguments have the types of the kernel's parameters. The kernel stays within its slices,
    /// and writes only to those passed by `&mut`.
    pub unsafe fn launch(
        &self,
        kernel: &CudaKernel,
        config: LaunchConfig,
        args: impl KernelArgs,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_raw(kernel, config, args.raw(self)?.as_ref()) }
    }

    unsafe fn launch_raw(
        &self,
        kernel: &CudaKernel,
        config: LaunchConfig,
        args: &[Raw<'_>],
    ) -> Result<()> {
        let loaded = kernel.loaded(self)?;
        if let Some(sizes) = &loaded.parameter_sizes {
            kernel.check_args(sizes, args)?;
        }
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: shared } = config;
        if [grid.0, grid.1, grid.2].contains(&0) {
            return Ok(());
        }
        let refused = |error: DriverError| {
            let name = kernel.name;
            let shape = format!("grid {grid:?}, block {block:?} and {shared} shared bytes");
            failed(format_args!("cannot launch kernel `{name}` with {shape}"), error)
        };
        let stream = self.bind()?;
        if shared.saturating_add(loaded.static_shared_bytes) > DEFAULT_SHARED_BYTES {
            let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let most = self.max_shared_bytes() - loaded.static_shared_bytes;
            loaded.function.set_attribute(limit, most as i32).map_err(refused)?;
        }
        let mut pointers = [std::ptr::null_mut::<c_void>(); MAX_ARGS];
        for (pointer, arg) in pointers.iter_mut().zip(args) {
            *pointer = arg.bytes().as_ptr().cast_mut().cast();
        }
        let function = loaded.function.cu_function();
        // SAFETY: the driver copies the arguments before it returns; the caller vouches for the rest.
        unsafe { result::launch_kernel(function, grid, block, shared, stream, &mut pointers) }
            .map_err(refused)
    }
}
