//! What every layer uses: errors, seeds, units, catching panics, and opening the GPU.

mod error;
mod failure;
pub(crate) mod gpu;
mod guard;
mod lists;
mod seed;
mod sort;
mod spelled;
mod units;

pub use error::skip;
pub(crate) use error::{Context, Error, Result, bail, ensure, invalid};
pub(crate) use failure::{Attempt, Cause, Failure};
pub(crate) use guard::{capture_panics, guarded};
pub(crate) use lists::{join, sorted, unique};
pub(crate) use seed::{Random, Seed};
pub(crate) use sort::{sort_by, sort_by_key};
pub(crate) use spelled::spelled_enum;
pub(crate) use units::{decimals, duration, readable_size};
