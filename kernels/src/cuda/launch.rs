//! Launching kernels.

use std::ffi::c_void;

use cudarc::driver::sys::CUfunction_attribute;
use cudarc::driver::{DriverError, LaunchConfig, result};

use super::args::{KernelArgs, MAX_ARGS, Raw};
use super::occupancy::Noted;
use super::{CudaKernel, Gpu, failed};
use crate::Result;
use crate::error::ensure;

/// The shared memory that a block may use without opting in to more.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

impl Gpu {
    /// Queues a kernel with a tuple of arguments. A grid of no blocks does nothing.
    ///
    /// # Errors
    /// If the kernel does not compile, with NVRTC's log; if the number or the sizes of the arguments
    /// are wrong (checked from CUDA 12.4 on); or if the driver refuses the launch.
    ///
    /// # Safety
    /// The arguments have the types of the kernel's parameters. The kernel stays within its slices,
    /// and writes only to those passed by `&mut`. A cubin is whole.
    pub unsafe fn launch(
        &self,
        kernel: &CudaKernel,
        config: LaunchConfig,
        mut args: impl KernelArgs,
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
            check_args(kernel.name, sizes, args)?;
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
        if let Some(noted) = &mut *self.noted() {
            noted.push(Noted { kernel: kernel.name, function: loaded.function.clone(), config });
        }
        let function = loaded.function.cu_function();
        // SAFETY: the driver copies the arguments before it returns; the caller vouches for the rest.
        unsafe { result::launch_kernel(function, grid, block, shared, stream, &mut pointers) }
            .map_err(refused)
    }
}

fn check_args(name: &str, sizes: &[usize], args: &[Raw<'_>]) -> Result<()> {
    let (wanted, given) = (sizes.len(), args.len());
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
