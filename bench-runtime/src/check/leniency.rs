//! The wider bounds under which a probe's answer is judged.
//!
//! A tolerance is chosen for the timed data. On other data a right kernel rounds differently, and a fragile
//! one is usually far off. So a probe allows more.

use super::differences::magnitude;
use super::tolerance::Bounds;
use crate::tensor::{Array, Data, Part};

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
    /// Whether the expected answer is the timed one at a smaller scale. Rounding errors then shrink with it.
    is_scaled_down: bool,
}

impl<'a> Leniency<'a> {
    pub(crate) fn new(timed: &'a Data) -> Self {
        Self { timed, keeps_ties: false, is_scaled_down: false }
    }

    pub(crate) fn keeping_ties(self, keeps_ties: bool) -> Self {
        Self { keeps_ties, ..self }
    }

    /// For the answer to inputs that are the timed ones times a power of two, which rounds nothing.
    pub(crate) fn for_scaled(self, expected: &Data) -> Self {
        let is_smaller = |(scaled, timed): (&Part, &Part)| {
            let [scaled, timed] = [scaled, timed].map(Part::values);
            let factor = (typical_size(scaled) / typical_size(timed)).log2().round().exp2();
            let follows = |at| scaled.get(at).to_complex() == timed.get(at).to_complex() * factor;
            factor < 1.0 && scaled.len() == timed.len() && (0..timed.len()).all(follows)
        };
        Self { is_scaled_down: expected.0.iter().zip(&self.timed.0).all(is_smaller), ..self }
    }

    pub(super) fn timed_size(&self, index: usize) -> f64 {
        let timed = self.timed.0.get(index).filter(|_| !self.is_scaled_down);
        timed.map_or(0.0, |part| typical_size(part.values()))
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
