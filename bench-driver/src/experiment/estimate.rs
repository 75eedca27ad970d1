//! Combining brief measurements, each from fresh processes and another placement of the code.

use opbench_runtime::measure::{Interval, Ratio, Series, mean_and_std};

use crate::program::CYCLE;

/// With fewer cycles, their scatter says too little. Single measurements are then taken as independent,
/// which counts the effect of placement as noise.
const CYCLES_FOR_AN_INTERVAL: usize = 4;

/// The logarithm of one subject's time over another's, from one brief measurement.
#[derive(Debug, Clone, Copy)]
pub(super) struct Estimate {
    steady: f64,
    pub(super) brisk: f64,
    pub(super) mean: f64,
}

impl Estimate {
    pub(super) fn new([ours, theirs]: [&Series; 2]) -> Self {
        let Ratio { steady, brisk, .. } = ours.over(theirs);
        let mean = steady.estimate + ours.hidden_gap() - theirs.hidden_gap();
        Self { steady: steady.estimate, brisk: brisk.estimate, mean }
    }

    /// How far some estimates lie from each other.
    pub(super) fn scatter(estimates: &[Self]) -> f64 {
        mean_and_std(&Vec::from_iter(estimates.iter().map(|it| it.brisk))).1
    }
}

/// In each cycle, every function has had each place in a cache line. So what placement does to the two
/// sides cancels in a cycle's mean, and the interval comes from how those means scatter.
/// `allowance` is the share of the scatter between single launches that is added to each side of it.
pub(super) fn across_cycles(estimates: &[Estimate], has_spikes: bool, allowance: f64) -> Ratio {
    let interval = |of: fn(&Estimate) -> f64| {
        let values = Vec::from_iter(estimates.iter().map(of));
        let cycles = Vec::from_iter(values.chunks_exact(CYCLE).map(|it| mean_and_std(it).0));
        let added = allowance * scatter_of_most(&values);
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

/// The standard deviation, with the highest and the lowest eighth moved in. One launch that was disturbed then
/// adds nothing, and one place in four that is slow does.
fn scatter_of_most(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let [least, most] = [sorted[sorted.len() / 8], sorted[sorted.len() - 1 - sorted.len() / 8]];
    mean_and_std(&Vec::from_iter(sorted.iter().map(|it| it.clamp(least, most)))).1
}

#[cfg(test)]
#[test]
fn the_effect_of_placement_cancels_in_each_cycle() {
    use opbench_runtime::measure::Verdict;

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
