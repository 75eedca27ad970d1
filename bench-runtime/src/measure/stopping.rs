//! Whether series are good enough to stop sampling. Ratios are to the first series.

use super::comparison::Verdict;
use super::series::Series;
use super::stats::Interval;

fn is_narrow(ratio: Interval, threshold: f64) -> bool {
    ratio.half_width() <= (threshold / 3.0).max(ratio.estimate.abs().min(1.0) / 50.0)
}

/// Whether a ratio is over 10% from 1, and ten times as far as its interval reaches.
fn is_far(ratio: Interval) -> bool {
    ratio.estimate.abs() > (10.0 * ratio.half_width()).max(0.1)
}

fn ratios<'a>(all: &'a [&Series]) -> impl Iterator<Item = Interval> + 'a {
    all.iter().skip(1).map(|series| series.over(all[0]).steady)
}

pub(super) fn are_precise(all: &[&Series], threshold: f64) -> bool {
    all.iter().all(|series| series.interval().half_width() <= 0.01)
        && ratios(all).all(|ratio| is_narrow(ratio, threshold))
}

pub(super) fn are_far_apart(all: &[&Series]) -> bool {
    all.len() > 1 && ratios(all).all(is_far)
}

/// Whether more samples would add nothing to any ratio.
pub(super) fn are_settled(all: &[&Series], threshold: f64) -> bool {
    ratios(all).all(|ratio| is_far(ratio) || is_narrow(ratio, threshold))
}

pub(super) fn has_unclear_verdict(all: &[&Series], threshold: f64) -> bool {
    let verdict = |series: &&Series| series.over(all[0]).comparison(threshold).verdict;
    all.iter().skip(1).any(|series| verdict(series) == Verdict::Unclear)
}
