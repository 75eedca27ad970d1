//! When a pair has been launched often enough, and its verdict then.

use opbench_runtime::measure::{Comparison, Verdict};

use super::estimate::{Estimate, across_cycles};
use crate::program::CYCLE;

/// A clear verdict ends the measuring only after a multiple of this many launches.
const LAUNCHES_BETWEEN_LOOKS: usize = 4 * CYCLE;
/// A verdict in doubt is measured anew only if the first launches would fit this many times into the time.
const FEWEST_REPEATS: f64 = 4.0;
/// Two functions of one program keep their distance in every placement, and that can favour one. So their
/// ratio is uncertain by this share of what placement does to it.
const ALLOWANCE: f64 = 0.6;
/// A placement bears a verdict out if it shows this share of the largest difference among them.
const LEAST_SHARE: f64 = 0.2;
/// Chance can make small differences agree in sign. So if there is time to measure them anew, each must also show
/// half of the largest, or else this logarithm.
const SAFE_DIFFERENCE: f64 = 0.12;
/// A ratio stays if the other placements move its logarithm by less than this share.
const MOST_SHIFT: f64 = 0.33;

#[derive(Debug, Clone, Copy)]
pub(super) struct StopRule {
    /// Whole cycles, or 1 for a ratio with no verdict.
    pub(super) fewest_launches: usize,
    pub(super) ns: f64,
    /// The time that is added while a ratio lies beyond the threshold and its verdict is unclear.
    pub(super) grace_ns: f64,
    /// The least ratio, less 1, that counts as a difference.
    pub(super) threshold: f64,
}

/// What is known of a pair before its first launch.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) as_linked: Option<Comparison>,
    pub(super) has_spikes: bool,
    /// Whether the two are functions of one program.
    pub(super) keep_their_distance: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Spent {
    pub(super) ns: f64,
    /// The mean of one launch.
    pub(super) launch_ns: f64,
}

impl StopRule {
    /// `None` if the pair needs another launch.
    pub(super) fn verdict(
        &self,
        known: Known,
        estimates: &[Estimate],
        spent: Spent,
    ) -> Option<Comparison> {
        match (estimates, known.as_linked) {
            ([only], _) if self.fewest_launches == 1 => {
                let ratio = only.brisk.exp();
                return Some(Comparison::new(ratio, [ratio; 2], Verdict::Unclear));
            }
            // One look at each other place in a cache line settles most verdicts.
            (looks, Some(linked)) if looks.len() == CYCLE - 1 => {
                let elsewhere = Vec::from_iter(
                    looks
                        .iter()
                        .map(|it| if linked.median_ratio.is_some() { it.mean } else { it.brisk }),
                );
                let has_no_time = spent.ns * FEWEST_REPEATS > self.ns;
                return confirmed(linked, &elsewhere, self.threshold, has_no_time)
                    .or(has_no_time.then(|| unconfirmed(linked, &elsewhere)));
            }
            (all, _) if all.len() < self.fewest_launches || !all.len().is_multiple_of(CYCLE) => {
                return None;
            }
            _ => {}
        }
        let allowance = if known.keep_their_distance { ALLOWANCE } else { 0.0 };
        let comparison =
            across_cycles(estimates, known.has_spikes, allowance).comparison(self.threshold);
        let is_unclear = comparison.verdict == Verdict::Unclear;
        let is_suspect = is_unclear && comparison.ratio.ln().abs() > self.threshold.ln_1p();
        let ns = self.ns + if is_suspect { self.grace_ns } else { 0.0 };
        let is_spent = spent.ns + CYCLE as f64 * spent.launch_ns > ns;
        (is_spent || (!is_unclear && estimates.len().is_multiple_of(LAUNCHES_BETWEEN_LOOKS)))
            .then_some(comparison)
    }
}

/// The verdict as linked, if the logarithms of the ratio in the other placements bear it out.
fn confirmed(
    linked: Comparison,
    elsewhere: &[f64],
    threshold: f64,
    has_no_time: bool,
) -> Option<Comparison> {
    let (here, mean) = (linked.ratio.ln(), mean_of(linked, elsewhere));
    let largest = elsewhere.iter().fold(here.abs(), |largest, it| largest.max(it.abs()));
    let against_chance = if has_no_time { 0.0 } else { SAFE_DIFFERENCE.min(largest / 2.0) };
    let least = threshold.ln_1p().max(LEAST_SHARE * largest).max(against_chance);
    let agree = elsewhere.iter().chain([&here]).all(|it| it * here.signum() > least);
    // The ratio as linked is the more precise, so it stays if it is near.
    agree.then(|| match (mean - here).abs() < MOST_SHIFT * here.abs() {
        true => spanning(linked, linked.ratio, &[mean]),
        false => spanning(linked, mean.exp(), elsewhere),
    })
}

/// For a verdict that other placements do not bear out, with no time to measure it anew.
fn unconfirmed(linked: Comparison, elsewhere: &[f64]) -> Comparison {
    Comparison {
        verdict: Verdict::Unclear,
        ..spanning(linked, mean_of(linked, elsewhere).exp(), elsewhere)
    }
}

fn mean_of(linked: Comparison, elsewhere: &[f64]) -> f64 {
    (linked.ratio.ln() + elsewhere.iter().sum::<f64>()) / (1 + elsewhere.len()) as f64
}

/// The comparison with this ratio, and with an interval that also holds these logarithms.
fn spanning(linked: Comparison, ratio: f64, logarithms: &[f64]) -> Comparison {
    let low = logarithms.iter().fold(linked.low, |low, it| low.min(it.exp()));
    let high = logarithms.iter().fold(linked.high, |high, it| high.max(it.exp()));
    Comparison { ratio, low, high, ..linked }
}

#[cfg(test)]
#[test]
fn a_verdict_stands_only_if_every_placement_bears_it_out() {
    let slower = Comparison::new(1.5, [1.49, 1.51], Verdict::Slower);
    let after = |ratios: [f64; 3]| confirmed(slower, &ratios.map(f64::ln), 0.01, true);
    assert!(
        after([1.4, 1.4, 1.5]).is_some_and(|it| it.ratio == 1.5 && (1.44..1.46).contains(&it.low))
    );
    assert!(
        after([1.1, 1.1, 1.1]).is_some_and(|it| it.ratio < 1.2 && it.low < 1.11 && it.high == 1.51)
    );
    assert_eq!([after([1.0, 1.0, 1.0]), after([1.5, 1.5, 0.67])], [None, None]);
    assert_eq!(confirmed(slower, &[1.1_f64.ln(); 3], 0.01, false), None);
}
