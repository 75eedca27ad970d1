//! The one CUDA card that a process uses.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use opbench_kernels::cuda::Gpu;

use super::error::{Result, skip};

static ORDINAL: AtomicUsize = AtomicUsize::new(0);

/// Picks the card. This has no effect once it has been opened.
pub(crate) fn select(ordinal: usize) {
    ORDINAL.store(ordinal, Ordering::Relaxed);
}

pub(crate) fn ordinal() -> usize {
    ORDINAL.load(Ordering::Relaxed)
}

/// Whether a kernel's fault has just made the context unusable. Every later case fails too, so only the
/// first caller to see the fault is told.
pub(crate) fn is_newly_broken() -> bool {
    static IS_KNOWN: AtomicBool = AtomicBool::new(false);
    get().is_ok_and(|gpu| gpu.synchronize().is_err()) && !IS_KNOWN.swap(true, Ordering::Relaxed)
}

/// The card's theoretical bandwidth in gigabytes a second.
pub(crate) fn peak_gbps() -> Option<f64> {
    Some(get().ok()?.peak_bandwidth() / 1e9)
}

/// The card, opened on first use. If there is none, the error skips the case that asked.
pub(crate) fn get() -> Result<&'static Gpu> {
    static GPU: OnceLock<Result<Gpu>> = OnceLock::new();
    let gpu = GPU.get_or_init(|| Gpu::new(ordinal()));
    gpu.as_ref().map_err(skip)
}
