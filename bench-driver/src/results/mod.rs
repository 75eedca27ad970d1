//! Results as plain data, and their files. Every report reads these records.

mod baselines;
#[cfg(test)]
pub(crate) mod examples;
mod finding;
mod journal;
mod json;
mod machine;
mod merge;
mod method;
mod migrate;
mod notes;
mod record;
mod resources;
mod saved;
mod scaling;
mod shards;
mod standings;
mod store;
mod summing;
mod sweeps;
mod totals;
mod tuned;
mod uncompared;
mod unmeasured;
mod versus;

pub(crate) use finding::{Finding, Kind};
pub(crate) use journal::Journal;
pub(crate) use json::{FORMAT, Results, check_replaceable, names};
pub(crate) use machine::Machine;
pub(crate) use merge::merge_files;
pub(crate) use method::TimingMethod;
pub(crate) use migrate::load;
pub(crate) use record::{Check, Record, Status};
pub(crate) use resources::{Limit, Roof};
pub(crate) use saved::{KeptProgram, Saved};
pub(crate) use scaling::{Scaling, THREADS, labelled};
pub(crate) use standings::{Contestant, Finish, Place};
pub(crate) use store::Store;
pub(crate) use summing::{add_totals, row_key};
pub(crate) use sweeps::{Choice, Sweep};
pub(crate) use totals::{Total, parts};
pub(crate) use tuned::{Rank, Tuned};
pub(crate) use uncompared::{Gap, Uncompared};
pub(crate) use versus::Versus;
