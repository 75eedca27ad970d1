//! Running one group: checking, timing and recording it, in a worker that a supervisor watches.
//!
//! `runner` takes a group through three stages. `verify` runs the `checks`. `timing` samples it under an
//! `audit`, and then looks for `staleness`. `probing` runs the `probes`. In each, `duty` says which oracle a
//! member has, and a `trial` judges its answer. Before the timing, `tuning` drops the slow variants.
//!
//! A `review` follows in the supervising process. It adds each case's `bounds`, and `placing` sees whether the
//! verdicts hold when the code lies elsewhere. With several thread counts, `scaling` compares those.

mod admission;
mod audit;
mod backward;
mod bounds;
mod checks;
mod dump;
mod duty;
mod gpu_roofs;
mod member;
mod other_build;
mod placing;
mod probes;
mod probing;
mod resources;
mod restarts;
mod review;
mod runner;
mod scaling;
mod staleness;
mod supervisor;
mod suspect;
mod timing;
mod trial;
mod tuning;
mod verify;
mod worker;

pub(crate) use restarts::{Restarts, Side, mark_as_linked};
pub(crate) use review::Review;
#[cfg(feature = "criterion")]
pub(crate) use runner::Runner;
pub(crate) use scaling::Scaler;
pub(crate) use supervisor::Supervisor;
pub(crate) use worker::serve;
