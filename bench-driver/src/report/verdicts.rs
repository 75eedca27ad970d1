//! How the reports word a comparison.

use opbench_runtime::measure::{CodePlacement, Comparison, Verdict};

use super::grid::Cell;
use super::text::Tone;
use crate::base::decimals;

/// The other's time over this one's, its interval, and the verdict.
pub(super) fn speed_up(of: Comparison) -> [Cell; 3] {
    let [value, interval] = factor([of.ratio, of.high, of.low].map(f64::recip));
    comparison(value, interval, of)
}

/// A factor, and the two ends of its interval.
pub(super) fn factor([value, low, high]: [f64; 3]) -> [String; 2] {
    let places = decimals(value, if value < 1.0 { 2 } else { 3 });
    // Near the threshold of 1%, two places would hide on which side of it an end lies.
    let is_at_threshold = [low, high].iter().all(|end| (0.005..0.015).contains(&(end - 1.0).abs()));
    let places = if is_at_threshold { 3 } else { places };
    [format!("{value:.places$}×"), format!("[{low:.places$}, {high:.places$}]")]
}

/// The change in time, in percent.
pub(super) fn change(of: Comparison) -> [Cell; 3] {
    let [value, low, high] = [of.ratio, of.low, of.high].map(|ratio| (ratio - 1.0) * 100.0);
    let places = usize::from(low.abs().max(high.abs()) < 20.0);
    comparison(format!("{value:+.places$}%"), format!("[{low:+.places$}, {high:+.places$}]"), of)
}

fn comparison(value: String, interval: String, of: Comparison) -> [Cell; 3] {
    let tone = tone(of.verdict);
    [Cell::new(value, tone), Cell::new(interval, Tone::Faint), Cell::new(verdict_text(of), tone)]
}

/// The verdict, with what qualifies it.
pub(super) fn verdict_text(of: Comparison) -> String {
    let basis = if of.median_ratio.is_some() { " on average" } else { "" };
    let method = match of.placement {
        _ if of.coarse => " (coarse)",
        Some(CodePlacement::AsLinked) => " as linked",
        Some(CodePlacement::SameCode) if of.verdict == Verdict::Same => " code",
        _ => "",
    };
    format!("{}{basis}{method}", of.verdict)
}

pub(super) fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Faster => Tone::Good,
        Verdict::Slower => Tone::Bad,
        Verdict::Same => Tone::Plain,
        Verdict::Unclear => Tone::Doubtful,
    }
}

#[cfg(test)]
#[test]
fn an_interval_at_the_threshold_shows_on_which_side_it_ends() {
    assert_eq!(factor([1.01, 1.008, 1.012]), ["1.010×", "[1.008, 1.012]"]);
    assert_eq!(factor([1.05, 1.008, 1.092]), ["1.05×", "[1.01, 1.09]"]);
}
