use crate::cli::{Args, Exit, say};
use crate::results::{Comparison, Results, Verdict};

/// Applies `--fail-on-regression`.
pub(crate) fn gate(results: &Results, args: &Args) -> Exit {
    let Some(limit) = args.fail_on_regression else { return Exit::Fine };
    let mut objections = vec![];
    let changes = judged(results, args.gate_on_total);
    // A shard has no total. The merge of all shards is judged.
    if changes.is_empty() && !(args.gate_on_total && results.shard.is_some()) {
        let what = if args.gate_on_total { "no total" } else { "nothing" };
        objections.push(format!("--fail-on-regression: {what} was compared, so the gate fails"));
    }
    for gap in results.gaps() {
        objections.push(format!("--fail-on-regression: {gap}; so the gate fails"));
    }
    for (what, change) in changes {
        if change.verdict == Verdict::Slower && change.ratio > 1.0 + limit {
            let percent = 100.0 * (change.ratio - 1.0);
            objections.push(format!("regression: {what} takes {percent:.1}% longer"));
        }
    }
    for record in results.cases.iter().filter(|record| record.output_mismatch().is_some()) {
        objections.push(format!("regression: {} gives another output", record.id));
    }
    objections.iter().for_each(|line| say(format!("{line}\n")));
    if objections.is_empty() { Exit::Fine } else { Exit::Regression }
}

fn judged(results: &Results, are_totals: bool) -> Vec<(String, Comparison)> {
    if are_totals {
        let totals = results.totals.iter().filter(|total| total.is_whole());
        totals.filter_map(|it| Some((format!("the total of {}", it.name()), it.change?))).collect()
    } else {
        results.cases.iter().filter_map(|case| Some((case.id.clone(), case.change?))).collect()
    }
}
