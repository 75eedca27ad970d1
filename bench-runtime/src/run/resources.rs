//! Recording what a member takes of the machine, and what it leaves behind.

use super::gpu_roofs::gpu_roof;
use super::member::Member;
use crate::base::{gpu, readable_size};
use crate::contender::{LEAST_LAUNCH_NS, Usage};
use crate::params::Device;
use crate::registry::loop_floor;
use crate::results::{Check, Leftover, Record, Workload};

/// A call on fewer bytes can truly be as quick as the timed loop.
const LEAST_BYTES_ABOVE_FLOOR: u64 = 256;

/// For a member that has a time.
pub(super) fn record_usage(members: &mut [Member<'_>], at: usize, usage: Usage) {
    let workload = workload(members, at);
    let Member { contender, record, .. } = &mut members[at];
    (record.cores, record.allocations) = (usage.cores, usage.allocations);
    record.workload = Some(workload);
    if contender.arguments().case.device == Device::Cuda {
        record.set_limit(gpu::peak_gbps);
        record.roof = gpu_roof(record, workload.working_set);
    }
    if let Some(bytes) = usage.leaked_bytes {
        record.leaves.push(Leftover::Memory);
        record.note(format!(
            "it leaks about {} of memory on every call",
            readable_size(bytes.into())
        ));
    }
}

fn workload(members: &[Member<'_>], at: usize) -> Workload {
    let Member { contender, record, truth, .. } = &members[at];
    let arguments = contender.arguments();
    let is_matched = |other: &Member<'_>| {
        let oracle = other.record.error.as_ref().and_then(|error| error.against.as_ref());
        other.record.check == Check::Passed && (oracle == Some(&record.contender) || at == 0)
    };
    let is_right =
        truth.is_some() && (record.check == Check::Passed || members.iter().any(is_matched));
    // On a GPU, a right answer does not show that its work was timed.
    let floor_ns = match arguments.case.device {
        Device::Cuda => Some(LEAST_LAUNCH_NS),
        Device::Cpu => truth.is_none().then(|| loop_floor() * (1 + arguments.args.len()) as f64),
    };
    Workload {
        working_set: arguments.bytes() * arguments.rotate as u64,
        may_skip_bytes: is_right && arguments.declared.bytes.is_none(),
        is_at_floor: record.bytes >= Some(LEAST_BYTES_ABOVE_FLOOR)
            && record.time_ns.is_some_and(|time| Some(time.median) < floor_ns),
    }
}

pub(super) fn record_leftovers(record: &mut Record, found: Vec<Leftover>) {
    for leftover in found {
        record.leaves.push(leftover);
        record.note(match leftover {
            Leftover::Thread => "it leaves a thread running after its call, so other cases get another process",
            _ => "it leaves the floating-point mode changed, such as by flush-to-zero; that is undone for other cases",
        }.to_owned());
    }
}
