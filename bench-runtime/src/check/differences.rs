//! Which elements of two arrays lie too far apart.

use opbench_kernels::{Complex64, DType, Scalar};

use super::tolerance::Bounds;
use crate::tensor::Array;

/// How far an answer lies from the expected one. With several outputs, each number is the largest.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Deviation {
    /// The absolute error of the worst element.
    pub(crate) worst: f64,
    /// The norm of the error over the norm of the expected output.
    pub(crate) norm: f64,
    /// The largest error in units in the last place of the answer's type. 0 if that is no float type.
    pub(crate) ulps: f64,
}

impl Deviation {
    pub(super) fn max(self, other: Self) -> Self {
        Self {
            worst: self.worst.max(other.worst),
            norm: self.norm.max(other.norm),
            ulps: self.ulps.max(other.ulps),
        }
    }
}

pub(super) struct Differences<'a> {
    pub(super) actual: &'a Array,
    pub(super) expected: &'a Array,
    pub(super) bounds: Bounds,
    /// For each element, the share of its squared error that large terms explain. From 1 on, it passes.
    /// To save memory these are `f32`, and there are none if all elements pass at once.
    excused: Vec<f32>,
    worst_error: f64,
    worst_ulps: f64,
    pub(super) error_norm: f64,
    pub(super) expected_norm: f64,
}

impl<'a> Differences<'a> {
    pub(super) fn new(actual: &'a Array, expected: &'a Array, bounds: Bounds) -> Self {
        let (mut excused, mut at) = (Vec::new(), 0);
        let [mut worst_error, mut worst_ulps, mut errors, mut sizes] = [0.0_f64; 4];
        let spacing = Spacing::of(actual.dtype);
        for_each_error(actual, expected, |error, size| {
            let size = if size.is_finite() { size } else { 0.0 };
            if error > bounds.atol + bounds.rtol * size {
                excused.resize(expected.len(), 1.0);
                excused[at] = 0.0;
            }
            // Zero has no last place.
            if let Some(ulp) = spacing.filter(|_| size > 0.0).map(|it| it.at(size))
                && error > worst_ulps * ulp
            {
                worst_ulps = error / ulp;
            }
            if error.is_infinite() {
                worst_ulps = f64::INFINITY;
            }
            worst_error = worst_error.max(error);
            errors += error * error;
            sizes += size * size;
            at += 1;
        });
        let [error_norm, expected_norm] = [errors, sizes].map(f64::sqrt);
        Self {
            actual,
            expected,
            bounds,
            excused,
            worst_error,
            worst_ulps,
            error_norm,
            expected_norm,
        }
    }

    pub(super) fn deviation(&self) -> Deviation {
        let norm = if self.error_norm == 0.0 { 0.0 } else { self.error_norm / self.expected_norm };
        Deviation { worst: self.worst_error, norm, ulps: self.worst_ulps }
    }

    pub(super) fn error(&self, at: usize) -> f64 {
        distance(self.actual.get(at), self.expected.get(at))
    }

    fn allowed_for_the_value(&self, at: usize) -> f64 {
        let size = magnitude(self.expected.get(at));
        self.bounds.atol + if size.is_finite() { self.bounds.rtol * size } else { 0.0 }
    }

    fn allowed(&self, at: usize) -> f64 {
        // For an infinite error the product is NaN, which `max` leaves out.
        self.allowed_for_the_value(at).max(self.error(at) * f64::from(self.excused[at]).sqrt())
    }

