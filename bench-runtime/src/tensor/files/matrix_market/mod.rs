//! The Matrix Market format.

mod block;
pub(super) mod entries;
mod header;
