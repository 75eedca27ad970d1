//! Results as plain data, and their files. Every report reads these records.

mod accuracy;
mod comparison;
mod disk;
#[cfg(test)]
pub(crate) mod examples;
mod finding;
mod journal;
mod json;
mod machine;
mod merge;
mod outcome;
mod record;
mod resources;
mod saved;
mod scaling;
mod shards;
mod standings;
mod store;
mod sweeps;
mod tensor_info;
mod totals;
mod tuned;

pub use accuracy::Weakness;
pub(crate) use accuracy::{Distance, Fragility, OutputChange};
pub(crate) use comparison::{CodePlacement, Comparison, Verdict, Versus};
pub(crate) use disk::{is_stream, lock, resolve, write_atomic};
pub(crate) use finding::{Finding, Kind};
pub(crate) use journal::Journal;
pub(crate) use json::{FORMAT, Results, check_replaceable};
pub(crate) use machine::Machine;
pub(crate) use merge::{group_key, merge_files};
pub(crate) use outcome::{Activity, Crash, Outcome, Paired};
pub(crate) use record::{Cache, Check, Record, Status, Time};
pub(crate) use resources::{Allocations, Leftover, Roof, Workload};
pub(crate) use scaling::{Scaling, THREADS, id_at_threads};
pub(crate) use standings::{Contestant, Finish, Place};
pub(crate) use store::Store;
pub(crate) use sweeps::{Choice, Sweep};
pub(crate) use tensor_info::{SparseInfo, TensorInfo, inputs_identity};
pub(crate) use totals::{ModelWork, Total, Weight, WorkRow};
pub(crate) use tuned::{Rank, Tuned};
