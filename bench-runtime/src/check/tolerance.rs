use opbench_kernels::DType;

use crate::base::{Result, ensure};
use crate::tensor::Array;

/// How far a value may lie from the expected one: `atol + rtol x scale`.
///
/// With an `atol`, the scale is the expected value's magnitude, as in NumPy. Without one, it is the
/// magnitude that the value would have without cancellation, so that a sum which happens to come out
/// near zero is not held to an impossible standard. An `rtol` or `atol` of 0, given alone, means exact.
/// Integers are exact unless a tolerance is given. [`Self::norm_rtol`] bounds the output as a whole.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[must_use]
pub struct Tolerance {
    rtol: Option<f64>,
    atol: Option<f64>,
    norm_rtol: Option<f64>,
}

/// Adding `n` equal terms one by one in `f32` can be off by `2e-8 n`, which is the base tolerance at this `n`.
const LONG_SUM: usize = 5000;
/// Longer plain sums drift so far that allowing for them would let real errors pass.
const LONGEST_SUM: usize = 1 << 16;
/// Relative to its terms, a sum drifts this many times faster if all terms of one sign come first.
const BY_SIGN: usize = 3;

impl Tolerance {
    /// The default for the element type: 3e-2 for `bf16`, 4e-3 for `f16`, 1e-4 for `f32`, 1e-10 for `f64`.
    /// For long reductions the last two grow, to 13 times as much at 2^16 terms and no further.
    /// The 8-bit floats get one unit in the last place.
    pub const DEFAULT: Self = Self { rtol: None, atol: None, norm_rtol: None };
    /// No difference at all.
    pub const EXACT: Self = Self::DEFAULT.rtol(0.0).atol(0.0);

