//! The one CUDA card that a process uses.

use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use opbench_kernels::cuda::{Card, Gpu};

use super::error::{Result, skip};

/// A process that has ended keeps a card in exclusive-process mode for a moment.
const HANDOVER: Duration = Duration::from_secs(2);

static ORDINAL: AtomicUsize = AtomicUsize::new(0);
static CARD: OnceLock<Result<Card>> = OnceLock::new();
static GPU: OnceLock<Result<Gpu>> = OnceLock::new();

/// Picks the card. This has no effect once it has been looked for.
pub fn select(ordinal: usize) {
    ORDINAL.store(ordinal, Ordering::Relaxed);
}

pub(crate) fn ordinal() -> usize {
    ORDINAL.load(Ordering::Relaxed)
}

/// The card, without opening it. If there is none, the error skips the case that asked.
pub fn card() -> Result<&'static Card> {
    CARD.get_or_init(|| Card::find(ordinal())).as_ref().map_err(skip)
}

/// The size of the card's cache, or 0 if this process has had no use for a card.
pub(crate) fn l2_bytes_if_used() -> usize {
    CARD.get().and_then(|it| it.as_ref().ok()).map_or(0, |card| card.l2_bytes)
}

/// Whether the card admits one process at a time.
pub fn is_exclusive() -> bool {
    card().is_ok_and(|card| card.is_exclusive)
}

/// The card, opened on first use. One that is missing skips the case, and one that is busy fails it.
pub(crate) fn get() -> Result<&'static Gpu> {
    card()?;
    GPU.get_or_init(open).as_ref().map_err(Clone::clone)
}

fn open() -> Result<Gpu> {
    if is_exclusive() && std::env::var_os("NEXTEST").is_some() {
        queue_behind_other_tests();
    }
    let deadline = Instant::now() + HANDOVER;
    loop {
        match Gpu::new(ordinal()) {
            Err(_) if is_exclusive() && Instant::now() < deadline => {
                std::thread::sleep(HANDOVER / 50)
            }
            opened => return opened,
        }
    }
}

/// nextest runs each case in a process of its own, and many at once. The turn lasts until this one ends.
fn queue_behind_other_tests() {
    let name = format!("opbench-{}-cuda{}.lock", rustix::process::getuid().as_raw(), ordinal());
    // Without the lock, a busy card fails the case and says so.
    if let Ok(file) =
        File::options().create(true).append(true).open(std::env::temp_dir().join(name))
        && file.lock().is_ok()
    {
        std::mem::forget(file);
    }
}

/// Whether a kernel's fault has just made the context unusable. Every later case fails too, so only the
/// first caller to see the fault is told.
pub(crate) fn is_newly_broken() -> bool {
    static IS_KNOWN: AtomicBool = AtomicBool::new(false);
    get().is_ok_and(|gpu| gpu.synchronize().is_err()) && !IS_KNOWN.swap(true, Ordering::Relaxed)
}

/// Lets other processes have the memory that this one has freed, if it has opened the card.
pub(crate) fn release_memory() {
    // This fails only after a fault, which the case at fault reports.
    if let Some(Ok(gpu)) = GPU.get() {
        let _ = gpu.release_memory();
    }
}

/// The card's theoretical bandwidth in gigabytes a second.
pub(crate) fn peak_gbps() -> Option<f64> {
    Some(get().ok()?.peak_bandwidth() / 1e9)
}
