//! A hunt from its flags to its report.

use indexmap::IndexSet;

use super::lab::Goal;
use super::probes::Probes;
use super::search::search;
use super::workers::Workers;
use crate::base::{Result, Seed};
use crate::cli::{Args, Exit, Outputs, Target, progress_bar, say};
use crate::modes::header::{gpu_name, header};
use crate::plan::Plan;
use crate::registry::functions;
use crate::report;
use crate::results::Finding;

pub(crate) fn hunt(plan: &Plan, seconds: f64, args: &Args, target: &Target) -> Result<Exit> {
    let mut lab = Workers::new(plan, args);
    let spaces = lab.selected_spaces();
    let outputs = Outputs::new(args, target, !spaces.is_empty())?;
    let mut results = header(args, target, gpu_name(plan, args, || lab.supervisor.gpu_name())?);
    let style = args.style();
    say(if spaces.is_empty() { nothing_to_hunt() } else { report::heading(&results) + "\n" });

    let shard = args.selection.shard.map_or(0, |[part, _]| part);
    let goal = Goal {
        seconds,
        seed: Seed(args.selection.seed).with_text("hunt").with(shard),
        times: !args.check,
        least_loss: 1.0 + args.hunt_threshold(),
    };
    let replayable = |finding: &Finding| {
        let ids = Vec::from_iter(finding.replayed_ids());
        Finding { replay: target.replay(&ids, args), ..finding.clone() }
    };
    let bar = progress_bar((seconds * 1e3) as u64, "");
    let mut shown = IndexSet::new();
    let probes = search(Probes::new(&mut lab, goal, &spaces), &spaces, &mut |probes| {
        bar.set_position((probes.lab.now() * 1e3) as u64);
        bar.set_message(format!("{} found", probes.findings.iter().count()));
        // A failure needs no confirming, so it is shown at once, in case the hunt is interrupted.
        for finding in probes.findings.iter().filter(|finding| finding.kind.is_failure()) {
            if shown.insert((finding.kind, finding.id.clone())) {
                bar.suspend(|| say(report::finding(&replayable(finding), &style)));
            }
        }
    });
    bar.finish_and_clear();

    let tallies = probes.tallies();
    let (findings, records) = probes.findings.ranked();
    let findings = Vec::from_iter(findings.iter().map(replayable));
    for finding in findings.iter().filter(|finding| !finding.kind.is_failure()) {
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
    let has_failed = !plan.failures.is_empty() || findings.iter().any(|f| f.kind.is_failure());
    results.findings = Some(findings);
    outputs.finish(&results)?;
    Ok(if has_failed { Exit::CaseFailed } else { Exit::Fine })
}

fn nothing_to_hunt() -> String {
    let fuzzed = functions()
        .iter()
        .filter(|function| function.configs.terms().iter().any(|term| !term.fuzzers.is_empty()));
    let tags = Vec::from_iter(IndexSet::<&str>::from_iter(fuzzed.flat_map(|f| f.tags).copied()));
    match &tags[..] {
        [] => "there is no fuzzed space to hunt in; declare one with `fuzzed_params!`\n".into(),
        _ => format!(
            "no fuzzed space matches the selection\n  tags that have one: {}\n",
            tags.join(", ")
        ),
    }
}