    /// Sets the relative tolerance.
    pub const fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol), ..self }
    }

    /// Sets the absolute tolerance.
    pub const fn atol(self, atol: f64) -> Self {
        Self { atol: Some(atol), ..self }
    }

    /// Bounds the norm of the error, relative to the norm of the expected output. This suits quantized
    /// kernels. Single elements are then checked only if `rtol` or `atol` is set too.
    pub const fn norm_rtol(self, norm_rtol: f64) -> Self {
        Self { norm_rtol: Some(norm_rtol), ..self }
    }

    /// What matrix products are held to: 1e-5 in single precision, 1e-10 in double.
    pub const fn matrix_product(dtype: DType) -> Self {
        match dtype {
            DType::F32 | DType::C64 => Self::DEFAULT.rtol(1e-5),
            DType::F64 | DType::C128 => Self::DEFAULT.rtol(1e-10),
            _ => Self::DEFAULT,
        }
    }

    /// This tolerance, or the other if this one is the default.
    pub(crate) fn or(self, other: Self) -> Self {
        if self == Self::DEFAULT { other } else { self }
    }

    /// Whether it bounds the output as a whole, as that of a quantized kernel does.
    pub(crate) fn bounds_the_norm(self) -> bool {
        self.norm_rtol.is_some()
    }

    /// Whether it asks for no difference at all, in any type.
    pub(super) fn is_exact(self) -> bool {
        self.rtol.or(self.atol).is_some()
            && self.rtol.unwrap_or(0.0) + self.atol.unwrap_or(0.0) == 0.0
    }

    /// Whether zeros would pass for this output, which is not all zeros.
    pub(super) fn passes_zeros_for(self, expected: &Array) -> bool {
        let (atol, rtol) = (self.atol.unwrap_or(0.0), self.rtol.unwrap_or(0.0));
        (atol > 0.0 || rtol >= 1.0)
            && expected.all(|value| !value.is_finite() || value.abs() <= atol + rtol * value.abs())
            && !expected.all(|value| value == 0.0 || !value.is_finite())
    }

    /// An op's tolerance, for a rival that works in a narrower float type. It is no tighter than that type's default.
    pub(crate) fn widened_for(self, dtype: DType) -> Self {
        let least = Self::DEFAULT.bounds(dtype, 1).map_or(0.0, |bounds| bounds.rtol);
        let checks_elements = self.norm_rtol.is_none() || self.rtol.or(self.atol).is_some();
        // An `atol` was chosen for the other type, and would rule out the allowance for cancellation.
        Self {
            rtol: checks_elements.then(|| self.rtol.unwrap_or(0.0).max(least)),
            atol: None,
            norm_rtol: self.norm_rtol.map(|bound| bound.max(least)),
        }
    }

    /// The bounds for values of this type, each of which sums about `terms` numbers.
    pub(crate) fn bounds(self, dtype: DType, terms: usize) -> Result<Bounds> {
        for given in [self.rtol, self.atol, self.norm_rtol].into_iter().flatten() {
            let is_valid = given.is_finite() && given >= 0.0;
            ensure!(is_valid, "a tolerance must be finite and not negative, but it is {given}");
        }
        // The second number allows for results that underflow.
        let (base, tiny) = match dtype {
            _ if self.rtol.is_none() && self.atol == Some(0.0) => (0.0, 0.0),
            DType::F8E4M3 => (0.13, 2_f64.powi(-9)),
            DType::F8E5M2 => (0.26, 2_f64.powi(-16)),
            DType::Bf16 => (3e-2, f32::MIN_POSITIVE.into()),
            DType::F16 => (4e-3, 2_f64.powi(-23)),
            DType::F32 | DType::C64 => (1e-4, f32::MIN_POSITIVE.into()),
            DType::F64 | DType::C128 => (1e-10, f64::MIN_POSITIVE),
            _ => (0.0, 0.0),
        };
        // The narrow types add up in `f32`, whose drift is below their own rounding.
        let terms = if dtype.size() > 2 { terms.min(LONGEST_SUM) } else { 1 };
        let [rtol, rtol_of_terms] = [terms, BY_SIGN * terms]
            .map(|terms| self.rtol.unwrap_or(base * (terms as f64 / LONG_SUM as f64).max(1.0)));
        let atol = self.atol.unwrap_or(if rtol > 0.0 { tiny } else { 0.0 });
        let allows_cancellation = self.atol.is_none() && rtol > 0.0 && dtype.epsilon().is_some();
        let checks_elements = self.norm_rtol.is_none() || self.rtol.or(self.atol).is_some();
        let norm_rtol = self.norm_rtol;
        let noise = rtol.min(base) / 4.0;
        Ok(Bounds {
            rtol,
            rtol_of_terms,
            noise,
            atol,
            allows_cancellation,
            norm_rtol,
            checks_elements,
        })
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) rtol: f64,
    /// Relative to the root of the sum of the terms' squares.
    pub(crate) rtol_of_terms: f64,
    /// Relative to the size of an element's neighbours.
    pub(super) noise: f64,
    pub(crate) atol: f64,
    pub(crate) allows_cancellation: bool,
    pub(crate) norm_rtol: Option<f64>,
    pub(super) checks_elements: bool,
}

impl Bounds {
    pub(super) fn times(self, factor: f64) -> Self {
        Self {
            rtol: factor * self.rtol,
            rtol_of_terms: factor * self.rtol_of_terms,
            atol: factor * self.atol,
            // From 1 on, an output of zeros would pass.
            norm_rtol: self.norm_rtol.map(|bound| (factor * bound).min(0.9).max(bound)),
            ..self
        }
    }
}

/// How large the inputs are, which hints at the length of a reduction.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Extent {
    /// The stored values of the largest input.
    pub(crate) values: usize,
    pub(crate) longest_dim: usize,
}

impl Extent {
    /// Counts in an input of this shape, which stores this many values.
    pub(crate) fn with(self, shape: &[usize], values: usize) -> Self {
        let longest_dim = shape.iter().max().map_or(0, |&size| size.min(values));
        Self { values: self.values.max(values), longest_dim: self.longest_dim.max(longest_dim) }
    }

    /// About how many terms each of this many output values may sum. The ratio of the sizes alone would
    /// miss a matrix product, whose outputs share their terms.
    pub(crate) fn terms(self, outputs: usize) -> usize {
        if outputs < self.values { self.longest_dim.max(self.values / outputs.max(1)) } else { 1 }
    }
}

/// The type with the least precision. Exact types count only if all are.
pub(crate) fn coarsest(dtypes: impl IntoIterator<Item = DType>) -> Option<DType> {
    let epsilon = |dtype: &DType| dtype.epsilon().unwrap_or(0.0);
    dtypes.into_iter().max_by(|a, b| epsilon(a).total_cmp(&epsilon(b)))
}
