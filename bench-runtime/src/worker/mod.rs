//! The worker's side of the socket: checking and timing cases, and saying what was seen.
//!
//! `serve` answers the driver. `runner` takes a group through three stages. `verify` runs the `checks`. `timing`
//! samples it under an `audit`, and then looks for `staleness`. `probe` tries other data, some of it in a `retake`.
//! In each, `duty` says
//! which oracle a member has, and a `trial` judges its answer. Before the timing, `tuning` drops the slow variants,
//! and `freshness` chooses the data. `replay` times the cases of many groups as a model calls them.

mod alone;
mod audit;
mod backward;
mod checks;
mod dump;
mod duty;
mod freshness;
mod gpu_roofs;
mod heat;
mod last_words;
mod member;
mod other_build;
mod probe;
mod profiling;
mod replay;
mod resources;
mod retake;
mod row;
mod runner;
mod serve;
mod sharing;
mod staleness;
mod suspect;
mod timing;
mod trial;
mod tuning;
mod verify;

pub use alone::call_alone;
pub use dump::dump_folder;
pub use runner::Runner;
pub use serve::serve;
