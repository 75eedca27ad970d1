//! What the sampler gathers, and the times and ratios that follow from it.

use serde::{Deserialize, Serialize};

use super::comparison::{Comparison, Verdict};
use super::stats::{Interval, lower_quartile, mean_and_std, median};

/// A series is cut into this many stretches, whose medians show how it wanders.
const STRETCHES: usize = 10;

/// A mean and a median disagree if their logarithms lie this far apart.
pub(super) const NOTABLE_GAP: f64 = 0.1;
/// A sample is slow if it takes this many times as long as the usual one among this many to each side of it.
const SLOW_SAMPLE: f64 = 1.75;
const NEIGHBOURS: usize = 3;

/// One subject's nanoseconds per call.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Series {
    pub samples: Vec<f64>,
    /// The logarithm of each round's median. `None` for a round that it had no part in.
    pub(super) rounds: Vec<Option<f64>>,
    /// The logarithm of each brisk round's sample.
    pub(super) brisk_rounds: Vec<Option<f64>>,
    /// One for each sample, brisk or not.
    pub(super) spans: Vec<SampleSpan>,
    /// Whether rare slow calls set its mean apart from its median.
    pub(super) has_spikes: bool,
    /// Samples that are long enough to hold the spikes of any in the group.
    pub(super) long_rounds: Vec<f64>,
}

/// Nanoseconds for one call. `low` and `high` bound the median.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Time {
    pub median: f64,
    pub low: f64,
    pub high: f64,
    pub mean: f64,
    pub std: f64,
    pub min: f64,
    pub max: f64,
}

/// A sample with its lead-in, which together miss no slow call. The time for which the system took the core
/// away is left out, so that it is not taken for one.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct SampleSpan {
    /// The wall time, with all overhead.
    pub(super) ns: f64,
    pub(super) calls: u64,
    /// Of the sample alone.
    pub(super) call_ns: f64,
}

