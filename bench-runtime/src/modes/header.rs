use crate::base::{Attempt, Result, gpu, invalid};
use crate::cli::{Args, Target};
use crate::measure::allocator;
use crate::params::Device;
use crate::plan::{DeviceChoice, Plan};
use crate::results::{FORMAT, Machine, Results};

/// A run's results before any case has run.
pub(super) fn header(args: &Args, target: &Target, gpu: Option<String>) -> Results {
    Results {
        format: FORMAT,
        seed: args.selection.seed,
        target: target.label(),
        machine: Machine {
            allocator: Some(allocator::state().to_owned()),
            nvrtc: gpu.as_ref().and_then(|_| Some(gpu::card().ok()?.compiler())),
            ..Machine::detect(args.options().threads, gpu)
        },
        shard: args.selection.shard,
        ..Results::default()
    }
}

/// The card's name, which is asked for only if the run uses one. With `--device cuda` it must exist.
pub(super) fn gpu_name(
    plan: &Plan,
    args: &Args,
    ask: impl FnOnce() -> Attempt<String>,
) -> Result<Option<String>> {
    if let Some(DeviceChoice::Cuda(_)) = args.selection.device {
        return ask().map(Some).map_err(|failure| invalid!("--device cuda: {}", failure.reason));
    }
    Ok(if plan.cases().any(|case| case.device == Device::Cuda) { ask().ok() } else { None })
}
