//! `--fail-on-regression`. It passes only what was measured.

use indexmap::IndexMap;
use opbench_runtime::measure::{Comparison, Verdict};

use crate::base::{say, warn};
use crate::cli::{Args, Exit};
use crate::report::printable;
use crate::results::{Results, names};

/// Noise can leave any change unclear, and it does not make one this large.
const GROSS: f64 = 1.5;
const GROSS_IF_COARSE: f64 = 3.0;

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
    let is_excused = (judges_totals && results.shard.is_some())
        || (unmeasured.iter().any(|it| it.is_waived)
            && (!judges_totals || results.workload.is_some()));
    if changes.is_empty() && !has_answers && !may_be_empty && !is_excused {
        let what = if judges_totals { "no total" } else { "nothing" };
        all.push(format!("--fail-on-regression: {what} was compared, so the gate fails"));
    }
    for (what, change) in changes {
        if is_slower(change) && change.ratio > 1.0 + limit {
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

/// A merge may hold both a hunt and a sweep.
fn judged(results: &Results, are_totals: bool) -> IndexMap<String, Comparison> {
    let findings = results.findings.iter().flatten();
    let mut all =
        IndexMap::from_iter(findings.filter_map(|it| Some((it.id.to_string(), it.change?))));
    if are_totals {
        let totals = results.totals.iter().filter(|total| total.is_whole());
        all.extend(
            totals.filter_map(|it| Some((format!("the total of {}", it.name()), it.change?))),
        );
        return all;
    }
    for (case, change) in results.cases.iter().filter_map(|it| Some((it, it.judged_change()?))) {
        // Of several runs of one case, the worst counts.
        let known = all.entry(case.id.to_string()).or_insert(change);
        if is_slower(change) && (!is_slower(*known) || change.ratio > known.ratio) {
            *known = change;
        }
    }
    all
}

fn is_slower(change: Comparison) -> bool {
    let is_gross = change.ratio >= if change.coarse { GROSS_IF_COARSE } else { GROSS };
    // Unchanged code is `same` however noisy its time is.
    change.verdict == Verdict::Slower || (is_gross && change.verdict != Verdict::Same)
}

#[cfg(test)]
#[test]
fn a_gross_change_is_judged_whatever_else_a_merge_holds() {
    let mut results = crate::results::examples::run(&["c/a/n=1"]);
    results.findings = Some(Vec::new());
    for (ratio, coarse, fails) in
        [(1.4, false, false), (1.6, false, true), (2.0, true, false), (11.0, true, true)]
    {
        let unclear = Comparison::new(ratio, [0.8, 15.0], Verdict::Unclear);
        results.cases[0].change = Some(Comparison { coarse, ..unclear });
        assert_eq!(!objections(&results, true, 0.05, false).is_empty(), fails, "{ratio}");
    }
    results.cases[0].change = Some(Comparison::new(1.65, [0.4, 6.5], Verdict::Same));
    assert!(objections(&results, true, 0.05, false).is_empty());
}
