//! A hunt's findings as text.

use super::text::{Style, Tone};
use super::troubles::entry;
use crate::base::join;
use crate::results::{Finding, Kind, Results};

fn tone(kind: Kind) -> Tone {
    if kind.is_failure() { Tone::Bad } else { Tone::Doubtful }
}

pub(crate) fn finding(finding: &Finding, style: &Style) -> String {
    let Finding { kind, id, reason, notes, row, replay, .. } = finding;
    let title = style.paint(&kind.to_string().to_uppercase(), tone(*kind));
    let lines = join(std::iter::once(reason).chain(notes), "\n");
    entry(&title, id, &lines, &[("row:   ", row), ("replay:", replay)], style)
}

/// How many findings there are of each kind.
pub(crate) fn finding_counts(findings: &[Finding], style: &Style) -> String {
    let counts = [Kind::Wrong, Kind::Crash, Kind::Slower, Kind::Cliff, Kind::Fragile].map(|kind| {
        let count = findings.iter().filter(|finding| finding.kind == kind).count();
        style.paint(&format!("{count} {kind}"), if count == 0 { Tone::Plain } else { tone(kind) })
    });
    let merged = match findings.iter().map(|finding| finding.alike).sum() {
        0 => String::new(),
        alike => format!(" ({alike} more were alike)"),
    };
    format!("Findings: {}{merged}\n", counts.join(", "))
}

/// Every finding and the counts, if these are the results of a hunt.
pub(crate) fn findings_text(results: &Results, style: &Style) -> String {
    let Some(all) = &results.findings else { return String::new() };
    all.iter().map(|it| finding(it, style)).collect::<String>() + &finding_counts(all, style)
}
