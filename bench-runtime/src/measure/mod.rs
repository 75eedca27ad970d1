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
mod pace;
mod peaks;
pub(crate) mod process;
mod race;
mod roofs;
mod sampler;
mod series;
mod spikes;
mod stats;
mod stopping;
mod warmth;

pub use comparison::{CodePlacement, Comparison, Verdict};
pub(crate) use heap::{HeapUse, watching_heap};
pub(crate) use jitter::with_jitter;
pub(crate) use lost::LossMeter;
pub use lost::Lost;
pub(crate) use machine::{clock_overhead, elapsed_ns, evict_caches, least_ns};
pub use pace::{Budget, Subject, wall_clock};
pub(crate) use race::{Race, race};
pub use roofs::{Level, Roofs};
pub use sampler::measure;
pub use series::{Ratio, Series, Time};
pub use stats::{Interval, mean_and_std, median};
pub(crate) use warmth::{Cores, stream, touch};
