//! Comparing this run with another build or a stored run.

mod against;
mod answer;
mod export;
pub(super) mod gate;
pub(super) mod other;
mod recipe;
mod reuse;
mod revision;
mod stored;
mod tools;
pub(super) mod visits;