impl SampleSpan {
    /// A median shrugs off lost time, so the clock's own reading counts. A brief measurement has too few
    /// samples for that.
    pub(super) fn reading(self, clock_ns: f64, is_brief: bool) -> f64 {
        if is_brief && clock_ns > SLOW_SAMPLE * self.call_ns { self.call_ns } else { clock_ns }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Spikes {
    pub(super) count: usize,
    /// The logarithm of the factor by which they lift the mean.
    pub(super) gap: f64,
}

impl Spikes {
    /// Takes times, each with its weight. A slow spell of the machine also slows the neighbours, so it is no spike.
    fn among(times: &[(f64, f64)]) -> Self {
        let (mut count, mut usual_total, mut excess) = (0, 0.0, 0.0);
        for (at, &(ns, weight)) in times.iter().enumerate() {
            let near = &times[at.saturating_sub(NEIGHBOURS)..times.len().min(at + NEIGHBOURS + 1)];
            // Half of the spans may hold a slow call.
            let usual = lower_quartile(&Vec::from_iter(near.iter().map(|(ns, _)| *ns)));
            usual_total += weight * usual;
            if ns > SLOW_SAMPLE * usual {
                count += 1;
                excess += weight * (ns - usual);
            }
        }
        Self { count, gap: (excess / usual_total).ln_1p() }
    }
}

/// The logarithm of one subject's time over another's.
#[derive(Debug, Clone, Copy)]
pub struct Ratio {
    /// From samples whose lead-in is long enough to undo the previous contender's effect on the caches.
    pub steady: Interval,
    /// From samples so close together that they share even brief noise. It equals `steady` if there were none.
    pub brisk: Interval,
    /// Of the means, if either subject has spikes.
    pub mean: Option<Interval>,
}

impl Ratio {
    /// The means decide if they disagree with the medians. Brisk rounds count only if the steady ones are
    /// unclear, and the two agree.
    pub fn comparison(self, threshold: f64) -> Comparison {
        let Self { steady, brisk, mean } = self;
        let is_tied = steady.comparison(threshold).verdict == Verdict::Unclear;
        let agrees = (steady.low..=steady.high).contains(&brisk.estimate);
        let is_sharper = brisk.half_width() < steady.half_width();
        let median = if is_tied && agrees && is_sharper { brisk } else { steady };
        match mean.filter(|mean| (mean.estimate - median.estimate).abs() > NOTABLE_GAP) {
            Some(mean) => Comparison {
                median_ratio: Some(median.estimate.exp()),
                ..mean.comparison(threshold)
            },
            None => median.comparison(threshold),
        }
    }
}

impl Series {
    pub fn unpaired(samples: Vec<f64>) -> Self {
        Self { samples, ..Self::default() }
    }

    /// This subject's time over another's, from the rounds that they share.
    pub fn over(&self, other: &Self) -> Ratio {
        let paired = |ours: &[Option<f64>], theirs: &[Option<f64>]| {
            Vec::from_iter(ours.iter().zip(theirs).filter_map(|(a, b)| Some((*a)? - (*b)?)))
        };
        let rounds = paired(&self.rounds, &other.rounds);
        let brisk_rounds = paired(&self.brisk_rounds, &other.brisk_rounds);
        let steady = Interval::of_median(&rounds);
        let brisk = (brisk_rounds.len() > rounds.len()).then(|| Interval::of_median(&brisk_rounds));
        let mean = (self.has_spikes || other.has_spikes).then(|| self.mean_over(other));
        Ratio { steady, brisk: brisk.unwrap_or(steady), mean }
    }

    fn mean_over(&self, other: &Self) -> Interval {
        let rounds = self.long_rounds.iter().zip(&other.long_rounds);
        let reach =
            Interval::of_mean(&Vec::from_iter(rounds.map(|(a, b)| (a / b).ln()))).half_width();
        let estimate = (self.long_mean() / other.long_mean()).ln();
        Interval { estimate, low: estimate - reach, high: estimate + reach }
    }

    /// The median, or the mean if it has spikes.
    pub fn expected_ns(&self) -> f64 {
        if self.has_spikes { self.long_mean() } else { median(&self.samples) }
    }

    /// Slow calls only add time, so a mean below the fastest sample would come from a change in the machine's speed.
    pub(super) fn long_mean(&self) -> f64 {
        let fastest = self.samples.iter().copied().fold(f64::INFINITY, f64::min);
        mean_and_std(&self.long_rounds).0.max(fastest)
    }

    /// The mean over all spans.
    pub(super) fn wall_ns_for_a_call(&self) -> f64 {
        self.spans.iter().map(|span| span.ns).sum::<f64>() / self.calls() as f64
    }

    pub(super) fn calls(&self) -> u64 {
        self.spans.iter().map(|span| span.calls).sum()
    }

    /// What its slow calls add, as seen in the samples or in the whole spans, whichever shows more.
    pub(super) fn spikes(&self) -> Spikes {
        let in_samples = Vec::from_iter(self.spans.iter().map(|it| (it.call_ns, 1.0)));
        let in_spans =
            Vec::from_iter(self.spans.iter().map(|it| (it.ns / it.calls as f64, it.calls as f64)));
        let [of_samples, of_spans] = [&in_samples, &in_spans].map(|times| Spikes::among(times));
        if of_spans.gap > of_samples.gap { of_spans } else { of_samples }
    }

    /// The median that hides the most. Brisk samples are shorter, so fewer of them hold a spike.
    pub(super) fn least_median(&self) -> f64 {
        let brisk = Vec::from_iter(self.brisk_rounds.iter().flatten().map(|it| it.exp()));
        median(&self.samples).min(if brisk.is_empty() { f64::MAX } else { median(&brisk) })
    }

    /// The logarithm of the mean over the median, as far as spikes make it. It is negative if most
    /// samples hold more than their share of them.
    pub fn hidden_gap(&self) -> f64 {
        let of_means = (self.wall_ns_for_a_call() / self.least_median()).ln();
        let most = self.spikes().gap;
        of_means.clamp(-most, most)
    }

    /// Neighbouring samples are not independent, as noise lasts. So the interval comes from whole stretches.
    pub(super) fn interval(&self) -> Interval {
        let stretches = self.samples.chunks(self.samples.len().div_ceil(STRETCHES));
        let medians = Vec::from_iter(stretches.map(|stretch| median(stretch).ln()));
        let estimate = median(&self.samples).ln();
        let reach = Interval::of_mean(&medians).half_width();
        Interval { estimate, low: estimate - reach, high: estimate + reach }
    }

    /// The mean time of a call, if rare slow calls set it apart from the median.
    pub fn mean_call_ns(&self) -> Option<f64> {
        self.has_spikes.then(|| self.long_mean())
    }

    pub fn time(&self) -> Time {
        let (mean, std) = mean_and_std(&self.samples);
        let median = median(&self.samples);
        let [min, max] =
            [f64::min, f64::max].map(|it| self.samples.iter().copied().fold(median, it));
        let Interval { low, high, .. } = self.interval();
        let [low, high] = [low.exp().clamp(min, median), high.exp().clamp(median, max)];
        Time { median, low, high, mean, std, min, max }
    }
}
