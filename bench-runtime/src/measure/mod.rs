//! The sampler and its statistics. It sees only [`Subject`]s, so it is tested against a fake machine.

mod machine;
mod sampler;
mod series;
mod stats;

pub(crate) use machine::{bandwidth, clock_overhead, elapsed_ns, evict_caches, least_ns};
pub(crate) use sampler::{Budget, Subject, measure, wall_clock};
pub(crate) use series::{Ratio, Series};
pub(crate) use stats::Interval;
