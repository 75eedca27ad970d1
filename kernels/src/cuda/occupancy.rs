//! What the kernels of some work take of a multiprocessor, as the driver tells it.

use std::sync::{MutexGuard, PoisonError};

use cudarc::driver::sys::CUdevice_attribute as Attribute;
use cudarc::driver::{CudaFunction, LaunchConfig};

use super::Gpu;
use super::builtin::WARP;
use crate::Result;

/// One launch of a kernel.
#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    /// Its name in its source.
    pub kernel: &'static str,
    /// In the whole grid.
    pub blocks: u64,
    /// In one block.
    pub threads: u32,
    /// Of one thread.
    pub registers: u32,
    /// Of one thread: spilled registers, and arrays that are indexed at run time.
    pub local_bytes: u32,
    /// Of one block, both static and dynamic.
    pub shared_bytes: u32,
    /// How many of its blocks one multiprocessor holds at once.
    pub resident_blocks: u32,
    /// Their warps, as a share of the most that it can hold.
    pub occupancy: f64,
    /// What leaves no room for one more.
    pub scarce: Scarce,
}

/// A resource of a multiprocessor.
#[derive(Debug, Clone, Copy, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Scarce {
    Threads,
    Blocks,
    SharedMemory,
    Registers,
}

pub(super) struct Noted {
    pub(super) kernel: &'static str,
    pub(super) function: CudaFunction,
    pub(super) config: LaunchConfig,
}

impl Gpu {
    /// Runs `work`, and lists what it has passed to [`launch`](Self::launch), in order.
    #[doc(hidden)]
    pub fn launches_of<T>(&self, work: impl FnOnce() -> T) -> (T, Result<Vec<Launch>>) {
        *self.noted() = Some(Vec::new());
        let outcome = work();
        let noted = self.noted().take().unwrap_or_default();
        (outcome, noted.iter().map(|it| self.describe(it)).collect())
    }

    /// `None` unless launches are being listed.
    pub(super) fn noted(&self) -> MutexGuard<'_, Option<Vec<Noted>>> {
        self.0.noted.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn describe(&self, Noted { kernel, function, config }: &Noted) -> Result<Launch> {
        let LaunchConfig { grid_dim: grid, block_dim: block, shared_mem_bytes: dynamic } = *config;
        let limit = |it| self.context().attribute(it).map(i32::unsigned_abs);
        let threads = block.0 * block.1 * block.2;
        let shared_bytes = function.shared_size_bytes()?.unsigned_abs() + dynamic;
        let resident_blocks = function.occupancy_max_active_blocks_per_multiprocessor(
            threads,
            dynamic as usize,
            None,
        )?;
        let most_threads = limit(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        let in_whole_warps = threads.next_multiple_of(WARP as u32);
        // The driver keeps some of it for each block, and hands it out in units.
        let shared_taken = shared_bytes.next_multiple_of(128)
            + limit(Attribute::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?;
        let one_more = resident_blocks + 1;
        let scarce = if one_more * in_whole_warps > most_threads {
            Scarce::Threads
        } else if one_more > limit(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)? {
            Scarce::Blocks
        } else if one_more * shared_taken
            > limit(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?
        {
            Scarce::SharedMemory
        } else {
            Scarce::Registers
        };
        Ok(Launch {
            kernel,
            blocks: u64::from(grid.0) * u64::from(grid.1) * u64::from(grid.2),
            threads,
            registers: function.num_regs()?.unsigned_abs(),
            local_bytes: function.local_size_bytes()?.unsigned_abs(),
            shared_bytes,
            resident_blocks,
            occupancy: f64::from(resident_blocks * in_whole_warps) / f64::from(most_threads),
            scarce,
        })
    }
}