    /// The elements that are out of tolerance so far.
    pub(super) fn out(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.excused.len()).filter(|&at| self.excused[at] < 1.0)
    }

    /// Counts in an estimate of the size of each element's terms. The weights of all estimates sum to 1.
    pub(super) fn widen(&mut self, size: impl Fn(usize) -> f64, weight: f64) {
        for at in 0..self.excused.len() {
            if self.excused[at] < 1.0 && size(at).is_finite() {
                let share = self.bounds.rtol_of_terms * size(at) / self.error(at);
                self.excused[at] += (weight * share * share) as f32;
            }
        }
    }

    /// Passes each element that another right answer explains: it matches that one, or is a whole number that
    /// is off by one in the direction of it.
    pub(super) fn excuse_by(&mut self, other: &Array) {
        for at in 0..self.excused.len() {
            let [got, wanted, moved] = [self.actual, self.expected, other].map(|it| it.get(at));
            let error = distance(got, moved);
            let is_a_step = self.actual.dtype.epsilon().is_none()
                && self.error(at) == 1.0
                && error < distance(wanted, moved);
            if error <= self.allowed_for_the_value(at) || is_a_step {
                self.excused[at] = 1.0;
            }
        }
    }

    /// The element that is furthest out of tolerance, and the error that it was allowed.
    pub(super) fn worst(&self) -> Option<(usize, f64)> {
        let excesses = self.out().map(|at| (at, self.error(at) / self.allowed(at), self.error(at)));
        // Of equally bad elements the first is reported, as that is likely where the fault starts.
        let worst = excesses.rev().max_by(|a, b| a.1.total_cmp(&b.1).then(a.2.total_cmp(&b.2)));
        let (at, ..) = worst?;
        Some((at, self.allowed(at)))
    }
}

/// The distances between the neighbouring values of a float type.
#[derive(Clone, Copy)]
pub(crate) struct Spacing {
    epsilon: f64,
    least_normal: f64,
}

impl Spacing {
    pub(crate) fn of(dtype: DType) -> Option<Self> {
        let least_normal = match dtype {
            DType::F8E4M3 => 1.0 / 64.0,
            DType::F16 | DType::F8E5M2 => opbench_kernels::f16::MIN_POSITIVE.to_f64(),
            DType::F64 | DType::C128 => f64::MIN_POSITIVE,
            _ => f32::MIN_POSITIVE.into(),
        };
        dtype.epsilon().map(|epsilon| Self { epsilon, least_normal })
    }

    /// One unit in the last place of a value of this magnitude.
    pub(crate) fn at(self, size: f64) -> f64 {
        let exponent = size.max(self.least_normal).to_bits() & f64::INFINITY.to_bits();
        self.epsilon * f64::from_bits(exponent)
    }
}

/// Calls `visit` with each element's error and expected magnitude.
pub(super) fn for_each_error(actual: &Array, expected: &Array, mut visit: impl FnMut(f64, f64)) {
    let fits_f64 =
        |it: &Array| !it.dtype.is_complex() && !matches!(it.dtype, DType::I64 | DType::U64);
    if !fits_f64(actual) || !fits_f64(expected) {
        let pairs = (0..expected.len()).map(|at| (actual.get(at), expected.get(at)));
        return pairs.for_each(|(got, wanted)| visit(distance(got, wanted), magnitude(wanted)));
    }
    let [mut got, mut wanted] = [[0.0; 512]; 2];
    for start in (0..expected.len()).step_by(got.len()) {
        actual.read_reals(start, &mut got);
        expected.read_reals(start, &mut wanted);
        for (&got, &wanted) in got.iter().zip(&wanted).take(expected.len() - start) {
            let error = (got - wanted).abs();
            let unusual = || distance(Scalar::Real(got), Scalar::Real(wanted));
            visit(if error.is_finite() { error } else { unusual() }, wanted.abs());
        }
    }
}

pub(super) fn magnitude(value: Scalar) -> f64 {
    match value.to_complex() {
        Complex64 { re, im: 0.0 } => re.abs(),
        value => value.norm(),
    }
}

/// NaN is the same as NaN, and infinitely far from all else.
pub(super) fn distance(actual: Scalar, expected: Scalar) -> f64 {
    let (got, wanted) = (actual.to_complex(), expected.to_complex());
    match (actual, expected) {
        (Scalar::Int(got), Scalar::Int(wanted)) => got.abs_diff(wanted) as f64,
        _ if got == wanted || (got.is_nan() && wanted.is_nan()) => 0.0,
        _ if got.is_finite() && wanted.is_finite() => magnitude(Scalar::Complex(got - wanted)),
        _ => f64::INFINITY,
    }
}
