//! `--fail-on-regression`. It passes only what was measured.

use opbench_runtime::measure::{Comparison, Verdict};

use crate::base::{say, warn};
use crate::cli::{Args, Exit};
use crate::report::printable;
use crate::results::{Results, names};

/// Noise can leave any change unclear, and it does not make one this large.
const GROSS: f64 = 1.5;

/// `may_be_empty` is for an empty shard, and for a hunt that has compared some case and found nothing.
pub(super) fn gate(results: &Results, may_be_empty: bool, args: &Args) -> Exit {
    let known = || results.cases.iter().map(|case| &case.id).chain(&results.missing);
    for name in args
        .waive
        .iter()
        .filter(|name| results.shard.is_none() && !known().any(|id| names(name, id)))
    {
        warn(format_args!(
            "--waive {name} names no case; give an id, or an op and a contender as in `dot/fast`"
        ));
    }
    let objections = args
        .fail_on_regression
        .map(|limit| objections(results, may_be_empty, limit, args.gate_on_total))
        .unwrap_or_default();
    objections.iter().for_each(|line| say(printable(line) + "\n"));
    if objections.is_empty() { Exit::Fine } else { Exit::Regression }
}

fn objections(
    results: &Results,
    may_be_empty: bool,
    limit: f64,
    judges_totals: bool,
) -> Vec<String> {
    let mut all = Vec::from_iter(
        results.gaps().iter().map(|gap| format!("--fail-on-regression: {gap}; so the gate fails")),
    );
    let (changes, unmeasured) = (judged(results, judges_totals), results.unmeasured());
    let has_answers =
        results.cases.iter().any(|case| case.output_change.is_some() && case.time_ns.is_none());
    // A shard has no total. The merge of all shards is judged.
    let is_excused =
        (judges_totals && results.shard.is_some()) || unmeasured.iter().any(|it| it.is_waived);
    if changes.is_empty() && !has_answers && !may_be_empty && !is_excused {
        let what = if judges_totals { "no total" } else { "nothing" };
        all.push(format!("--fail-on-regression: {what} was compared, so the gate fails"));
    }
    for (what, change) in changes {
        let is_slower =
            change.verdict == Verdict::Slower || (change.ratio >= GROSS && !change.coarse);
        if is_slower && change.ratio > 1.0 + limit {
            all.push(format!(
                "regression: {what} takes {:.1}% longer",
                100.0 * (change.ratio - 1.0)
            ));
        }
    }
    for record in results.cases.iter().filter(|record| record.output_mismatch().is_some()) {
        all.push(format!("regression: {} gives another output", record.id));
    }
    if let count @ 1.. = unmeasured.iter().filter(|it| !it.is_waived).count() {
        let cases =
            if count == 1 { "1 case was".to_owned() } else { format!("{count} cases were") };
        all.push(format!("--fail-on-regression: {cases} not measured, so the gate fails; if that is intended, name each with --waive"));
    }
    all
}

fn judged(results: &Results, are_totals: bool) -> Vec<(String, Comparison)> {
    if let Some(findings) = &results.findings {
        findings.iter().filter_map(|it| Some((it.id.to_string(), it.change?))).collect()
    } else if are_totals {
        let totals = results.totals.iter().filter(|total| total.is_whole());
        totals.filter_map(|it| Some((format!("the total of {}", it.name()), it.change?))).collect()
    } else {
        results
            .cases
            .iter()
            .filter_map(|case| Some((case.id.to_string(), case.judged_change()?)))
            .collect()
    }
}
