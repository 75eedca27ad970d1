//! Combining brief measurements, each from fresh processes and another placement of the code.

use serde::{Deserialize, Serialize};

use super::pace::wall_clock;
use super::series::{Ratio, Series};
use super::stats::{Interval, mean_and_std, median};
use crate::base::Attempt;
use crate::program::CYCLE;
use crate::results::{Comparison, Verdict};

/// With fewer cycles, their scatter says too little. Single measurements are then taken as independent,
/// which counts the effect of placement as noise.
const CYCLES_FOR_AN_INTERVAL: usize = 4;
const FEWEST_CYCLES: usize = 2;
/// A clear verdict ends the measuring only after a multiple of this many cycles.
const CYCLES_BETWEEN_LOOKS: usize = 4;

/// The logarithm of one subject's time over another's, from one brief measurement.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Estimate {
    steady: f64,
    pub(crate) brisk: f64,
    pub(crate) mean: f64,
}

impl Estimate {
    pub(crate) fn new(ours: &Series, theirs: &Series) -> Self {
        let Ratio { steady, brisk, .. } = ours.over(theirs);
        let mean = steady.estimate + ours.hidden_gap() - theirs.hidden_gap();
        Self { steady: steady.estimate, brisk: brisk.estimate, mean }
    }

    /// How far some estimates lie from each other.
    pub(crate) fn scatter(estimates: &[Self]) -> f64 {
        mean_and_std(&Vec::from_iter(estimates.iter().map(|it| it.brisk))).1
    }
}

pub(crate) struct Cycles {
    /// On the wall clock.
    pub(crate) deadline: f64,
    /// The time that is added while a ratio lies beyond the threshold and its verdict is unclear.
    pub(crate) grace_ns: f64,
    /// The share of the scatter between the places in a line that is added to each side of an interval.
    pub(crate) allowance: f64,
    pub(crate) threshold: f64,
    /// Whether a side is known to have spikes.
    pub(crate) has_spikes: bool,
}

impl Cycles {
    /// Adds measurements to the whole cycles in `all`, until the verdicts are clear or the time is spent. Each
    /// is given its number, and gives an estimate for every pair that is compared.
    pub(crate) fn until_clear(
        &self,
        mut all: Vec<Vec<Estimate>>,
        measure: &mut dyn FnMut(usize) -> Attempt<Vec<Estimate>>,
    ) -> Attempt<Vec<Comparison>> {
        loop {
            let start = wall_clock();
            for _ in 0..CYCLE {
                all.push(measure(all.len())?);
            }
            let comparison = |pair: usize| {
                let estimates = Vec::from_iter(all.iter().map(|it| it[pair]));
                across_cycles(&estimates, self.has_spikes, self.allowance)
                    .comparison(self.threshold)
            };
            let comparisons = Vec::from_iter((0..all[0].len()).map(comparison));
            let (cycles, cycle_ns) = (all.len() / CYCLE, wall_clock() - start);
            let is_suspect = |it: &Comparison| {
                it.verdict == Verdict::Unclear && it.ratio.ln().abs() > self.threshold.ln_1p()
            };
            let grace_ns = if comparisons.iter().any(is_suspect) { self.grace_ns } else { 0.0 };
            let is_spent =
                cycles >= FEWEST_CYCLES && wall_clock() + cycle_ns > self.deadline + grace_ns;
            let is_clear = comparisons.iter().all(|it| it.verdict != Verdict::Unclear);
            if is_spent || (is_clear && cycles.is_multiple_of(CYCLES_BETWEEN_LOOKS)) {
                return Ok(comparisons);
            }
        }
    }
}

/// In each cycle, every function has had each place in a cache line. So what placement does to the two
/// sides cancels in a cycle's mean, and the interval comes from how those means scatter.
fn across_cycles(estimates: &[Estimate], has_spikes: bool, allowance: f64) -> Ratio {
    let interval = |of: fn(&Estimate) -> f64| {
        let values = Vec::from_iter(estimates.iter().map(of));
        let cycles = Vec::from_iter(values.chunks_exact(CYCLE).map(|it| mean_and_std(it).0));
        let at_place =
            |place: usize| median(&Vec::from_iter(values[place..].iter().copied().step_by(CYCLE)));
        let added = allowance * mean_and_std(&Vec::from_iter((0..CYCLE).map(at_place))).1;
        let Interval { estimate, low, high } = match cycles.len() {
            ..CYCLES_FOR_AN_INTERVAL => Interval::of_mean(&values),
            _ => Interval::of_trimmed_mean(&cycles),
        };
        Interval { estimate, low: low - added, high: high + added }
    };
    let (steady, mean) = (interval(|it| it.steady), interval(|it| it.mean));
    // The machine's own slow samples set the means apart too, but not in every cycle.
    let is_apart = mean.low > steady.high || mean.high < steady.low;
    Ratio { steady, brisk: interval(|it| it.brisk), mean: (has_spikes || is_apart).then_some(mean) }
}

#[cfg(test)]
#[test]
fn the_effect_of_placement_cancels_in_each_cycle() {
    use crate::base::Seed;

    // One place in four doubles the time, and each side has it in another measurement.
    let verdicts = |change: f64| {
        Vec::from_iter((0..200).map(|trial| {
            let estimate = |at: u64| {
                let noise = 0.04 * (Seed(trial).with(at).fraction() - 0.5);
                let steady = change.ln() + noise + [0.7, 0.0, -0.7, 0.0][at as usize % CYCLE];
                Estimate { steady, brisk: steady, mean: steady }
            };
            across_cycles(&Vec::from_iter((0..48).map(estimate)), false, 0.0)
                .comparison(0.02)
                .verdict
        }))
    };
    let count = |change, verdict| verdicts(change).iter().filter(|&&it| it == verdict).count();
    assert!(count(1.0, Verdict::Same) > 190 && count(1.05, Verdict::Slower) > 195);
    assert_eq!(count(1.0, Verdict::Faster) + count(1.0, Verdict::Slower), 0);
}
