//! Putting the C library's allocator into one state, whatever ran before.
//!
//! Left alone, glibc gives freed memory back to the system by limits that grow with the largest block that
//! it has seen. A kernel then pays for page faults on every call or on none, depending on its predecessors.

/// With the first two, all blocks come from the heap, and the heap never shrinks. Other threads have heaps of
/// up to 64 MiB each, and the third keeps those that have become empty.
const WARM: [(&str, &str); 3] = [
    ("MALLOC_MMAP_MAX_", "0"),
    ("MALLOC_TRIM_THRESHOLD_", "1099511627776"),
    ("MALLOC_TOP_PAD_", "67108864"),
];

/// A larger block than that is warm on another thread only with this. But all threads then share one lock, which
/// slows a kernel that allocates often. So it is set only for a group that needs it.
pub const ONE_ARENA: (&str, &str) = ("MALLOC_ARENA_MAX", "1");

const IS_GLIBC: bool = cfg!(all(target_os = "linux", target_env = "gnu"));

/// Whether the user has tuned the allocator. That is then left as it is.
fn is_tuned() -> bool {
    let is_set = |name| std::env::var_os(name).is_some();
    ["MALLOC_MMAP_MAX_", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"].into_iter().any(is_set)
        || std::env::var("GLIBC_TUNABLES").is_ok_and(|it| it.contains("glibc.malloc."))
}

/// What the heading and the results call the state.
pub fn state() -> &'static str {
    match (IS_GLIBC, is_tuned()) {
        (true, false) => "warm",
        (true, true) => "tuned",
        (false, _) => "system",
    }
}

/// For a worker or a peer.
pub fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    WARM.into_iter().filter(|_| !is_tuned())
}

/// For this process.
pub(crate) fn keep_warm() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if !is_tuned() {
        // SAFETY: `mallopt` has no preconditions.
        unsafe {
            libc::mallopt(libc::M_MMAP_MAX, 0);
            libc::mallopt(libc::M_TRIM_THRESHOLD, -1);
            libc::mallopt(libc::M_TOP_PAD, 64 << 20);
        }
    }
}
