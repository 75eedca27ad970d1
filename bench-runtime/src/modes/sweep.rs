//! The main mode: every selected group in turn.

use std::rc::Rc;

use super::compare::gate::gate;
use super::compare::other::Other;
use super::compare::visits::Visits;
use super::finals;
use super::header::{gpu_name, header};
use crate::base::{Result, bail};
use crate::cli::{Args, Console, Exit, Outputs, Target, say, warn};
use crate::ipc::this_program;
use crate::plan::{Case, Plan};
use crate::program::Placements;
use crate::report::findings_text;
use crate::results::{Record, Results, merge_files};
use crate::run::{Review, Supervisor};

pub(super) fn sweep(plan: &Plan, args: &Args, target: &Target) -> Result<Exit> {
    if args.fail_on_regression.is_some() && args.against.is_none() && args.baseline.is_none() {
        bail!("--fail-on-regression needs --against or --baseline");
    }
    let is_wanted = |it: &&Vec<Case>| !args.libtest.ignored || it.iter().any(Case::is_unavailable);
    let groups: Vec<_> = plan.groups.iter().filter(is_wanted).collect();
    let has_cases = !groups.is_empty() || !plan.failures.is_empty();
    let mut outputs = Outputs::new(args, target, has_cases)?;
    let mut supervisor = Supervisor::new(args.options(), args.in_process);
    let mut results = header(args, target, gpu_name(plan, args, || supervisor.gpu_name())?);
    if !has_cases {
        say(args.selection.no_match_message());
        outputs.finish(&results)?;
        return Ok(gate(&results, args.fail_on_regression));
    }
    let program = Rc::new(Placements::of(this_program()?));
    let mut review = Review::new(program.clone(), &args.options(), args.in_process);
    let other = match args.against.as_ref().filter(|_| args.times()) {
        Some(build) => Some(Other::build(build, program, args, target, plan, &mut results)?),
        None if args.times() => Other::stored(args, target, plan, &mut results)?,
        None => None,
    };
    let header = results.clone();
    let selected = Vec::from_iter(groups.iter().copied().flatten().filter(|case| case.is_selected));
    let mut console = Console::start(args, &results, selected.len());
    let makes_visits = (args.baseline.is_some() || args.save_baseline.is_some())
        && args.times()
        && !args.in_process;
    // Which variants are worth a visit is known only once they have run.
    let visited = selected.into_iter().filter(|case| makes_visits && !case.is_tuned()).collect();
    let visits = Visits::make(visited, &args.options(), |id| console.working_on(id, 0));
    let mut run = |group: &[Case]| {
        let mut records = supervisor.run(group);
        review.apply(group, &mut records);
        visits.add_to(&mut records);
        if makes_visits {
            visit_finalists(group, &mut records, args);
        }
        if let Some(other) = &other {
            other.compare(&mut records);
        }
        target.add_replays(&mut records, group, args);
        records
    };
    let mut done = 0;
    for of_op in groups.chunk_by(|a, b| a[0].function.op == b[0].function.op) {
        let first = results.cases.len();
        for group in of_op {
            console.working_on(&group[0].id, done);
            let records = run(group);
            outputs.append(&header, &records)?;
            results.cases.extend(records);
            done += group.iter().filter(|case| case.is_selected).count();
            console.show(&results.cases, false);
        }
        for group in finals::rematches(of_op, &results.cases[first..]) {
            console.working_on(&group[0].id, done);
            finals::replace(&mut results.cases[first..], run(&group));
            outputs.rewrite(&header, &results.cases)?;
        }
        console.show(&results.cases, true);
    }
    outputs.append(&header, &plan.failures)?;
    results.cases.extend(plan.failures.iter().cloned());
    console.finish(&results);
    if !args.is_test() {
        say(&plan.notes);
    }
    conclude(&results, outputs, other.as_ref(), args, target)
}

fn visit_finalists(group: &[Case], records: &mut [Record], args: &Args) {
    let is_finalist = |it: &&mut Record| it.variant.is_some() && it.time_ns.is_some();
    let finalists = Vec::from_iter(records.iter_mut().filter(is_finalist));
    let cases = group.iter().filter(|case| finalists.iter().any(|it| it.id == case.id));
    let visits = Visits::make(cases.collect(), &args.options(), |_| {});
    finalists.into_iter().for_each(|record| visits.add_to(std::slice::from_mut(record)));
}

/// `--merge`: reports on cases that ran elsewhere, as a sweep does on its own.
pub(super) fn merge(args: &Args, target: &Target) -> Result<Exit> {
    let (mut results, warnings) = merge_files(&args.merge)?;
    let outputs = Outputs::new(args, target, true)?;
    let other = Other::stored(args, target, &Plan::default(), &mut results)?;
    if let Some(other) = &other {
        other.compare(&mut results.cases);
    }
    Console::start(args, &results, 0).finish(&results);
    say(findings_text(&results, &args.style()));
    warnings.iter().for_each(warn);
    conclude(&results, outputs, other.as_ref(), args, target)
}

fn conclude(
    results: &Results,
    outputs: Outputs,
    other: Option<&Other>,
    args: &Args,
    target: &Target,
) -> Result<Exit> {
    say(other.map(|other| other.differences(results, &args.selection)).unwrap_or_default());
    if let Some(name) =
        args.reference.as_ref().filter(|&it| results.cases.iter().all(|case| case.contender != *it))
    {
        warn(format!("--reference {name}: no selected case has a contender of that name"));
    }
    let written = outputs.finish(results);
    if let Some(name) = &args.save_baseline {
        target.store().save_baseline(name, results)?.into_iter().for_each(warn);
    }
    written?;
    Ok(gate(results, args.fail_on_regression).unless_failed(&results.cases, args.strict))
}
