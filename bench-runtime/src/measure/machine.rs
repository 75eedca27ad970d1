//! This machine's clock and caches.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Instant;

use opbench_kernels::{Buffer, Caches};

pub(crate) fn least_ns(tries: usize, mut work: impl FnMut() -> f64) -> f64 {
    (0..tries).map(|_| work()).fold(f64::INFINITY, f64::min)
}

pub(crate) fn elapsed_ns(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_nanos() as f64
}

/// What an empty span between two readings of the clock reads as, in nanoseconds.
pub(crate) fn clock_overhead() -> f64 {
    static OVERHEAD: LazyLock<f64> = LazyLock::new(|| least_ns(1000, || elapsed_ns(|| ())));
    *OVERHEAD
}

/// Pushes earlier data out of every core's caches, by reading twice as much as the largest holds.
pub(crate) fn evict_caches() {
    static SWEEP: LazyLock<Buffer<u8>> = LazyLock::new(|| written(2 * Caches::detected().last));
    let share = SWEEP.len().div_ceil(rayon::current_num_threads());
    rayon::broadcast(|thread| SWEEP.chunks(share).nth(thread.index()).map(read));
}

/// The buffer is written to, because untouched pages would all map to one page of zeros.
pub(super) fn written(len: usize) -> Buffer<u8> {
    let mut buffer = Buffer::zeros(len);
    buffer.fill(1);
    buffer
}

/// The C library's routines use the widest vectors that the CPU has.
pub(super) fn read(bytes: &[u8]) {
    // SAFETY: the pointer and the length are a slice's.
    black_box(unsafe { libc::memchr(black_box(bytes.as_ptr()).cast(), 0, bytes.len()) }.is_null());
}
