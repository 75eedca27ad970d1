use crate::cli::{Exit, say};
use crate::results::{Results, Verdict};

/// Applies `--fail-on-regression`, whose limit is a fraction.
pub(crate) fn gate(results: &Results, limit: Option<f64>) -> Exit {
    let Some(limit) = limit else { return Exit::Fine };
    let changes = || results.cases.iter().filter_map(|record| Some((&record.id, record.change?)));
    if changes().next().is_none() {
        say("--fail-on-regression: nothing was compared, so the gate fails\n");
        return Exit::Regression;
    }
    let mut exit = Exit::Fine;
    for gap in results.gaps() {
        say(format!("--fail-on-regression: {gap}; so the gate fails\n"));
        exit = Exit::Regression;
    }
    let slower = changes().filter(|(_, change)| change.verdict == Verdict::Slower);
    for (id, change) in slower.filter(|(_, change)| change.ratio > 1.0 + limit) {
        say(format!("regression: {id} takes {:.1}% longer\n", 100.0 * (change.ratio - 1.0)));
        exit = Exit::Regression;
    }
    for record in results.cases.iter().filter(|record| record.output_mismatch().is_some()) {
        say(format!("regression: {} gives another output\n", record.id));
        exit = Exit::Regression;
    }
    exit
}
