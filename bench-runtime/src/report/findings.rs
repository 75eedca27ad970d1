//! A hunt's findings as text.

use super::text::{Style, Tone, printable};
use crate::results::{Finding, Kind, Results};

fn tone(kind: Kind) -> Tone {
    if kind.is_failure() { Tone::Bad } else { Tone::Doubtful }
}

/// The id, the row and the command are never wrapped, so that they can be copied.
pub(crate) fn finding(finding: &Finding, style: &Style) -> String {
    let kind = style.paint(&finding.kind.to_string().to_uppercase(), tone(finding.kind));
    let mut text = format!("{kind} {}\n", printable(&finding.id));
    for line in finding.reason.lines().chain(finding.notes.iter().map(String::as_str)) {
        text += &style.wrap(&format!("  {}", line.replace('\t', "    ")), 4, Tone::Plain);
    }
    for (label, content) in [("row:   ", &finding.row), ("replay:", &finding.replay)] {
        text += &format!("  {} {}\n", style.paint(label, Tone::Faint), printable(content));
    }
    text + "\n"
}

/// How many findings there are of each kind.
pub(crate) fn finding_counts(findings: &[Finding], style: &Style) -> String {
    let counts = [Kind::Wrong, Kind::Crash, Kind::Slower, Kind::Cliff].map(|kind| {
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
