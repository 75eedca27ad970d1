//! Comparing this run with another build or a stored run.

mod against;
mod answer;
pub(super) mod gate;
pub(super) mod other;
mod revision;
mod stored;
pub(super) mod visits;
