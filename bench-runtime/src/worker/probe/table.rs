//! The probes that a group goes through after it is timed. Each tries something that a signature allows.

use crate::input::Alteration::{
    self, Bottom, Dip, Lowered, Peak, Run, Scaled, Stretched, Sunk, Top,
};
use crate::input::{End, Layouts, Place, Placement, Reversal, Rewrite, Spot, Variation};
use crate::registry::Weakness::{self, *};
use crate::tensor::{self, Flavor, Stress};

use Change::{Altered, Broadcast, Drawn, Rearranged};

pub(super) struct Probe {
    /// A miss is put down to the first. A contender that is exempt from any, or known to have it, is not probed.
    pub(super) weaknesses: &'static [Weakness],
    pub(super) method: Method,
    /// Starts the message of a miss.
    pub(super) circumstances: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Method {
    /// Each change in turn, to all inputs at once. An oracle must give the answer.
    Values(&'static [Change]),
    /// The same, for a contender on whose answer most single elements have no bearing.
    Sweep(&'static [Change]),
    /// The same, to one input at a time. If the oracle has no answer for one change, the later ones are left out.
    EachInput(&'static [Change]),
    /// The timed values, in other places.
    Memory(Placement),
    Nan,
    Bias,
    Terms,
    Threads,
    History,
}

/// How the values of a probe come about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Drawn(Stress),
    Altered(Alteration),
    Rearranged(tensor::Rows),
    Broadcast(End),
}

impl Change {
    pub(super) fn variation(self, only: Option<&'static str>) -> Variation<'static> {
        let plain = Variation { only, ..Variation::TIMED };
        match self {
            Drawn(stress) => Variation { flavor: Flavor::Stressed(stress), ..plain },
            Rearranged(rows) => Variation { flavor: Flavor::Rearranged(rows), ..plain },
            Altered(it) => Variation { rewrite: Some(Rewrite::Alter(it)), ..plain },
            Broadcast(end) => Variation { rewrite: Some(Rewrite::Broadcast(end)), ..plain },
        }
    }
}

impl Probe {
    pub(super) fn layouts(&self) -> Option<Layouts> {
        let Method::Memory(Placement::Drawn(layouts)) = self.method else { return None };
        Some(layouts)
    }
}

const fn probe(
    weaknesses: &'static [Weakness],
    method: Method,
    circumstances: &'static str,
) -> Probe {
    Probe { weaknesses, method, circumstances }
}

const fn values(
    weaknesses: &'static [Weakness],
    changes: &'static [Change],
    circumstances: &'static str,
) -> Probe {
    probe(weaknesses, Method::Values(changes), circumstances)
}

const fn memory(
    weaknesses: &'static [Weakness],
    placement: Placement,
    circumstances: &'static str,
) -> Probe {
    probe(weaknesses, Method::Memory(placement), circumstances)
}

const fn reversed(which: Reversal) -> Probe {
    memory(&[Strides], Placement::Reversed(which), "on views with negative strides")
}

const fn layouts(draw: u8) -> Probe {
    memory(&[Strides, Alignment], Placement::Drawn(Layouts::draw(draw)), "on another layout")
}

/// A vector loop and its tail may treat NaN differently, and a maximum may keep it only if it comes last.
pub(super) const NANS: [Change; 4] = [
    Altered(Run(f64::NAN, Place::One(Spot::At(0)))),
    Altered(Run(f64::NAN, Place::One(Spot::FromEnd(0)))),
    Altered(Run(f64::NAN, Place::One(Spot::Drawn(0)))),
    Altered(Alteration::FaintNan(Spot::Drawn(1))),
];

/// Both sides of the edges between vectors, blocks and the halves of two threads, and a sample.
const SPOTS: [Spot; 24] = {
    use Spot::{At, BeforeMiddle, BeforeTail, Drawn, FromEnd};
    #[rustfmt::skip]
    let all = [
        At(1), At(7), At(8), At(63), At(64), At(255), At(256), FromEnd(1),
        BeforeTail(8, 0), BeforeTail(8, 1), BeforeTail(64, 0), BeforeTail(64, 1), BeforeMiddle(0), BeforeMiddle(1),
        Drawn(0), Drawn(1), Drawn(2), Drawn(3), Drawn(4), Drawn(5), Drawn(6), Drawn(7), Drawn(8), Drawn(9),
    ];
    all
};

const fn at_every_spot(is_peak: bool) -> [Change; SPOTS.len()] {
    let (mut all, mut at) = ([Altered(Top); SPOTS.len()], 0);
    while at < SPOTS.len() {
        all[at] = Altered(if is_peak { Peak(SPOTS[at]) } else { Dip(SPOTS[at]) });
        at += 1;
    }
    all
}

const FIRST: Spot = Spot::At(0);
const LAST: Spot = Spot::FromEnd(0);

/// Where time is short the later ones are left out. Those whose outcome depends on the shape come first.
#[rustfmt::skip]
pub(super) const PROBES: &[Probe] = &[
    probe(&[], Method::Terms, "on small whole numbers, whose sums do not round"),
    memory(&[Alignment], Placement::Shifted, "on arguments that start off a cache line"),
    memory(&[Overread, Alignment], Placement::AtPageEnd, "with memory that it must not read just past each argument"),
    values(&[Unread], &[Altered(Peak(LAST))], "with the last value of each input far above the others"),
    values(&[Unread, Ties], &[Altered(Dip(LAST))], "with the last value of each input below all others"),
    values(&[Rows], &[Rearranged(tensor::Rows::Hollow)], "with most sparse rows or segments empty"),
    values(&[Extremes, Large, Ties], &[Altered(Top)], "with all integers at the top of their range"),
    memory(&[Strides], Placement::Stepped, "on views with a gap after each element"),
    values(&[Large], &[Drawn(Stress::Large)], "on large values of both signs"),
    values(&[Ties], &[Drawn(Stress::Ties)], "on a few values that repeat"),
    values(&[Negative], &[Drawn(Stress::Negative)], "on values that are all negative"),
    values(&[Extremes, Large, Ties], &[Drawn(Stress::Extremes)], "at the ends of the type, or of the declared values"),
    values(&[Offset, Large], &[Drawn(Stress::Offset)], "on values with a large offset and a small spread"),
    values(&[Zero, Ties], &[Drawn(Stress::Zero)], "on values that are all zero"),
    memory(&[Strides], Placement::Transposed, "on a view whose dimensions are reversed in memory"),
    memory(&[Strides], Placement::Padded, "on views with a gap after each row"),
    values(&[Negative, Offset, Large], &[Drawn(Stress::NegativeOffset)], "on values that are all far below zero"),
    values(&[Unread], &[Altered(Peak(FIRST))], "with the first value of each input far above the others"),
    values(&[Unread, Ties], &[Altered(Dip(FIRST))], "with the first value of each input below all others"),
    values(&[Rows], &[Rearranged(tensor::Rows::Crowded)], "with the last sparse rows or segments full, and the others empty"),
    values(&[Extremes, Negative, Large, Ties], &[Altered(Bottom)], "with all integers at the bottom of their range"),
    probe(&[Bias], Method::Bias, "its rounding is one-sided"),
    values(&[Small], &[Altered(Scaled(-10))], "on values that are about 1,000 times smaller"),
    values(&[Small], &[Altered(Scaled(-24)), Altered(Scaled(-50)), Altered(Scaled(-400))], "on tiny values, whose squares still fit the type"),
    values(&[Large], &[Altered(Scaled(24)), Altered(Scaled(50)), Altered(Scaled(400))], "on huge values, whose squares still fit the type"),
    values(&[Negative, Large], &[Altered(Sunk(50))], "on huge negative values"),
    values(&[Large], &[Altered(Stretched)], "on its function's values, scaled up to some hundreds"),
    values(&[Negative, Offset, Large], &[Altered(Lowered)], "on its function's values, moved far below zero"),
    values(&[Zero, Ties], &[Altered(Run(0.0, Place::Head)), Altered(Run(0.0, Place::Blocks))], "with long runs of zeros in each row"),
    probe(
        &[Infinity, Extremes, Negative, Large],
        Method::EachInput(&[
            Altered(Run(f64::NEG_INFINITY, Place::Ends)),
            Altered(Run(f64::NEG_INFINITY, Place::Head)),
            Altered(Run(f64::NEG_INFINITY, Place::Blocks)),
            Altered(Run(f64::NEG_INFINITY, Place::Rows)),
        ]),
        "with runs of -inf in each row",
    ),
    probe(&[Nan], Method::Nan, "with a NaN"),
    reversed(Reversal::Even),
    reversed(Reversal::Odd),
    reversed(Reversal::Outermost),
    probe(&[Strides, Ties], Method::EachInput(&[Broadcast(End::First)]), "with a stride of 0 along the first dimension"),
    probe(&[Strides, Ties], Method::EachInput(&[Broadcast(End::Last)]), "with a stride of 0 along the last dimension"),
    memory(&[Overread], Placement::NearPageEnd, "with memory that it must not read past each argument's last cache line"),
    memory(&[Overread], Placement::AtPageStart, "with memory that it must not read just before each argument"),
    values(&[Extremes, Negative, Large, Ties], &[Drawn(Stress::Lowest)], "on the lowest values of the type"),
    values(&[Extremes, Large, Ties], &[Drawn(Stress::Highest)], "on the highest values of the type"),
    probe(&[Unread], Method::Sweep(&at_every_spot(true)), "with one value inside each input far above the others"),
    probe(&[Unread, Ties], Method::Sweep(&at_every_spot(false)), "with one value inside each input below all others"),
    layouts(0),
    layouts(1),
    layouts(2),
    layouts(3),
    layouts(4),
    layouts(5),
    probe(&[Threads], Method::Threads, "in a new process"),
    probe(&[History], Method::History, "in a new process"),
];
