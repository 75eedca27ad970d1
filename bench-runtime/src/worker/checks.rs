//! The checks that a group goes through before it is timed. Each calls the contenders on one variation of
//! the inputs, and one that misses is wrong.

use crate::input::{Rewrite, Variation};
use crate::tensor::Flavor;

pub(super) struct GroupCheck {
    pub(super) stage: Stage,
    pub(super) variation: Variation<'static>,
    pub(super) applies: fn(&Clues) -> bool,
    /// Whether tolerances grow with the number of terms in a sum.
    pub(super) allows_for_long_sums: bool,
    /// Whether a backward pass is also compared with differences of its forward function.
    pub(super) checks_gradients: bool,
    /// Added to the message of a failure.
    pub(super) circumstances: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Calls every selected contender, even with nothing to compare. Then calls it again on other poison.
    First,
    OtherData,
}

/// What has been learnt about a group, which decides the later checks.
#[derive(Clone, Copy, Default)]
pub(super) struct Clues {
    /// A contender that passed has an input that does not declare its `values`.
    pub(super) has_default_values: bool,
    /// An output sums so many terms that a missing one would be within the tolerance.
    pub(super) has_long_sum: bool,
    /// An output is near zero because its terms cancel, which could hide an error.
    pub(super) has_cancelled: bool,
}

const TIMED_DATA: GroupCheck = GroupCheck {
    stage: Stage::First,
    variation: Variation::TIMED,
    applies: |_| true,
    allows_for_long_sums: true,
    checks_gradients: true,
    circumstances: "",
};

const SIGNED_DATA: GroupCheck = GroupCheck {
    stage: Stage::OtherData,
    variation: Variation { flavor: Flavor::Signed, ..Variation::TIMED },
    applies: |clues| clues.has_default_values,
    circumstances: "\nThis was on signed data with zeros. If the op is not meant for that, declare the inputs' `values`.",
    ..TIMED_DATA
};

const THINNED_DATA: GroupCheck = GroupCheck {
    variation: Variation { flavor: Flavor::Thinned, ..Variation::TIMED },
    applies: |clues| clues.has_default_values && clues.has_long_sum,
    allows_for_long_sums: false,
    ..SIGNED_DATA
};

const TILTED_DATA: GroupCheck = GroupCheck {
    stage: Stage::OtherData,
    variation: Variation { rewrite: Some(Rewrite::Tilt), ..Variation::TIMED },
    applies: |clues| clues.has_cancelled,
    checks_gradients: false,
    circumstances: "\nThis was with the negative inputs divided by 16, so that the terms would not cancel.",
    ..TIMED_DATA
};

pub(super) const CHECKS: &[GroupCheck] = &[TIMED_DATA, SIGNED_DATA, THINNED_DATA, TILTED_DATA];
