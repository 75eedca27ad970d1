//! `--profile`: one case in a plain loop in this process, so that a profiler sees little else.

use std::time::Instant;

use opbench_runtime::Device;
use opbench_runtime::plan::{Case, Feed, Options, Plan};
use opbench_runtime::worker::call_alone;

use super::setup::{mark_what_this_process_starts, model_of};
use crate::base::{Attempt, Cause, Failure, Result, bail, say, tell};
use crate::cli::{Args, Exit};
use crate::program::{Executable, Scratch, Target};

/// Nsight Compute replays each launch many times, so a few are plenty.
const MOST_GPU_CALLS: u64 = 100;

pub(super) fn profile(plan: &Plan, seconds: f64, args: &Args, target: &Target) -> Result<Exit> {
    let cases = Vec::from_iter(plan.cases());
    let [case @ Case { id, .. }, ..] = cases[..] else {
        say(args.selection.no_match_message());
        return Ok(Exit::Fine);
    };
    if let count @ 2.. = cases.len() {
        bail!("--profile takes one case, and {count} are selected; pick one, as in --exact '{id}'");
    }
    let scratch = Scratch::new(&target.folder(), &Executable::this()?)?;
    mark_what_this_process_starts(&scratch);
    let model = model_of(plan, args).and_then(|it| it.alone(&case.key().group()));
    match call_for(
        seconds,
        case,
        Feed { model, ..Feed::default() },
        &Options { times: false, ..args.options() },
    ) {
        Ok(calls) => say(format!("{id}: {calls} calls, neither checked nor timed\n")),
        Err(Failure { cause: Cause::Skip, reason }) => bail!("{id} cannot run: {reason}"),
        Err(Failure { reason, .. }) => {
            tell(format_args!("error: {id}: {reason}"));
            return Ok(Exit::CaseFailed);
        }
    }
    Ok(Exit::Fine)
}

/// Returns the number of calls.
fn call_for(seconds: f64, case: &Case, mut feed: Feed, options: &Options) -> Attempt<u64> {
    options.apply();
    let most = if case.device == Device::Cuda { MOST_GPU_CALLS } else { u64::MAX };
    let mut calls = 0;
    call_alone(case, &mut feed, options, &mut |subject| {
        let start = Instant::now();
        while calls < most && (calls == 0 || start.elapsed().as_secs_f64() < seconds) {
            // The batches grow, so that the harness stays out of the profile of a short call.
            let more = (calls / 16).clamp(1, 1 << 16).min(most - calls);
            subject.sample(0, more)?;
            calls += more;
        }
        Ok(None)
    })?;
    Ok(calls)
}
