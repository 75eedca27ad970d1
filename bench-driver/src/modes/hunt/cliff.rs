//! How much slower one config is than another, and what makes that a cliff.

use opbench_runtime::Config;

/// A dip is a config that is this much slower than its neighbours on both sides.
pub(super) const LEAST_DIP: f64 = 1.5;
/// A step is a config that is this much slower than one neighbour.
pub(super) const LEAST_STEP: f64 = 2.0;
/// Added to both sides of a ratio. The placement of code alone moves a short call by some nanoseconds.
const CUSHION_NS: f64 = 100.0;
/// Configs that differ more, in a parameter or in their work, are not neighbours.
const FARTHEST: f64 = 2.5;
/// At the end of a range, one neighbour this close stands for both sides.
const ADJACENT: f64 = 1.1;

/// One contender at one place along a parameter.
pub(super) struct Point {
    pub(super) config: Config,
    pub(super) value: i128,
    pub(super) ns: f64,
    pub(super) work: f64,
}

pub(super) struct Cliff {
    /// Otherwise it is a step.
    pub(super) is_dip: bool,
    /// The position of the neighbour that it is reported against.
    pub(super) neighbour: usize,
}

/// A ratio of two times, where the second is `other_ns`, moved towards 1 if the times are tiny.
pub(super) fn cushioned(ratio: f64, other_ns: f64) -> f64 {
    (ratio * other_ns + CUSHION_NS) / (other_ns + CUSHION_NS)
}

impl Point {
    /// How many times longer this may take than `other` for its size alone, if the two are neighbours.
    pub(super) fn growth_from(&self, other: &Self) -> Option<f64> {
        let growths = [self.work / other.work, self.value as f64 / other.value as f64];
        let is_near = growths.iter().all(|growth| (1.0 / FARTHEST..=FARTHEST).contains(growth));
        is_near.then(|| growths.into_iter().fold(1.0, f64::max))
    }

    /// How much slower this is than `other`, beyond what its size explains. 0 if they are far apart.
    pub(super) fn fall_from(&self, other: &Self) -> f64 {
        self.fall_at(other, self.ns / other.ns, other.ns)
    }

    pub(super) fn fall_at(&self, other: &Self, ratio: f64, other_ns: f64) -> f64 {
        self.growth_from(other).map_or(0.0, |growth| cushioned(ratio / growth, other_ns * growth))
    }

    /// The cliff that the falls from these neighbours make, if any.
    pub(super) fn cliff(&self, neighbours: &[Self], falls: &[f64]) -> Option<Cliff> {
        let by_fall = |a: &usize, b: &usize| falls[*a].total_cmp(&falls[*b]);
        let least = (0..falls.len()).min_by(by_fall)?;
        let most = (0..falls.len()).max_by(by_fall)?;
        let step = self.value as f64 / neighbours[0].value as f64;
        let is_enclosed = falls.len() > 1 || (1.0 / ADJACENT..ADJACENT).contains(&step);
        if is_enclosed && falls[least] > LEAST_DIP {
            Some(Cliff { is_dip: true, neighbour: least })
        } else {
            (falls[most] > LEAST_STEP).then_some(Cliff { is_dip: false, neighbour: most })
        }
    }
}
