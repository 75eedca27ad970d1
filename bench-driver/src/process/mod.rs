//! The processes at the other end of a socket: starting them, pausing them, and ending all that they start.

mod child;
mod descendants;
mod exchange;
mod keeper;
mod peer_process;
mod peer_program;
mod peers;

pub(crate) use child::Child;
pub(crate) use keeper::Keeper;
pub(crate) use peers::Peers;
