//! Child processes and their messages. See docs/protocol.md.

mod channel;
mod child;
mod descendants;
mod keeper;
mod messages;
mod peer_process;
mod progress;
mod workers;

pub(crate) use channel::Channel;
pub(crate) use child::Child;
pub(crate) use keeper::Keeper;
pub(crate) use messages::{GpuReadings, Offer, PROTOCOL, Reply, Request, SampleTime, WORKER_FLAG};
pub(crate) use peer_process::PeerProcess;
pub(crate) use progress::Progress;
pub(crate) use workers::{start_worker, this_program};
