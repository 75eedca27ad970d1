//! Noting what a member takes of the machine.

use super::gpu_roofs::gpu_roofs;
use super::member::Member;
use crate::contender::{LEAST_LAUNCH_NS, Usage};
use crate::params::Device;
use crate::plan::Feed;
use crate::protocol::{Footprint, Leftover, Note, Observation};
use crate::registry::loop_floor;

/// A call on fewer bytes can truly be as quick as the timed loop.
const LEAST_BYTES_ABOVE_FLOOR: u64 = 256;

pub(super) fn note_usage(seen: &mut Observation, usage: Usage, footprint: Footprint) {
    (seen.cores, seen.allocations, seen.footprint) =
        (usage.cores, usage.allocations, Some(footprint));
    seen.has_cold_blocks = usage.has_cold_blocks;
    if let Some(bytes) = usage.leaked_bytes {
        seen.leaves.push(Leftover::Memory);
        seen.notes.push(Note::Leaks { bytes });
    }
}

/// For a member whose calls take `ns`.
pub(super) fn footprint(
    members: &[Member<'_>],
    at: usize,
    feed: &Feed,
    follows_inputs: bool,
    ns: f64,
) -> Footprint {
    let Member { contender, seen, truth, .. } = &members[at];
    let arguments = contender.arguments();
    let is_matched = |other: &Member<'_>| {
        let oracle = other.seen.error.as_ref().and_then(|error| error.against.as_ref());
        other.seen.is_checked
            && other.is_alive()
            && (oracle == Some(&seen.case.contender) || at == 0)
    };
    let does_its_work =
        truth.is_some() && (follows_inputs || seen.is_checked || members.iter().any(is_matched));
    // On a GPU, a right answer does not show that its work was timed.
    let floor_ns = match arguments.case.device {
        Device::Cuda => Some(LEAST_LAUNCH_NS),
        Device::Cpu => truth.is_none().then(|| loop_floor() * (1 + arguments.args.len()) as f64),
    };
    let working_set = feed.working_set(arguments.bytes());
    Footprint {
        working_set,
        may_skip_bytes: does_its_work && arguments.declared.bytes.is_none(),
        is_at_floor: seen.case.bytes.is_some_and(|it| it >= LEAST_BYTES_ABOVE_FLOOR)
            && floor_ns.is_some_and(|floor| ns < floor),
        gpu: seen.case.is_on_gpu().then(|| gpu_roofs(&seen.case, working_set, ns)).flatten(),
    }
}
