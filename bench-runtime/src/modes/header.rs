use opbench_kernels::cuda::Card;

use crate::base::{Failure, Result, gpu, invalid};
use crate::cli::{Args, Target};
use crate::measure::allocator;
use crate::params::Device;
use crate::plan::{DeviceChoice, Plan};
use crate::results::{FORMAT, Machine, Results};

/// A run's results before any case has run.
pub(super) fn header(plan: &Plan, args: &Args, target: &Target) -> Result<Results> {
    let card = card(plan, args)?;
    Ok(Results {
        format: FORMAT,
        seed: args.selection.seed,
        target: target.label(),
        machine: Machine {
            allocator: Some(allocator::state().to_owned()),
            nvrtc: card.map(Card::compiler),
            ..Machine::detect(args.options().threads, card.map(|card| card.name.clone()))
        },
        workload: plan.workload.clone(),
        shard: args.selection.shard,
        ..Results::default()
    })
}

/// The card, which is looked for only if the run uses one. With `--device cuda` it must exist.
fn card(plan: &Plan, args: &Args) -> Result<Option<&'static Card>> {
    gpu::select(args.options().gpu);
    if args.list {
        return Ok(None);
    }
    if let Some(DeviceChoice::Cuda(_)) = args.selection.device {
        let missing = |error| invalid!("--device cuda: {}", Failure::from(error).reason);
        return gpu::card().map(Some).map_err(missing);
    }
    Ok(plan.cases().any(|case| case.device == Device::Cuda).then(gpu::card).and_then(Result::ok))
}
