//! The probes that a group goes through after it is timed. Each tries data that a signature allows, and a
//! contender that misses is fragile.

use crate::input::{Layouts, Placement, Variation};
use crate::registry::Weakness::{
    self, Alignment, Extremes, Large, Negative, Offset, Overread, Strides, Ties, Zero,
};
use crate::tensor::{Flavor, Stress};

pub(super) struct Probe {
    /// A miss is put down to the first. A contender that is exempt from any, or known to have it, is not probed.
    pub(super) weaknesses: &'static [Weakness],
    pub(super) data: ProbeData,
    /// Starts the message of a miss.
    pub(super) circumstances: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ProbeData {
    /// Other values, for which an oracle must give the answer.
    Values(Stress),
    /// The timed values, in other places.
    Memory(Placement),
}

impl Probe {
    pub(super) fn layouts(&self) -> Option<Layouts> {
        if let ProbeData::Memory(Placement::Drawn(layouts)) = self.data {
            Some(layouts)
        } else {
            None
        }
    }

    pub(super) fn variation(&self) -> Variation<'static> {
        match self.data {
            ProbeData::Values(stress) => {
                Variation { flavor: Flavor::Stressed(stress), ..Variation::TIMED }
            }
            ProbeData::Memory(placement) => Variation { placement, ..Variation::TIMED },
        }
    }
}

const fn values(
    weaknesses: &'static [Weakness],
    stress: Stress,
    circumstances: &'static str,
) -> Probe {
    Probe { weaknesses, data: ProbeData::Values(stress), circumstances }
}

const fn memory(
    weaknesses: &'static [Weakness],
    placement: Placement,
    circumstances: &'static str,
) -> Probe {
    Probe { weaknesses, data: ProbeData::Memory(placement), circumstances }
}

const fn layouts(draw: u8) -> Probe {
    memory(&[Strides, Alignment], Placement::Drawn(Layouts::draw(draw)), "on another layout")
}

/// Where time is short the later ones are left out, so the likeliest faults come first.
pub(super) const PROBES: &[Probe] = &[
    values(&[Large], Stress::Large, "on large values of both signs"),
    memory(&[Alignment], Placement::Shifted, "on arguments that start off a cache line"),
    memory(
        &[Overread, Alignment],
        Placement::AtPageEnd,
        "with memory that it must not read just past each argument",
    ),
    values(&[Ties], Stress::Ties, "on a few values that repeat"),
    values(&[Negative], Stress::Negative, "on values that are all negative"),
    values(
        &[Extremes, Large, Ties],
        Stress::Extremes,
        "at the ends of the type, or of the declared values",
    ),
    values(&[Offset, Large], Stress::Offset, "on values with a large offset and a small spread"),
    memory(&[Strides], Placement::Stepped, "on views with a gap after each element"),
    values(&[Zero, Ties], Stress::Zero, "on values that are all zero"),
    memory(&[Strides], Placement::Transposed, "on a view whose dimensions are reversed in memory"),
    memory(&[Strides], Placement::Padded, "on views with a gap after each row"),
    values(
        &[Negative, Offset, Large],
        Stress::NegativeOffset,
        "on values that are all far below zero",
    ),
    memory(
        &[Overread],
        Placement::NearPageEnd,
        "with memory that it must not read past each argument's last cache line",
    ),
    memory(
        &[Overread],
        Placement::AtPageStart,
        "with memory that it must not read just before each argument",
    ),
    values(&[Extremes, Negative, Large, Ties], Stress::Lowest, "on the lowest values of the type"),
    values(&[Extremes, Large, Ties], Stress::Highest, "on the highest values of the type"),
    layouts(0),
    layouts(1),
    layouts(2),
    layouts(3),
    layouts(4),
    layouts(5),
];
