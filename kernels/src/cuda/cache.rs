//! Driving data out of the card's L2 cache. `_cuda.py` in the Python package does the same for peers.

use std::sync::PoisonError;

use cudarc::driver::{CudaSlice, result, sys};

use super::builtin::{PACK_BYTES, blocks};
use super::hold::READ_AGAIN;
use super::{Gpu, loan::address_of};
use crate::Result;

/// Reading this many times the cache's size leaves nothing else in it.
const REACH: usize = 2;

/// Zeros that no kernel of the user's touches.
pub(super) struct Filler {
    zeros: CudaSlice<u8>,
    /// Where the latest read has ended, in packs.
    position: usize,
}

impl Gpu {
    /// Evicts everything from the L2 cache, and waits until that is done.
    #[doc(hidden)]
    pub fn flush_l2(&self) -> Result<()> {
        self.with_filler(|filler| {
            let stream = self.bind()?;
            // Lines that a kernel has marked as persisting would survive the flush.
            // SAFETY: the call has no preconditions. It fails on a card that has no such lines.
            let _ = unsafe { sys::cuCtxResetPersistingL2Cache() };
            let start = address_of(&filler.zeros);
            // SAFETY: the filler is larger than the cache.
            Ok(unsafe { result::memset_d8_async(start, 0, self.l2_bytes(), stream) }?)
        })?;
        self.synchronize()
    }

    /// Queues reading the next `bytes` of a circle of `pool` bytes, as other layers read their weights.
    #[doc(hidden)]
    pub fn read_in_circle(&self, bytes: usize, pool: usize) -> Result<()> {
        let pool = pool.min(REACH * self.l2_bytes()) / PACK_BYTES;
        let (mut left, config) = ((bytes / PACK_BYTES).min(pool), blocks(self.full_grid())?);
        while left > 0 {
            self.with_filler(|Filler { zeros, position }| {
                let first = *position % pool;
                *position = pool.min(first + left);
                let (start, packs) =
                    (address_of(zeros) + (first * PACK_BYTES) as u64, *position - first);
                left -= packs;
                // SAFETY: the arguments match, and the packs lie in the filler. Zeros make the kernel write nothing.
                unsafe { self.launch(&READ_AGAIN, config, (start, packs as u32, 1_u32, start)) }
            })?;
        }
        Ok(())
    }

    fn with_filler(&self, work: impl FnOnce(&mut Filler) -> Result<()>) -> Result<()> {
        work(match &mut *self.0.filler.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(filler) => filler,
            none => {
                none.insert(Filler { zeros: self.zeros(REACH * self.l2_bytes())?, position: 0 })
            }
        })
    }
}
