//! What this machine's clock, caches and memory can do.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use opbench_kernels::Buffer;
use rayon::prelude::*;

use crate::results::Cache;

/// Bandwidth is the same for all larger working sets.
const LARGEST_WORKING_SET: u64 = 256 << 20;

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
    static SWEEP: LazyLock<Buffer<u8>> = LazyLock::new(|| written(2 * last_level_cache()));
    let share = SWEEP.len().div_ceil(rayon::current_num_threads());
    rayon::broadcast(|thread| SWEEP.chunks(share).nth(thread.index()).map(read));
}

fn last_level_cache() -> usize {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `sysconf` has no preconditions.
    if let Ok(bytes @ 1..) = usize::try_from(unsafe { libc::sysconf(libc::_SC_LEVEL3_CACHE_SIZE) })
    {
        return bytes;
    }
    64 << 20
}

/// The buffer is written to, because untouched pages would all map to one page of zeros.
fn written(len: usize) -> Buffer<u8> {
    let mut buffer = Buffer::zeros(len);
    buffer.fill(1);
    buffer
}

/// The C library's routines use the widest vectors that the CPU has.
fn read(bytes: &[u8]) {
    // SAFETY: the pointer and the length are a slice's.
    black_box(unsafe { libc::memchr(black_box(bytes.as_ptr()).cast(), 0, bytes.len()) }.is_null());
}

/// The most gigabytes a second that reading, writing or copying about this many bytes reaches, on one
/// thread or on all.
pub(crate) fn bandwidth(bytes: u64, cache: Cache) -> f64 {
    static KNOWN: LazyLock<Mutex<HashMap<(u64, bool), f64>>> = LazyLock::new(Mutex::default);
    // Four sizes to an octave, rounded down so that the set fits any cache that the case's does.
    let bytes = bytes.clamp(64, LARGEST_WORKING_SET);
    let bytes = bytes >> (bytes.ilog2() - 2) << (bytes.ilog2() - 2);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (bytes, cache == Cache::Cold);
    *known.entry(key).or_insert_with(|| measure_bandwidth(bytes as usize, cache))
}

fn measure_bandwidth(bytes: usize, cache: Cache) -> f64 {
    let streams: [fn(&mut [u8]); 3] = [
        |bytes| read(bytes),
        |bytes| black_box(bytes).fill(1),
        |bytes| {
            let half = bytes.len() / 2;
            black_box(bytes).copy_within(..half, half);
        },
    ];
    let is_cold = cache == Cache::Cold;
    let repeats = if is_cold { 1 } else { ((4 << 20) / bytes).clamp(1, 4096) };
    let tries = if is_cold || bytes > 8 << 20 { 2 } else { 4 };
    let mut splits = vec![1, if bytes < 256 << 10 { 1 } else { rayon::current_num_threads() }];
    splits.dedup();
    let mut buffer = written(bytes);
    let mut time = |parts: usize, stream: fn(&mut [u8])| {
        if is_cold {
            evict_caches();
        }
        let parts = buffer.par_chunks_mut(bytes.div_ceil(parts));
        elapsed_ns(|| parts.for_each(|part| (0..repeats).for_each(|_| stream(part))))
    };
    let ways = splits.into_iter().flat_map(|parts| streams.map(|stream| (parts, stream)));
    let times = ways.map(|(parts, stream)| least_ns(tries, || time(parts, stream)));
    let best_ns = times.fold(f64::INFINITY, f64::min);
    (bytes * repeats) as f64 / best_ns
}
