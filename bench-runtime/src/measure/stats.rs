//! Medians and their 99% intervals.

use super::comparison::{Comparison, Verdict};

/// The two-sided 99% points of Student's t, from 1 degree of freedom on.
const STUDENT: [f64; 15] = [
    63.66, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.25, 3.169, 3.106, 3.055, 3.012,
    2.977, 2.947,
];
const NORMAL: f64 = 2.576;
/// With fewer values, ranks barely give a 99% interval, so Student's t is used.
const ENOUGH_FOR_RANKS: usize = 12;

/// An estimate and its 99% interval, on a logarithmic scale.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

pub fn median(values: &[f64]) -> f64 {
    let sorted = sorted(values);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

pub(super) fn lower_quartile(values: &[f64]) -> f64 {
    sorted(values)[values.len() / 4]
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

pub fn mean_and_std(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (count - 1.0).max(1.0)).sqrt())
}

/// The 99% point of Student's t for this many values.
fn student(count: usize) -> f64 {
    let freedom = count.max(2) - 1;
    STUDENT.get(freedom - 1).copied().unwrap_or(NORMAL + 5.6 / freedom as f64)
}

impl Interval {
    /// The median of independent values, bounded by their ranks, which assumes nothing of their distribution.
    pub fn of_median(values: &[f64]) -> Self {
        let (count, estimate) = (values.len(), median(values));
        if count < ENOUGH_FOR_RANKS {
            let Self { low, high, .. } = Self::of_mean(values);
            return Self { estimate, low: low.min(estimate), high: high.max(estimate) };
        }
        let outside = ((count as f64 - 1.0 - NORMAL * (count as f64).sqrt()) / 2.0) as usize;
        let sorted = sorted(values);
        Self { estimate, low: sorted[outside], high: sorted[count - 1 - outside] }
    }

    pub fn of_mean(values: &[f64]) -> Self {
        let (mean, std) = mean_and_std(values);
        let reach = student(values.len()) * std / (values.len() as f64).sqrt();
        Self { estimate: mean, low: mean - reach, high: mean + reach }
    }

    /// The mean without the highest and the lowest sixth, so that an outlier does not widen the interval.
    /// The interval is Tukey and McLaughlin's.
    pub fn of_trimmed_mean(values: &[f64]) -> Self {
        let (sorted, cut) = (sorted(values), values.len() / 6);
        let kept = &sorted[cut..sorted.len() - cut];
        let clamped =
            Vec::from_iter(sorted.iter().map(|it| it.clamp(kept[0], kept[kept.len() - 1])));
        let error = mean_and_std(&clamped).1 * (values.len() as f64).sqrt() / kept.len() as f64;
        let (estimate, reach) = (mean_and_std(kept).0, student(kept.len()) * error);
        Self { estimate, low: estimate - reach, high: estimate + reach }
    }

    pub fn half_width(self) -> f64 {
        (self.high - self.low) / 2.0
    }

    /// Reads this as the logarithm of a ratio of times. `threshold` is the least difference that counts.
    pub fn comparison(self, threshold: f64) -> Comparison {
        let least = threshold.ln_1p();
        let verdict = match () {
            _ if self.low > least => Verdict::Slower,
            _ if self.high < -least => Verdict::Faster,
            _ if self.low >= -least && self.high <= least => Verdict::Same,
            _ => Verdict::Unclear,
        };
        let [ratio, low, high] = [self.estimate, self.low, self.high].map(f64::exp);
        Comparison::new(ratio, [low, high], verdict)
    }
}
