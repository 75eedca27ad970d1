//! What every layer uses: errors, seeds, units, catching panics, and opening the GPU.

pub mod built;
mod error;
mod failure;
pub mod gpu;
mod guard;
mod lists;
mod seed;
mod sort;
mod spelled;
mod units;

pub use error::{Context, Error, Result, bail, ensure, invalid, skip};
pub use failure::{Attempt, Cause, Failure};
pub use guard::{capture_panics, guarded};
pub(crate) use lists::interned;
pub use lists::{join, sorted, unique};
pub use seed::{Random, Seed};
pub use sort::{sort_by, sort_by_key};
pub use spelled::display_as_in_json;
pub(crate) use spelled::spelled_enum;
pub use units::{decimals, duration, readable_size};
