//! How a sweep or a merge ends.

use super::gate::gate;
use crate::base::{Result, warn};
use crate::cli::{Args, Exit, Outputs};
use crate::program::{Executable, Target};
use crate::results::{Results, Store};

/// `program` is the one that has timed the cases, if that is at hand.
pub(super) fn conclude(
    results: &Results,
    outputs: Outputs,
    program: Option<&Executable>,
    is_empty_shard: bool,
    args: &Args,
    target: &Target,
) -> Result<Exit> {
    if let Some(name) =
        args.reference.as_ref().filter(|&it| results.cases.iter().all(|case| case.contender != *it))
    {
        warn(format!("--reference {name}: no selected case has a contender of that name"));
    }
    let is_compared_hunt = results.findings.is_some() && results.compared_with.is_some();
    let verdict = gate(results, is_compared_hunt || is_empty_shard, args);
    let exit = verdict.unless_failed(&results.cases, args.strict);
    let written = outputs.finish(results);
    let saved_as = args.save_baseline.as_ref().filter(|_| args.times() || program.is_none());
    if let Some(name) =
        saved_as.filter(|_| verdict == Exit::Regression && args.baseline == args.save_baseline)
    {
        // Otherwise the same command would pass the next time.
        warn(format!("the gate has failed, so baseline `{name}` is unchanged"));
    } else if let Some(name) = saved_as
        && !Store::of(target).baselines().save(
            name,
            results,
            program,
            args.selection.chooses_configs(),
        )?
    {
        warn(format!("nothing was timed, so baseline `{name}` is unchanged"));
    }
    written.map(|()| exit)
}
