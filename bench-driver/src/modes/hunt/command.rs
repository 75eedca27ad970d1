//! A hunt from its flags to its report.

use std::time::Instant;

use indexmap::IndexSet;
use opbench_runtime::plan::{Case, Plan, Space, Spaces};

use super::findings::Found;
use super::glances::Glances;
use super::lab::Goal;
use super::search::search;
use super::workers::{Workers, hunting_options};
use crate::base::{Cause, Result, Seed, say, unique};
use crate::cli::{Args, Exit, Outputs, ProgressLine, replay, replay_of_fault};
use crate::modes::gate::gate;
use crate::modes::header::{header, unlisted};
use crate::modes::setup::{Setup, check_labels};
use crate::program::Target;
use crate::report;
use crate::results::{Finding, Gap, Kind, Record, Results};

pub(crate) fn hunt(plan: &Plan, seconds: f64, args: &Args, target: &Target) -> Result<Exit> {
    check_labels(plan, args)?;
    let all = Spaces::new(plan, &args.selection);
    let spaces = all.selected();
    let mut outputs = Outputs::new(args, target, plan, !spaces.is_empty())?;
    let mut header = header(plan, args, target)?;
    let mut setup = Setup::new(plan, hunting_options(args), true, &mut header, args, target)?;
    if let Some(other) = &mut setup.other {
        // A hunt chooses its own configs, so only a whole function can be missing.
        let ours = Vec::from_iter(plan.cases().map(Case::key));
        let mut known = IndexSet::<_>::from_iter(
            ours.iter().map(|it| (it.op.clone(), it.function().to_owned())),
        );
        let missing = other.missing(&ours, &[], &args.options(), Some(&mut setup.rig));
        header.missing = missing
            .into_iter()
            .filter(|it| known.insert((it.op.clone(), it.contender.clone())))
            .collect();
    }
    let style = args.style();
    say(if spaces.is_empty() { nothing_to_hunt() } else { report::heading(&header) + "\n" });

    let mut publish = |glances: &Glances<'_>| {
        let (findings, mut cases) =
            glances.findings.ranked(&|found| replay_of(found, args, target));
        cases.extend(glances.unmeasured.values().cloned().chain(unlisted(plan)));
        let results = Results {
            findings: Some(findings),
            cases,
            unchecked: glances.unchecked(),
            ..header.clone()
        };
        outputs.rewrite(&results);
        outputs.draft_reports(&results);
        results
    };
    let replay = |id: &_, is_fragile| replay_of_fault(id, is_fragile, args, target);
    let mut lab = Workers { setup, spaces: &all, args, replay: &replay, start: Instant::now() };
    let glances = Glances::new(&mut lab, goal(seconds, args), &spaces);
    publish(&glances);
    let mut progress = ProgressLine::new();
    let mut shown = IndexSet::new();
    let glances = search(glances, &spaces, &mut |glances| {
        // A finding is saved at once, in case the hunt is interrupted. A failure needs no confirming, so it is shown too.
        if glances.findings.iter().any(|it| !shown.contains(&(it.kind, it.id.clone()))) {
            let findings = publish(glances).findings.filter(|_| !glances.has_unshrunk());
            for finding in findings.into_iter().flatten() {
                if shown.insert((finding.kind, finding.id.clone())) && !finding.kind.is_slowness() {
                    progress.clear();
                    say(report::finding(&finding, &style));
                }
            }
        }
        let found = format!("{} found", glances.findings.iter().count());
        progress.show(glances.lab.now() / seconds, &found);
    });
    progress.clear();

    let mut results = publish(&glances);
    if results.compared_with.is_some() {
        results.cases.extend(untried(plan, &spaces, &glances));
        outputs.rewrite(&results);
    }
    let findings = results.findings.as_deref().unwrap_or_default();
    for finding in findings.iter().filter(|finding| finding.kind.is_slowness()) {
        say(report::finding(finding, &style));
    }
    say(report::uncompared(&results, &style) + &report::failures(&unlisted(plan), &style));
    if !spaces.is_empty() {
        say(glances.tallies() + &report::finding_counts(&results, &style));
    }
    let fails = |it: &Finding| it.kind.is_failure() || (args.strict && it.kind == Kind::Fragile);
    let exit = gate(&results, glances.has_compared, args);
    outputs.finish(&results)?;
    Ok(if !plan.failures.is_empty() || findings.iter().any(fails) {
        Exit::CaseFailed
    } else {
        exit
    })
}

/// The first case of each op that the hunt had no time for.
fn untried(plan: &Plan, spaces: &[Space], glances: &Glances<'_>) -> Vec<Record> {
    const WHY: &str = "the hunt ended before it had tried this op";
    let ops = unique(spaces.iter().map(|it| it.op).filter(|op| !glances.has_met(op)));
    let cases = ops.into_iter().filter_map(|op| plan.cases().find(|it| it.function.op == op));
    let record = |case: &Case| {
        Record {
            uncompared: Some(Gap::Failed.because(WHY)),
            ..Record::of(case.info(), &Default::default())
        }
        .stopped(Cause::Skip.with(WHY.into()))
    };
    cases.map(record).collect()
}

fn goal(seconds: f64, args: &Args) -> Goal {
    let shard = args.selection.shard.map_or(0, |[part, _]| part);
    Goal {
        seconds,
        seed: Seed(args.selection.seed).with_text("hunt").with(shard),
        times: !args.check,
        least_loss: 1.0 + args.hunt_threshold(),
        least_change: 1.0 + args.change_threshold(),
    }
}

fn replay_of(Found { finding, records, .. }: &Found, args: &Args, target: &Target) -> String {
    match (finding.kind, &args.against) {
        (Kind::Differs | Kind::Regressed, Some(other)) => {
            replay(&[records[0].case().of_function()], &["--against", other], args, target)
        }
        (Kind::Slower | Kind::Cliff, _) => {
            replay(&Vec::from_iter(records.iter().map(Record::case)), &[], args, target)
        }
        _ => records[0].replay.clone().unwrap_or_default(),
    }
}

fn nothing_to_hunt() -> String {
    match &Spaces::tags()[..] {
        [] => "there is no fuzzed space to hunt in; declare one with `fuzzed_params!`\n".into(),
        tags => format!(
            "no fuzzed space matches the selection\n  tags that have one: {}\n",
            tags.join(", ")
        ),
    }
}
