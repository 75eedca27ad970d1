//! Counting allocations during untimed calls.
//!
//! A counting global allocator would slow the timed calls, and would clash with a user's own. Instead the
//! program's pointers to `malloc` and its kin are swapped for counting ones, and swapped back afterwards.

#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
use super::hooks;

/// Totals over all threads, and over all the time that the heap has been watched.
#[derive(Clone, Copy)]
pub(crate) struct HeapUse {
    pub(crate) count: u64,
    pub(crate) bytes: u64,
    /// Allocated, less freed.
    pub(crate) live_bytes: i64,
}

impl HeapUse {
    pub(crate) fn now() -> Self {
        let (count, bytes, live_bytes) = hooks::totals();
        Self { count, bytes, live_bytes }
    }
}

/// Runs `work` while allocations are counted. `None`, with no call of it, if they cannot be.
pub(crate) fn watching_heap<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _hooks = hooks::install()?;
    // A global allocator of the user's may never call `malloc`.
    let before = HeapUse::now().count;
    drop(std::hint::black_box(Box::new(0_u8)));
    (HeapUse::now().count > before).then(work)
}

#[cfg(not(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64")))]
mod hooks {
    pub(super) fn install() -> Option<()> {
        None
    }

    pub(super) fn totals() -> (u64, u64, i64) {
        (0, 0, 0)
    }
}
