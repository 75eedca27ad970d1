//! What the sampler gathers, and the times and ratios that follow from it.

use super::stats::{Interval, mean_and_std, median};
use crate::results::{Comparison, Record, Time, Verdict};

/// A series is cut into this many stretches, whose medians show how it wanders.
const STRETCHES: usize = 10;

/// One subject's nanoseconds per call.
#[derive(Debug, Clone, Default)]
pub(crate) struct Series {
    pub(crate) samples: Vec<f64>,
    /// The logarithm of each round's median.
    pub(super) rounds: Vec<f64>,
    /// The logarithm of each brisk round's sample.
    pub(super) brisk_rounds: Vec<f64>,
}

/// The logarithm of one subject's time over another's.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ratio {
    /// From samples whose lead-in is long enough to undo the previous contender's effect on the caches.
    pub(crate) steady: Interval,
    /// From samples so close together that they share even brief noise. It equals `steady` if there were none.
    pub(crate) brisk: Interval,
}

impl Ratio {
    /// Brisk rounds count only if the steady ones are unclear, and the two agree.
    pub(crate) fn comparison(self, threshold: f64) -> Comparison {
        let Self { steady, brisk } = self;
        let is_tied = steady.comparison(threshold).verdict == Verdict::Unclear;
        let agrees = (steady.low..=steady.high).contains(&brisk.estimate);
        let is_sharper = brisk.half_width() < steady.half_width();
        if is_tied && agrees && is_sharper { brisk } else { steady }.comparison(threshold)
    }
}

impl Series {
    #[cfg(feature = "criterion")]
    pub(crate) fn unpaired(samples: Vec<f64>) -> Self {
        Self { samples, ..Self::default() }
    }

    /// This subject's time over another's, from the rounds that they share.
    pub(crate) fn over(&self, other: &Self) -> Ratio {
        let paired = |ours: &[f64], theirs: &[f64]| {
            Interval::of_median(&Vec::from_iter(ours.iter().zip(theirs).map(|(a, b)| a - b)))
        };
        let steady = paired(&self.rounds, &other.rounds);
        let has_brisk = self.brisk_rounds.len() > self.rounds.len();
        let brisk = has_brisk.then(|| paired(&self.brisk_rounds, &other.brisk_rounds));
        Ratio { steady, brisk: brisk.unwrap_or(steady) }
    }

    /// Neighbouring samples are not independent, as noise lasts. So the interval comes from whole stretches.
    pub(super) fn interval(&self) -> Interval {
        let stretches = self.samples.chunks(self.samples.len().div_ceil(STRETCHES));
        let medians = Vec::from_iter(stretches.map(|stretch| median(stretch).ln()));
        let estimate = median(&self.samples).ln();
        let reach = Interval::of_mean(&medians).half_width();
        Interval { estimate, low: estimate - reach, high: estimate + reach }
    }

    pub(crate) fn write_to(&self, record: &mut Record) {
        record.samples = self.samples.len();
        record.time_ns = Some(self.time());
    }

    pub(crate) fn time(&self) -> Time {
        let (mean, std) = mean_and_std(&self.samples);
        let median = median(&self.samples);
        let [min, max] =
            [f64::min, f64::max].map(|it| self.samples.iter().copied().fold(median, it));
        let Interval { low, high, .. } = self.interval();
        let [low, high] = [low.exp().clamp(min, median), high.exp().clamp(median, max)];
        Time { median, low, high, mean, std, min, max }
    }

    /// The median of the last third over that of the first, if there are samples enough to tell.
    pub(crate) fn drift(&self) -> Option<f64> {
        let third = Some(self.samples.len() / 3).filter(|&third| third >= 5)?;
        Some(median(&self.samples[self.samples.len() - third..]) / median(&self.samples[..third]))
    }
}
