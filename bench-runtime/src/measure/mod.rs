//! The sampler and its statistics, and readings of the machine and the process.
//!
//! The sampler sees only [`Subject`]s, so it is tested against a fake machine.

pub mod allocator;
mod comparison;
mod heap;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod hooks;
mod jitter;
mod lost;
mod machine;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod masking;
mod pace;
mod peaks;
pub(crate) mod process;
mod profile;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod profiler;
mod race;
mod roofs;
mod sampler;
mod series;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod signals;
mod spikes;
mod stats;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod stepping;
mod stopping;
mod tier;
mod warmth;

pub use comparison::{CodePlacement, Comparison, Verdict};
pub(crate) use heap::{HeapUse, watching_heap};
pub(crate) use jitter::with_jitter;
pub(crate) use lost::LossMeter;
pub use lost::Lost;
pub(crate) use machine::{clock_overhead, elapsed_ns, evict_caches, least_ns};
pub use pace::{Budget, Subject, wall_clock};
pub use profile::{Hit, Launches, Mapping, Profile, Trace};
pub(crate) use profile::{Sampling, mark_calls, note_timed_loop};
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(crate) use profiler::profiled;
pub(crate) use race::{Race, race};
pub use roofs::{Level, Roofs};
pub use sampler::measure;
pub use series::{Ratio, Series, Time};
pub use stats::{Interval, mean_and_std, median};
pub use tier::{CPUID_STAND_IN, TIER_VARIABLE, Tier};
pub(crate) use warmth::{Cores, flush, stream, touch};
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub(crate) use {masking::answer_for_cpuid, signals::Context};

/// Whether [`Profile`]s can be made on this system.
pub const HAS_PROFILER: bool =
    cfg!(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")));

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
pub(crate) fn profiled<T>(_: Sampling, work: impl FnOnce() -> T) -> (T, Profile) {
    (work(), Profile::default())
}
