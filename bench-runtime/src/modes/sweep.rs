//! The main mode: every selected group in turn.

use std::rc::Rc;

use super::compare::gate::gate;
use super::compare::other::Other;
use super::finals;
use super::header::header;
use super::team::{Team, is_on_gpu};
use super::totals::add_totals;
use crate::base::{Result, bail};
use crate::cli::{Args, Console, Exit, Outputs, Target, say, warn};
use crate::ipc::this_program;
use crate::plan::{Case, Plan};
use crate::program::Placements;
use crate::report::findings_text;
use crate::results::{Results, THREADS, merge_files};
use crate::run::Scaler;

pub(super) fn sweep(plan: &Plan, args: &Args, target: &Target) -> Result<Exit> {
    if args.fail_on_regression.is_some() && args.against.is_none() && args.baseline.is_none() {
        bail!("--fail-on-regression needs --against or --baseline");
    }
    if args.gate_on_total && (args.fail_on_regression.is_none() || plan.workload.is_none()) {
        bail!("--gate-on-total needs --workload and --fail-on-regression");
    }
    let is_wanted = |it: &&Vec<Case>| !args.libtest.ignored || it.iter().any(Case::is_unavailable);
    let groups: Vec<_> = plan.groups.iter().filter(is_wanted).collect();
    let has_own = |it: &&&Vec<Case>| !is_on_gpu(it) && it[0].config.find(THREADS).is_some();
    if let Some(group) = groups.iter().find(has_own).filter(|_| args.thread_counts().len() > 1) {
        bail!(
            "--threads takes one count here, as {} has its own parameter `{THREADS}`",
            group[0].id
        );
    }
    let has_cases = !groups.is_empty() || !plan.failures.is_empty();
    let mut outputs = Outputs::new(args, target, plan, has_cases)?;
    let program = Rc::new(Placements::of(this_program()?));
    let mut teams = Team::all(args, &program);
    let mut results = header(plan, args, target)?;
    if !has_cases {
        if plan.is_empty_shard {
            say("this shard has none of the selected cases\n");
            return outputs.finish(&results).map(|()| Exit::Fine);
        }
        say(args.selection.no_match_message());
        outputs.finish(&results)?;
        return Ok(gate(&results, args));
    }
    let other = match args.against.as_ref().filter(|_| args.times()) {
        Some(build) => Some(Other::build(build, program, args, target, plan, &mut results)?),
        None if args.times() => Other::stored(args, target, plan, &mut results)?,
        None => None,
    };
    let runs_of = |group: &[Case]| teams.iter().filter(|team| team.takes(group)).count();
    let cases = groups.iter().map(|group| selected_in(group) * runs_of(group)).sum();
    let mut console = Console::start(args, &results, cases);
    teams.iter_mut().for_each(|team| team.visit(&groups, |id| console.working_on(id, 0)));
    let scaler = (teams.len() > 1 && args.times())
        .then(|| Scaler::new(&args.thread_counts(), &args.options()));
    let run = |team: &mut Team, group: &[Case]| {
        let mut records = team.run(group);
        target.add_replays(&mut records, group, args);
        if let Some(threads) = team.label(group) {
            records.iter_mut().for_each(|record| record.set_threads(threads));
        }
        other.iter().for_each(|other| other.compare(&mut records));
        records
    };
    let mut done = 0;
    for of_op in groups.chunk_by(|a, b| a[0].function.op == b[0].function.op) {
        let first = results.cases.len();
        let mut places = Vec::new();
        for group in of_op {
            let start = results.cases.len();
            for team in teams.iter_mut().filter(|team| team.takes(group)) {
                console.working_on(&group[0].id, done);
                let records = run(team, group);
                results.cases.extend(records);
                outputs.append(&results);
                done += selected_in(group);
                console.show(&results.cases, false);
            }
            places.push(start..results.cases.len());
        }
        let recalled = finals::recalled(&results.cases[first..]);
        for (group, place) in of_op.iter().zip(places) {
            let records = &mut results.cases[place];
            for team in teams.iter_mut().filter(|team| team.takes(group)) {
                if let Some(again) =
                    finals::rematch(group, records, &recalled, &|it| team.id(it, group))
                {
                    console.working_on(&group[0].id, done);
                    finals::replace(records, run(team, &again));
                }
            }
            if let Some(scaler) = &scaler {
                console.working_on(&group[0].id, done);
                scaler.apply(group, records);
            }
        }
        if scaler.is_some() || !recalled.is_empty() {
            outputs.rewrite(&results);
        }
        console.show(&results.cases, true);
    }
    results.cases.extend(plan.failures.iter().cloned());
    outputs.append(&results);
    if results.workload.is_some() && args.times() {
        add_totals(&mut results, args.change_threshold());
        outputs.rewrite(&results);
    }
    console.finish(&results);
    if !args.is_test() {
        say(&plan.notes);
    }
    conclude(&results, outputs, other.as_ref(), args, target)
}

fn selected_in(group: &[Case]) -> usize {
    group.iter().filter(|case| case.is_selected).count()
}

/// `--merge`: reports on cases that ran elsewhere, as a sweep does on its own.
pub(super) fn merge(args: &Args, target: &Target) -> Result<Exit> {
    let (mut results, warnings) = merge_files(&args.merge)?;
    let outputs = Outputs::new(args, target, &Plan::default(), true)?;
    let other = Other::stored(args, target, &Plan::default(), &mut results)?;
    if let Some(other) = &other {
        other.compare(&mut results.cases);
    }
    add_totals(&mut results, args.change_threshold());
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
    let exit = gate(results, args).unless_failed(&results.cases, args.strict);
    let written = outputs.finish(results);
    if let Some(name) = &args.save_baseline {
        target.store().save_baseline(name, results)?.into_iter().for_each(warn);
    }
    written.map(|()| exit)
}
