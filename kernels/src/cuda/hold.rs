//! The stopwatch's kernels, and the memory that they share with the host.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use cudarc::driver::{LaunchConfig, result, sys};

use super::builtin::source;
use super::{CudaKernel, Gpu};
use crate::Result;

const ONE_THREAD: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

const SOURCE: &str = source!("stopwatch.cu");
static HOLD: CudaKernel = CudaKernel::new("hold", SOURCE);
static COUNT_CYCLES: CudaKernel = CudaKernel::new("count_cycles", SOURCE);
pub(super) static READ_AGAIN: CudaKernel = CudaKernel::new("read_again", SOURCE);

/// The machine code of all three.
pub(super) fn image(gpu: &Gpu) -> Result<Arc<[u8]>> {
    HOLD.image(gpu)
}

/// Blocks the stream until it is dropped, so an error or a panic releases it too.
pub(super) struct Hold<'a> {
    gpu: &'a Gpu,
    flags: &'a Flags,
}

impl<'a> Hold<'a> {
    pub(super) fn new(gpu: &'a Gpu, mapped: &'a MappedFlags, patience: Duration) -> Result<Self> {
        let flags = mapped.get();
        flags.released.store(0, SeqCst);
        flags.timed_out.store(0, SeqCst);
        // SAFETY: the arguments match, and `drop` waits for the kernel while the flags still live.
        unsafe { gpu.launch(&HOLD, ONE_THREAD, (mapped.device, patience.as_nanos() as u64)) }?;
        Ok(Self { gpu, flags })
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.flags.released.store(1, SeqCst);
        // The kernel must see the release before the flags are reset or freed. A fault is sticky, so
        // the next call reports it.
        let _ = self.gpu.stream().synchronize();
    }
}

/// As in `stopwatch.cu`.
#[repr(C)]
#[derive(Default)]
struct Flags {
    released: AtomicU32,
    timed_out: AtomicU32,
    cycles: AtomicU32,
    nanoseconds: AtomicU32,
}

/// [`Flags`] in pinned host memory that the device can address.
#[derive(Debug)]
pub(super) struct MappedFlags {
    gpu: Gpu,
    host: NonNull<Flags>,
    device: u64,
}

// SAFETY: it owns the flags, which are atomic.
unsafe impl Send for MappedFlags {}

impl MappedFlags {
    pub(super) fn new(gpu: &Gpu) -> Result<Self> {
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

    pub(super) fn has_timed_out(&self) -> bool {
        self.get().timed_out.load(SeqCst) != 0
    }

    /// Queues a reading of the multiprocessors' clock.
    pub(super) fn count_cycles(&self) -> Result<()> {
        // SAFETY: the argument matches, and `drop` waits for the kernel while the flags still live.
        unsafe { self.gpu.launch(&COUNT_CYCLES, ONE_THREAD, (self.device,)) }
    }

    /// The latest reading of the clock that has finished.
    pub(super) fn gigahertz(&self) -> f64 {
        f64::from(self.get().cycles.load(SeqCst)) / f64::from(self.get().nanoseconds.load(SeqCst))
    }

    fn get(&self) -> &Flags {
        // SAFETY: the flags are initialised, and live as long as `self`.
        unsafe { self.host.as_ref() }
    }
}

impl Drop for MappedFlags {
    fn drop(&mut self) {
        if self.gpu.synchronize().is_ok() {
            // SAFETY: every kernel has ended, so nothing uses the flags.
            let _ = unsafe { result::free_host(self.host.as_ptr().cast()) };
        }
    }
}
