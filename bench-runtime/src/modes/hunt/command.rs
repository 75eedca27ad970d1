//! A hunt from its flags to its report.

use indexmap::IndexSet;

use super::glances::Glances;
use super::lab::Goal;
use super::search::search;
use super::workers::Workers;
use crate::base::{Result, Seed, unique};
use crate::cli::{Args, Exit, Outputs, ProgressLine, Target, say};
use crate::modes::header::header;
use crate::plan::Plan;
use crate::registry::{Function, functions};
use crate::report;
use crate::results::{Finding, Kind};

pub(crate) fn hunt(plan: &Plan, seconds: f64, args: &Args, target: &Target) -> Result<Exit> {
    let mut lab = Workers::new(plan, args);
    let spaces = lab.selected_spaces();
    let outputs = Outputs::new(args, target, !spaces.is_empty())?;
    let mut results = header(plan, args, target)?;
    let style = args.style();
    say(if spaces.is_empty() { nothing_to_hunt() } else { report::heading(&results) + "\n" });

    let shard = args.selection.shard.map_or(0, |[part, _]| part);
    let goal = Goal {
        seconds,
        seed: Seed(args.selection.seed).with_text("hunt").with(shard),
        times: !args.check,
        least_loss: 1.0 + args.hunt_threshold(),
    };
    let replayable = |it: &Finding| Finding {
        replay: target.replay(&it.ids(), it.kind == Kind::Fragile, args),
        ..it.clone()
    };
    let mut progress = ProgressLine::new();
    let mut shown = IndexSet::new();
    let glances = search(Glances::new(&mut lab, goal, &spaces), &spaces, &mut |glances| {
        // A failure needs no confirming, so it is shown at once, in case the hunt is interrupted.
        for finding in glances.findings.iter().filter(|finding| !finding.kind.is_slowness()) {
            if shown.insert((finding.kind, finding.id.clone())) {
                progress.clear();
                say(report::finding(&replayable(finding), &style));
            }
        }
        let found = format!("{} found", glances.findings.iter().count());
        progress.show(glances.lab.now() / seconds, &found);
    });
    progress.clear();

    let tallies = glances.tallies();
    let (findings, records) = glances.findings.ranked();
    let findings = Vec::from_iter(findings.iter().map(replayable));
    for finding in findings.iter().filter(|finding| finding.kind.is_slowness()) {
        say(report::finding(finding, &style));
    }
    for mut record in records {
        let group = lab.group(&record.op, record.config());
        target.add_replays(std::slice::from_mut(&mut record), &group, args);
        results.cases.push(record);
    }
    say(report::failures(&plan.failures, &style));
    results.cases.extend(plan.failures.iter().cloned());
    if !spaces.is_empty() {
        say(tallies + &report::finding_counts(&findings, &style));
    }
    let fails = |it: &Finding| it.kind.is_failure() || (args.strict && it.kind == Kind::Fragile);
    let has_failed = !plan.failures.is_empty() || findings.iter().any(fails);
    results.findings = Some(findings);
    outputs.finish(&results)?;
    Ok(if has_failed { Exit::CaseFailed } else { Exit::Fine })
}

fn nothing_to_hunt() -> String {
    let is_fuzzed =
        |it: &&&Function| it.configs.terms().iter().any(|term| !term.fuzzers.is_empty());
    let tags = unique(functions().iter().filter(is_fuzzed).flat_map(|it| it.tags).copied());
    if tags.is_empty() {
        return "there is no fuzzed space to hunt in; declare one with `fuzzed_params!`\n".into();
    }
    format!("no fuzzed space matches the selection\n  tags that have one: {}\n", tags.join(", "))
}
