//! The wider bounds under which a probe's answer is judged.
//!
//! A tolerance is chosen for the timed data. On other data a right kernel rounds differently, and a fragile
//! one is usually far off. So a probe allows more.

use super::differences::magnitude;
use super::tolerance::Bounds;
use crate::tensor::{Array, Data};

const FACTOR: f64 = 4.0;
/// A plain sum of `n` like terms can drift by `n` roundings. No more than this share is allowed for that.
const MOST_DRIFT: f64 = 0.1;
/// Large enough that an integer passes if a nudge moves it at all.
const ANY_MOVEMENT: f64 = 1e6;
const SAMPLED: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) struct Leniency<'a> {
    /// The expected answer on the timed data. An error that is negligible beside it does not count.
    pub(crate) timed: &'a Data,
    /// Whether equal inputs stay equal when they are nudged, so that the order of ties counts.
    pub(crate) keeps_ties: bool,
}

impl Leniency<'_> {
    pub(super) fn timed_size(&self, index: usize) -> f64 {
        self.timed.0.get(index).map_or(0.0, |part| typical_size(part.values()))
    }

    /// For output number `index`, whose elements sum up to `terms` numbers.
    pub(super) fn widen(
        &self,
        bounds: Bounds,
        index: usize,
        expected: &Array,
        terms: usize,
    ) -> Bounds {
        let timed = self.timed_size(index);
        let size = typical_size(expected).max(timed);
        // A tolerance below the rounding of `f32` is for doubles, whose sums hardly drift.
        let rounding = f64::from(f32::EPSILON) / 2.0;
        let drift =
            if bounds.rtol > rounding { (terms as f64 * rounding).min(MOST_DRIFT) } else { 0.0 };
        let wide = bounds.times(FACTOR);
        let rtol = wide.rtol.max(drift);
        let growth = if timed > 0.0 { size / timed } else { 1.0 };
        let atol = (wide.atol * growth).max(rtol * size);
        Bounds {
            rtol,
            atol,
            rtol_of_terms: bounds.rtol_of_terms,
            allows_cancellation: rtol > 0.0,
            ..wide
        }
    }

    /// For integers that are computed from floats, such as the place of a maximum. One that a tiny change
    /// of the inputs moves has no stable answer.
    pub(super) fn excuse_unstable(bounds: Bounds) -> Bounds {
        Bounds { rtol_of_terms: ANY_MOVEMENT, allows_cancellation: true, ..bounds }
    }
}

/// The root mean square of some of the finite elements.
fn typical_size(array: &Array) -> f64 {
    let some = (0..array.len()).step_by((array.len() / SAMPLED) | 1);
    let sizes = Vec::from_iter(some.map(|at| magnitude(array.get(at))).filter(|it| it.is_finite()));
    let root_of_count = (sizes.len() as f64).sqrt();
    sizes.iter().fold(0.0, |norm, size| (size / root_of_count).hypot(norm))
}
