use opbench_kernels::cuda::Card;
use opbench_runtime::Device;
use opbench_runtime::measure::allocator;
use opbench_runtime::plan::{DeviceChoice, Plan};

use crate::base::{Failure, Result, gpu, invalid};
use crate::cli::Args;
use crate::program::Target;
use crate::results::{FORMAT, Machine, Record, Results};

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
        waived: args.waive.clone(),
        ..Results::default()
    })
}

/// A failed case for each function whose configs could not be listed.
pub(super) fn unlisted(plan: &Plan) -> Vec<Record> {
    plan.failures
        .iter()
        .map(|(case, failure)| {
            Record::of(case.clone(), &Default::default()).stopped(failure.clone())
        })
        .collect()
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
