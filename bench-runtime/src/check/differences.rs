//! Which elements of two arrays lie too far apart.

use opbench_kernels::{Complex64, Scalar};

use super::tolerance::Bounds;
use crate::tensor::Array;

pub(super) struct Differences<'a> {
    pub(super) actual: &'a Array,
    pub(super) expected: &'a Array,
    bounds: Bounds,
    /// For each element, the share of its squared error that large terms explain. From 1 on, it passes.
    /// These are `f32` to save memory.
    excused: Vec<f32>,
}

impl<'a> Differences<'a> {
    pub(super) fn new(actual: &'a Array, expected: &'a Array, bounds: Bounds) -> Self {
        let mut new = Self { actual, expected, bounds, excused: Vec::new() };
        let is_near = |at| new.error(at) <= new.allowed_for_the_value(at);
        new.excused = (0..expected.len()).map(|at| f32::from(is_near(at))).collect();
        new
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

    /// The element that is furthest out of tolerance, and the error that it was allowed.
    pub(super) fn worst(&self) -> Option<(usize, f64)> {
        let excesses = self.out().map(|at| (at, self.error(at) / self.allowed(at), self.error(at)));
        // Of equally bad elements the first is reported, as that is likely where the fault starts.
        let worst = excesses.rev().max_by(|a, b| a.1.total_cmp(&b.1).then(a.2.total_cmp(&b.2)));
        let (at, ..) = worst?;
        Some((at, self.allowed(at)))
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
