//! A case's arguments, and the function or peer that runs on them.
//!
//! An [`ArgumentBuilder`] describes the arguments. A [`Contender`] answers on them for the checks, and lends
//! a subject for the timing. A function's subject reads a `Clock`: the host's, or the GPU's.

mod blame;
mod builder;
mod cache;
mod clock;
mod folder;
mod function;
mod function_subject;
mod interface;
mod peer;
mod peer_program;
mod reference;
mod sets;
mod worker_subject;

pub(crate) use blame::Blame;
pub(crate) use builder::{ArgumentBuilder, DescribedArgument};
pub(crate) use cache::ArgumentCache;
pub(crate) use folder::{write_arguments, write_parts};
pub(crate) use function::FunctionContender;
pub(crate) use interface::{Answer, Contender};
pub(crate) use peer::PeerContender;
pub(crate) use peer_program::PeerProgram;
pub(crate) use reference::ReferenceCall;
pub(crate) use worker_subject::WorkerSubject;
