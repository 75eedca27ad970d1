//! The lists of the cases that a comparison has no verdict on.

use super::text::{Style, Tone, printable};
use crate::results::{Gap, Results};

/// An added case does not bear on the gate, so a long list of them is cut.
const MOST_ADDED: usize = 20;

/// Nothing, if every case was compared.
pub(crate) fn uncompared(results: &Results, style: &Style) -> String {
    let mut added = Vec::from_iter(results.added().map(ToString::to_string));
    let count = added.len();
    if count > MOST_ADDED {
        added.splice(MOST_ADDED.., [format!("and {} more", count - MOST_ADDED)]);
    }
    let (missing, others): (Vec<_>, Vec<_>) =
        results.unmeasured().into_iter().partition(|it| it.cause == Gap::Missing);
    let [missing, others] =
        [missing, others].map(|all| Vec::from_iter(all.iter().map(|it| it.text())));
    let list = |count: usize, what: &str, tone, lines: &[String]| {
        let lines = String::from_iter(lines.iter().map(|line| format!("  {}\n", printable(line))));
        if count == 0 {
            lines
        } else {
            style.wrap(&format!("{count} {what}:"), 0, tone) + &lines + "\n"
        }
    };
    list(count, "added", Tone::Strong, &added)
        + &list(missing.len(), "missing", Tone::Bad, &missing)
        + &list(others.len(), "not measured", Tone::Bad, &others)
}
