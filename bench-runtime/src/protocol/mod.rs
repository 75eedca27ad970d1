//! What passes between a run, its workers and its peers. See docs/reference/protocol.md.

mod channel;
mod messages;
mod note;
mod observation;
mod progress;

pub use channel::Channel;
pub use messages::{
    Courier, Crash, Cue, Errand, GpuReadings, Named, Offer, Outcome, PROTOCOL, PeerAddress,
    PeerFeed, RUN_MARK, Reply, Request, SampleTime, WORKER_FLAG,
};
pub use note::{Excess, Note, WhyStored};
pub use observation::{
    Allocations, AnswerChange, Distance, Footprint, Fragility, GpuRoofs, Leftover, Observation,
    OutputChange, RaceFinish,
};
pub(crate) use progress::DEATH_OFFSET;
pub use progress::{Activity, Progress, Step};
