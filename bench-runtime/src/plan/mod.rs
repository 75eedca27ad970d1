//! Which cases run, and with which options. Nothing is built here.

mod case;
mod dtypes;
mod exact;
mod group;
mod listing;
mod memory;
mod options;
mod overrides;
mod planner;
mod precision;
mod selection;
mod table;
mod variants;
mod workload;

pub(crate) use case::{Case, CaseRef};
pub(crate) use dtypes::group_dtype;
pub(crate) use exact::{resolve, resolve_in_group};
pub(crate) use group::{Group, group_at, narrowed};
pub(crate) use listing::broken_limit;
pub(crate) use options::Options;
pub(crate) use planner::Plan;
pub(crate) use selection::{DeviceChoice, Selection};
