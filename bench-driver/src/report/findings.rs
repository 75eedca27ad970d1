//! A hunt's findings as text.

use super::text::{Style, Tone, printable};
use super::troubles::entry;
use crate::base::join;
use crate::results::{Finding, Kind, Results};

fn tone(kind: Kind) -> Tone {
    if kind.is_failure() || matches!(kind, Kind::Differs | Kind::Regressed) {
        Tone::Bad
    } else {
        Tone::Doubtful
    }
}

pub(crate) fn finding(finding: &Finding, style: &Style) -> String {
    let Finding { kind, id, reason, notes, row, replay, .. } = finding;
    let title = style.paint(&kind.to_string().to_uppercase(), tone(*kind));
    let lines =
        join([reason.clone()].into_iter().chain(notes.iter().map(ToString::to_string)), "\n");
    entry(&title, id, &lines, &[("row:   ", row), ("replay:", replay)], style)
}

/// How many findings there are of each kind.
pub(crate) fn finding_counts(results: &Results, style: &Style) -> String {
    let Some(findings) = &results.findings else { return String::new() };
    let of_builds =
        [Kind::Regressed, Kind::Differs].into_iter().filter(|_| results.compared_with.is_some());
    let counts = [Kind::Wrong, Kind::Crash, Kind::Slower, Kind::Cliff, Kind::Fragile]
        .into_iter()
        .chain(of_builds)
        // Where nothing could have been found wrong, a count of 0 would mislead.
        .filter(|&kind| {
            kind != Kind::Wrong
                || results.unchecked.is_empty()
                || findings.iter().any(|it| it.kind == kind)
        })
        .map(|kind| {
            let count = findings.iter().filter(|finding| finding.kind == kind).count();
            style.paint(
                &format!("{count} {kind}"),
                if count == 0 { Tone::Plain } else { tone(kind) },
            )
        });
    let merged = match findings.iter().map(|finding| finding.alike).sum() {
        0 => String::new(),
        alike => format!(" ({alike} more were alike)"),
    };
    let unchecked = match &results.unchecked[..] {
        [] => String::new(),
        ops => {
            printable(&format!(
                "Not checked, for lack of a reference or a rival: {}",
                ops.join(", ")
            )) + "\n"
        }
    };
    format!("Findings: {}{merged}\n{unchecked}", join(counts, ", "))
}

/// Every finding and the counts, if these are the results of a hunt.
pub(crate) fn findings_text(results: &Results, style: &Style) -> String {
    let Some(all) = &results.findings else { return String::new() };
    all.iter().map(|it| finding(it, style)).collect::<String>() + &finding_counts(results, style)
}
