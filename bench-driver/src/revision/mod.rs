//! Building a git revision of the bench target aside, as this program was built.

mod build;
mod copier;
mod export;
mod manifests;
mod mirror;
mod recipe;
mod reuse;
mod tools;
mod tree;

pub(crate) use build::{Built, build};
pub(crate) use export::RunFiles;
pub(crate) use recipe::feature_flags;
