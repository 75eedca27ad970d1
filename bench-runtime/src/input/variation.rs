//! How the arguments of one call of a check differ from those that are timed.

use opbench_kernels::{DType, Scalar};

use super::alteration::Alteration;
use super::description::{Description, End};
use super::layout::Layouts;
use super::packing::Packing;
use crate::base::Seed;
use crate::tensor::{Array, Flavor, Freedom};

/// Changes the stored values of the argument with this name, in the type in which they are passed.
type Adjust<'a> = &'a dyn Fn(&str, &mut Array, Seed);

#[derive(Clone, Copy)]
pub(crate) struct Variation<'a> {
    pub(crate) flavor: Flavor,
    pub(crate) poison_round: usize,
    /// Applied in the type in which the values are drawn, so that a reference gets the very same ones.
    pub(crate) rewrite: Option<Rewrite>,
    /// The one input that the flavor and the rewrite are for, unless they are for all.
    pub(crate) only: Option<&'static str>,
    pub(crate) adjust: Option<Adjust<'a>>,
    /// Whether a reference that takes a sparse input as dense gets its duplicates summed in the drawn type,
    /// with that type's rounding and overflow.
    pub(crate) sums_as_drawn: bool,
    /// In place of the conversions of the case whose inputs are built, those of the case that it is the oracle of.
    pub(crate) conversions: Option<&'a [Conversion]>,
    pub(crate) placement: Placement,
    pub(crate) sharing: Sharing,
    /// Whether mutable buffers on the GPU get a margin in front. The function cannot free them then.
    pub(crate) has_mutable_windows: bool,
}

impl Variation<'_> {
    pub(crate) const TIMED: Self = Self {
        flavor: Flavor::Plain,
        poison_round: 0,
        rewrite: None,
        only: None,
        adjust: None,
        sums_as_drawn: false,
        conversions: None,
        placement: Placement::Plain,
        sharing: Sharing::Rivals,
        has_mutable_windows: false,
    };
}

/// An input that a rival takes in another float type than its op has, or a tensor that it packs.
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    pub(crate) input: &'static str,
    /// The type in which its values are drawn.
    pub(crate) from: DType,
    pub(crate) to: DType,
    pub(crate) packing: Option<Packing>,
}

impl Conversion {
    pub(crate) fn is_possible(from: DType, to: DType) -> bool {
        from.epsilon().is_some() && to.epsilon().is_some() && from.is_complex() == to.is_complex()
    }

    /// Whether values can change. Each 16-bit type holds some that the other does not.
    pub(crate) fn rounds(&self) -> bool {
        self.packing.is_some() || (self.to != self.from && self.to.size() <= self.from.size())
    }

    /// Whether what is left of a tensor after one of the two passes the other unchanged.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let are_packed_alike = match (self.packing, other.packing) {
            (Some(ours), Some(theirs)) => ours.is_like(&theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        (self.input, self.to) == (other.input, other.to) && are_packed_alike
    }

    /// One that leaves the input as the op has it.
    pub(crate) fn undone(self) -> Self {
        Self { to: self.from, packing: None, ..self }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Rewrite {
    /// Shrinks the negative values, so that sums no longer cancel.
    Tilt,
    Edit(Edit),
    Alter(Alteration),
    /// Repeats the values along one dimension, with a stride of 0.
    Broadcast(End),
}

/// Where the arguments lie in memory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    Plain,
    /// Each starts another odd number of elements past its usual place.
    Shifted,
    /// Every other view has its dimensions in reverse order in memory.
    Transposed,
    /// Views have a gap after each element.
    Stepped,
    /// Views have a gap after each step along their outermost dimension.
    Padded,
    /// Some views have negative strides.
    Reversed(Reversal),
    /// Each view has a random order, steps and offset.
    Drawn(Layouts),
    /// Each ends where a page starts that cannot be read.
    AtPageEnd,
    /// Each ends as near to such a page as its alignment allows.
    NearPageEnd,
    /// Each starts where such a page ends.
    AtPageStart,
}

/// If all views were reversed alike, a kernel that reads them in the order of memory could still be right.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reversal {
    /// All dimensions of the first tensor, the third, and so on.
    Even,
    /// The last dimension of the others.
    Odd,
    /// The first dimension of each.
    Outermost,
}

impl Placement {
    pub(crate) fn has_fences(self) -> bool {
        matches!(self, Self::AtPageEnd | Self::NearPageEnd | Self::AtPageStart)
    }
}

/// Who else gets the very same memory for an input.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    Rivals,
    /// The contender's own later calls.
    Itself,
    Nobody,
}

/// A change to some of one input's values, which a kernel that remembers its answer would miss.
///
/// Each new value depends on the old one alone. So the edit has the same effect on the drawn values as on
/// a built argument, whatever its format and strides.
#[derive(Clone, Copy)]
pub(crate) struct Edit {
    pub(crate) input: &'static str,
    /// About which share of the distinct values changes.
    pub(crate) share: f64,
    /// Whether the new values lie near the top of the range, or near its bottom. Either moves a sum.
    pub(crate) raises: bool,
    pub(crate) seed: Seed,
}

impl Edit {
    pub(crate) fn variation(self) -> Variation<'static> {
        Variation {
            rewrite: Some(Rewrite::Edit(self)),
            sharing: Sharing::Nobody,
            ..Variation::TIMED
        }
    }

    /// Whether an input of this kind can be edited at all.
    pub(crate) fn applies_to(description: &Description, dtype: DType) -> bool {
        let is_float_file =
            matches!(description, Description::File(_)) && dtype.epsilon().is_some();
        is_float_file || description.freedom(dtype) != Freedom::Fixed
    }

    pub(crate) fn apply(self, values: &mut Array, description: &Description) {
        let is_float = values.dtype.epsilon().is_some();
        let (low, high) = match description.freedom(values.dtype) {
            // Duplicates in a file may have been summed by now. Only a factor has the same effect then.
            _ if is_float && matches!(description, Description::File(_)) => return halve(values),
            Freedom::Fixed => return,
            Freedom::Within(low, high) => (low, high),
            // A little beyond the timed range, so that a maximum changes too.
            Freedom::Any if is_float => (0.0, 1.25),
            Freedom::Any if values.dtype == DType::Bool => (0.0, 1.0),
            Freedom::Any => (1.0, 126.0),
        };
        // The top of a range may be excluded from it. The bottom is not, and a minimum moves only very near it.
        let (near, far, gap) = if self.raises { (high, low, 0.01) } else { (low, high, 1e-6) };
        let mut chunk = [0.0; 512];
        for start in (0..values.len()).step_by(chunk.len()) {
            values.read_reals(start, &mut chunk);
            for (at, &old) in (start..values.len()).zip(&chunk) {
                let hash = self.seed.with(old.to_bits());
                // Gaps and padding hold NaN.
                if hash.fraction() < self.share && old.is_finite() {
                    let new = near + (far - near) * (gap + hash.with(1).fraction().powi(4) / 4.0);
                    values.set(at, Scalar::Real(if is_float { new } else { new.round() }));
                }
            }
        }
    }
}

fn halve(values: &mut Array) {
    (0..values.len())
        .for_each(|at| values.set(at, Scalar::Complex(values.get(at).to_complex() / 2.0)));
}
