//! Eight sums side by side, for any element type.

#[cfg_attr(target_arch = "x86_64", path = "avx2.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(crate) mod native;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod registers;

use std::array;

use crate::Element;

pub(crate) const LANES: usize = 8;

/// [`LANES`] values of the type `S`.
///
/// The first vector of a type comes from [`with_vector`], and all others from methods. So a vector
/// proves that the CPU has its instructions, and the methods are safe.
pub(crate) trait Vector<S: Element>: Copy {
    /// A new vector of these values, converted.
    fn load<T: Element>(self, lanes: &[T; LANES]) -> Self;
    fn lanes(self) -> [S; LANES];
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// `self + a * b`, rounded once where that is one instruction.
    fn add_product(self, a: Self, b: Self) -> Self;
    /// The first `count` lanes, followed by zeros even in place of NaN.
    fn first(self, count: usize) -> Self;
    /// The sum of the lanes.
    fn total(self) -> S;
    /// In each lane, the sum of one vector's lanes. That takes fewer shuffles than eight lone sums.
    fn totals(vectors: &[Self; LANES]) -> Self;
}

/// Runs `$body` with `$zero` bound to a vector of zeros of the best type for `$sum` at a SIMD level.
///
/// Only inlined code gets the level's instructions, so mark what it calls `#[inline(always)]`.
macro_rules! with_vector {
    ($simd:expr, $sum:ty, $zero:ident => $body:expr) => {
        'chosen: {
            use $crate::simd::vector;
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            if const { matches!(<$sum>::DTYPE, $crate::DType::F32) } {
                if let Some($zero) = vector::native::singles($simd) {
                    break 'chosen vector::native::run(
                        $zero,
                        #[inline(always)]
                        || $body,
                    );
                }
            } else if const { matches!(<$sum>::DTYPE, $crate::DType::F64) } {
                if let Some($zero) = vector::native::doubles($simd) {
                    break 'chosen vector::native::run(
                        $zero,
                        #[inline(always)]
                        || $body,
                    );
                }
            }
            let $zero = vector::Plain([<$sum>::ZERO; vector::LANES]);
            if const { matches!(<$sum>::DTYPE, $crate::DType::F32 | $crate::DType::F64) } {
                $body
            } else {
                $simd.at_most_avx2().run(
                    #[inline(always)]
                    || $body,
                )
            }
        }
    };
}
pub(crate) use with_vector;

/// A vector in plain code, for the compiler to make the most of.
#[derive(Clone, Copy)]
pub(crate) struct Plain<S>(pub(crate) [S; LANES]);

impl<S: Element> Vector<S> for Plain<S> {
    #[inline(always)]
    fn load<T: Element>(self, lanes: &[T; LANES]) -> Self {
        Self(cast_lanes(lanes))
    }

    #[inline(always)]
    fn lanes(self) -> [S; LANES] {
        self.0
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(array::from_fn(|lane| self.0[lane].plus(other.0[lane])))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(array::from_fn(|lane| self.0[lane].times(other.0[lane])))
    }

    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        self.plus(a.times(b))
    }

    #[inline(always)]
    fn first(self, count: usize) -> Self {
        Self(array::from_fn(|lane| if lane < count { self.0[lane] } else { S::ZERO }))
    }

    #[inline(always)]
    fn total(self) -> S {
        self.0.into_iter().fold(S::ZERO, S::plus)
    }

    #[inline(always)]
    fn totals(vectors: &[Self; LANES]) -> Self {
        Self(array::from_fn(|lane| vectors[lane].total()))
    }
}

/// Converts each lane, at no cost if the types are the same.
#[inline(always)]
pub(crate) fn cast_lanes<S: Element, T: Element>(lanes: &[S; LANES]) -> [T; LANES] {
    match (lanes as &dyn std::any::Any).downcast_ref() {
        Some(same) => *same,
        None => array::from_fn(|lane| lanes[lane].cast()),
    }
}
