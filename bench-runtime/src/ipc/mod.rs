//! Child processes and their messages. See docs/protocol.md.

mod channel;
mod child;
mod messages;
mod progress;
mod workers;

pub(crate) use channel::Channel;
pub(crate) use child::Child;
pub(crate) use messages::{GpuReadings, Offer, PROTOCOL, Reply, Request, SampleTime, WORKER_FLAG};
pub(crate) use progress::Progress;
pub(crate) use workers::{start_worker, this_program};
