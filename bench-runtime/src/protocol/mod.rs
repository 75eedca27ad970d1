//! What passes between a run, its workers and its peers, and the processes that speak it. See docs/protocol.md.

mod channel;
mod child;
mod descendants;
mod keeper;
mod messages;
mod note;
mod observation;
mod peer_process;
mod progress;

pub(crate) use channel::Channel;
pub use child::Child;
pub(crate) use keeper::Keeper;
pub use messages::{
    Crash, GpuReadings, Named, Offer, Outcome, PROTOCOL, RUN_MARK, Reply, Request, SampleTime,
    WORKER_FLAG,
};
pub use note::{Excess, Note, WhyStored};
pub use observation::{
    Allocations, AnswerChange, Distance, Footprint, Fragility, GpuRoofs, Leftover, Observation,
    OutputChange, RaceFinish,
};
pub(crate) use peer_process::PeerProcess;
pub(crate) use progress::DEATH_OFFSET;
pub use progress::{Activity, Progress, Step};
