//! What a benchmark binary can do: sweep, list, merge, profile, hunt, or hand over to criterion.

mod conclusion;
mod coverage;
#[cfg(feature = "criterion")]
mod criterion;
mod dispatch;
mod environment;
mod gate;
mod header;
mod hunt;
mod list;
mod merge;
mod profile;
mod setup;
mod sweep;

#[cfg(feature = "criterion")]
pub use self::criterion::add_to_criterion;
pub use dispatch::main;
