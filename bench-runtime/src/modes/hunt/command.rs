//! A hunt from its flags to its report.

use indexmap::IndexSet;

use super::findings::Findings;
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
use crate::results::{Finding, Kind, Results};

pub(crate) fn hunt(plan: &Plan, seconds: f64, args: &Args, target: &Target) -> Result<Exit> {
    let mut lab = Workers::new(plan, args);
    let spaces = lab.selected_spaces();
    let mut outputs = Outputs::new(args, target, plan, !spaces.is_empty())?;
    let header = header(plan, args, target)?;
    let style = args.style();
    say(if spaces.is_empty() { nothing_to_hunt() } else { report::heading(&header) + "\n" });

    let shard = args.selection.shard.map_or(0, |[part, _]| part);
    let goal = Goal {
        seconds,
        seed: Seed(args.selection.seed).with_text("hunt").with(shard),
        times: !args.check,
        least_loss: 1.0 + args.hunt_threshold(),
    };
    let groups = Workers::new(plan, args);
    let mut publish = |findings: &Findings| {
        let (mut findings, mut cases) = findings.ranked();
        for finding in &mut findings {
            finding.replay = target.replay(&finding.ids(), finding.kind == Kind::Fragile, args);
        }
        for record in &mut cases {
            let group = groups.group(&record.op, record.config());
            target.add_replays(std::slice::from_mut(record), &group, args);
        }
        cases.extend(plan.failures.iter().cloned());
        let results = Results { findings: Some(findings), cases, ..header.clone() };
        outputs.rewrite(&results);
        outputs.draft_reports(&results);
        results
    };
    publish(&Findings::default());
    let mut progress = ProgressLine::new();
    let mut shown = IndexSet::new();
    let glances = search(Glances::new(&mut lab, goal, &spaces), &spaces, &mut |glances| {
        // A finding is saved at once, in case the hunt is interrupted. A failure needs no confirming, so it is shown too.
        if glances.findings.iter().any(|it| !shown.contains(&(it.kind, it.id.clone()))) {
            for finding in publish(&glances.findings).findings.into_iter().flatten() {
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

    let results = publish(&glances.findings);
    let findings = results.findings.as_deref().unwrap_or_default();
    for finding in findings.iter().filter(|finding| finding.kind.is_slowness()) {
        say(report::finding(finding, &style));
    }
    say(report::failures(&plan.failures, &style));
    if !spaces.is_empty() {
        say(glances.tallies() + &report::finding_counts(findings, &style));
    }
    let fails = |it: &Finding| it.kind.is_failure() || (args.strict && it.kind == Kind::Fragile);
    let has_failed = !plan.failures.is_empty() || findings.iter().any(fails);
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
