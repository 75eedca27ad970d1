//! Changes to the inputs that tell a cancelling sum from a wrong one.

use opbench_kernels::{DType, Scalar};
use rand::RngExt;

use crate::base::Seed;
use crate::tensor::Array;

/// That of `bf16`. More would change the signs of 8-bit floats.
const LARGEST: f64 = 0.125;

/// A small random relative change to every input value.
pub(crate) struct Nudge {
    /// The standard deviation of the change.
    pub(super) size: f64,
    round: u64,
    /// Whether equal values get the same change.
    keeps_ties: bool,
    /// Whether every change is the opposite of that of its round.
    is_mirrored: bool,
}

impl Nudge {
    /// Large enough to survive rounding to `dtype`, and small enough for most functions to respond in
    /// proportion.
    pub(super) fn new(dtype: Option<DType>, round: u64) -> Self {
        let epsilon = dtype.and_then(DType::epsilon).unwrap_or(0.0);
        Self {
            size: (16.0 * epsilon).clamp(1e-3, LARGEST),
            round,
            keeps_ties: false,
            is_mirrored: false,
        }
    }

    /// The least change that survives rounding. On data with a large offset, more would drown its spread.
    pub(super) fn finest(dtype: Option<DType>, round: u64, keeps_ties: bool) -> Self {
        let epsilon = dtype.and_then(DType::epsilon).unwrap_or(f64::EPSILON);
        Self { size: (16.0 * epsilon).min(LARGEST), round, keeps_ties, is_mirrored: false }
    }

    /// Changes of about as much as a kernel's own roundings, in opposite pairs. So one of each pair takes a value
    /// across any threshold that is near it.
    pub(super) fn roundings(dtype: DType) -> impl Iterator<Item = Self> {
        // Kernels on the 16-bit types compute in `f32`.
        let epsilon = dtype.epsilon().unwrap_or(0.0).min(f32::EPSILON.into());
        (0..8).map(move |count: u64| Self {
            size: (16 << (count / 2)) as f64 * epsilon,
            round: count / 2,
            keeps_ties: true,
            is_mirrored: count % 2 == 1,
        })
    }

    /// Changes that break ties, and are too small to move a sum of whole numbers by much.
    pub(crate) fn tie_breaks() -> impl Iterator<Item = Self> {
        (0..8).map(|round| Self { size: 0.0, round, keeps_ties: false, is_mirrored: false })
    }

    pub(crate) fn apply(&self, values: &mut Array, seed: Seed) {
        let Some(epsilon) = values.dtype.epsilon() else { return };
        let mut random = seed.with_text("nudge").with(self.round).random();
        // The change is drawn from a range. With just plus or minus, cancelling terms would often move alike.
        let reach = 3_f64.sqrt() * self.size.max(epsilon);
        let sign = if self.is_mirrored { -1.0 } else { 1.0 };
        for at in 0..values.len() {
            let value = values.get(at).to_complex();
            let change = match self.keeps_ties {
                true => reach * (2.0 * Seed(self.round).with(value.re.to_bits()).fraction() - 1.0),
                false => random.random_range(-reach..reach),
            };
            values.set(at, Scalar::Complex(value * (1.0 + sign * change)));
        }
    }
}

/// Shrinks the negative values among floats of both signs, so that their sums no longer cancel. They stay
/// within the range that they had.
pub(crate) fn tilt(values: &mut Array) {
    let has = |sign: f64| (0..values.len()).any(|at| sign * values.get(at).to_complex().re > 0.0);
    if values.dtype.epsilon().is_none() || !has(1.0) || !has(-1.0) {
        return;
    }
    for at in 0..values.len() {
        let value = values.get(at).to_complex();
        if value.re < 0.0 {
            values.set(at, Scalar::Complex(value / 16.0));
        }
    }
}
