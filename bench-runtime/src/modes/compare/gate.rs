use crate::cli::{Exit, say};
use crate::results::{Results, Verdict};

/// Applies `--fail-on-regression`, whose limit is a fraction.
pub(crate) fn gate(results: &Results, limit: Option<f64>) -> Exit {
    let Some(limit) = limit else { return Exit::Fine };
    let changes: Vec<_> =
        results.cases.iter().filter_map(|record| Some((&record.id, record.change?))).collect();
    if changes.is_empty() {
        say("--fail-on-regression: nothing was compared, so the gate fails\n");
        return Exit::Regression;
    }
    let mut exit = Exit::Fine;
    for (id, change) in changes
        .into_iter()
        .filter(|(_, change)| change.verdict == Verdict::Slower && change.ratio > 1.0 + limit)
    {
        say(format!("regression: {id} takes {:.1}% longer\n", 100.0 * (change.ratio - 1.0)));
        exit = Exit::Regression;
    }
    exit
}
