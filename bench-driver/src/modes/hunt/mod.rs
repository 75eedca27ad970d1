//! `--hunt`: searching the fuzzed spaces for configs at which a contender is wrong or slow.
//!
//! `search` picks configs, which `moves` proposes. `glances` runs each briefly, and hands a failure to
//! `shrink`. If a config looks slow, `hunter` queues it among the `suspects`, until `confirm` has measured
//! it afresh. `findings` keeps one finding of each cluster. All of them run cases through a `lab`, so they
//! are tested against a model of a kernel.

mod cliff;
pub(super) mod command;
mod confirm;
mod findings;
mod glances;
mod hunter;
mod lab;
mod moves;
mod search;
mod shrink;
mod suspects;
#[cfg(test)]
mod tests;
mod workers;
