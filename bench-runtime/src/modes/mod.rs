//! What a benchmark binary can do: sweep, list, profile, compare, hunt, or hand over to criterion.

mod compare;
#[cfg(feature = "criterion")]
mod criterion;
mod dispatch;
mod finals;
mod header;
mod hunt;
mod list;
mod profile;
mod sweep;
mod team;
mod totals;

#[cfg(feature = "criterion")]
pub use self::criterion::add_to_criterion;
pub use dispatch::main;
