//! Running one group: checking, timing and recording it, in a worker that a supervisor watches.

mod backward;
mod checks;
mod dump;
mod duty;
mod member;
mod runner;
mod supervisor;
mod timing;
mod verify;
mod worker;

#[cfg(feature = "criterion")]
pub(crate) use runner::Runner;
pub(crate) use supervisor::Supervisor;
pub(crate) use worker::serve;
