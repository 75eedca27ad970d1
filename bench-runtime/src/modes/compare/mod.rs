//! Comparing this run with another build or a stored run.

mod against;
mod answer;
mod copier;
mod export;
pub(super) mod gate;
mod manifests;
mod mirror;
pub(super) mod other;
mod recipe;
mod reuse;
mod revision;
mod stored;
mod tools;
mod tree;
pub(super) mod visits;
