//! A case's arguments, and the function or peer that runs on them.
//!
//! An [`ArgumentBuilder`] describes the arguments. A [`Contender`] answers on them for the checks. Once
//! it is [`Loaded`], it can be timed and audited. A function's laps read a `Clock`: the host's, or the GPU's.

mod blame;
mod builder;
mod cache;
mod clock;
mod custody;
mod folder;
mod function;
mod function_subject;
mod gpu_clock;
mod inspection;
mod interface;
mod laps;
mod laziness;
mod leftovers;
mod peer;
mod peer_feed;
mod peer_link;
mod reference;
mod restoring;
mod sets;
mod strays;
mod supply;
mod tweaking;
mod usage;

pub(crate) use blame::Blame;
pub(crate) use builder::{ArgumentBuilder, DescribedArgument};
pub(crate) use cache::ArgumentCache;
pub(crate) use custody::Accusation;
pub(crate) use folder::{write_arguments, write_parts};
pub(crate) use function::FunctionContender;
pub(crate) use gpu_clock::LEAST_LAUNCH_NS;
pub(crate) use interface::{Answer, Contender, Loaded, Spoil};
pub(crate) use leftovers::let_threads_rest;
pub(crate) use peer::PeerContender;
pub(crate) use peer_link::PeerLink;
pub(crate) use reference::{ReferenceCall, ReferenceInputs};
pub(crate) use usage::Usage;
