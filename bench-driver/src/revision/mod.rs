//! Building a git revision of the bench target aside, as this program was built, or the working tree in another way.

mod build;
mod copier;
mod export;
mod manifests;
mod mirror;
mod recipe;
mod reuse;
mod tools;
mod tree;
mod way;

pub(crate) use build::{Built, build};
pub(crate) use export::RunFiles;
pub(crate) use recipe::feature_flags;
pub(crate) use way::{DEFAULT_BUILD, Way, build_each};
