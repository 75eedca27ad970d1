//! Which cases run, and with which options. Nothing is built here.

mod case;
mod dtypes;
mod exact;
mod group;
mod info;
mod key;
mod listing;
mod memory;
mod options;
mod overrides;
mod planner;
mod precision;
mod selection;
mod space;
mod spaces;
mod table;
mod variants;
mod workload;

pub use case::{Case, Entry, Involvement};
pub use dtypes::{adopted_dtype, has_parameter};
pub(crate) use exact::{resolve, resolve_in_group};
pub use group::Group;
pub use info::CaseInfo;
pub use key::{CaseKey, GroupKey};
pub use options::{Cache, Options};
pub use planner::Plan;
pub use selection::{DeviceChoice, Selection};
pub use space::{Space, int};
pub use spaces::Spaces;
pub use workload::{ModelWork, WorkRow};
