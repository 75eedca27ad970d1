//! What a region's instructions do, counted and in words.

use super::loops::{Region, Traced};
use super::sampled::Sampled;
use super::strides::{Strides, strides};
use super::width::width_of;
use crate::base::{join, sort_by_key, unique};
use crate::program::{Flow, Operation, Work};
use crate::results::Width;

/// A failed check reaches its panic within so many instructions.
const LONGEST_WAY_TO_PANIC: usize = 24;
const BOUNDS_PANICS: [&str; 3] =
    ["panic_bounds_check", "slice::index::slice_", "array_out_of_bounds"];
const OTHER_PANICS: [&str; 3] = ["core::panicking::", "unwrap_failed", "expect_failed"];
const CALLEES_NAMED: usize = 3;

#[derive(Debug, Clone, Default)]
pub(super) struct Facts {
    pub(super) instructions: usize,
    pub(super) width: Option<Width>,
    /// The callees, ready for a sentence.
    pub(super) calls: Vec<String>,
    pub(super) strides: Strides,
    /// One for each of [`Counted::ALL`].
    pub(super) counts: [usize; Counted::ALL.len()],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counted {
    Divisions,
    Gathers,
    BoundsChecks,
    OtherChecks,
    Spills,
    Reloads,
    Fused,
}

impl Counted {
    /// Those that cost the most come first.
    pub(super) const ALL: [Self; 7] = [
        Self::Divisions,
        Self::Gathers,
        Self::BoundsChecks,
        Self::OtherChecks,
        Self::Spills,
        Self::Reloads,
        Self::Fused,
    ];

    pub(super) fn words(self, count: usize) -> String {
        let [one, several] = match self {
            Self::Divisions => ["division or root", "divisions or roots"],
            Self::Gathers => ["gather or scatter", "gathers or scatters"],
            Self::BoundsChecks => ["bounds check", "bounds checks"],
            Self::OtherChecks => ["other check that can panic", "other checks that can panic"],
            Self::Spills => ["spill to the stack", "spills to the stack"],
            Self::Reloads => ["load from the stack", "loads from the stack"],
            Self::Fused => ["fused multiply-add", "fused multiply-adds"],
        };
        match count {
            0 => format!("no {several}"),
            1 => format!("1 {one}"),
            _ => format!("{count} {several}"),
        }
    }
}

impl Facts {
    pub(super) fn of(region: &Region, seen: &Traced, sampled: &Sampled) -> Self {
        let all = &region.instructions;
        let accesses =
            Vec::from_iter(all.keys().filter_map(|it| seen.accesses.get(it)).map(Vec::as_slice));
        let mut facts = Self {
            instructions: all.len(),
            width: width_of(&Vec::from_iter(all.values().copied())),
            calls: unique(all.keys().filter_map(|it| Some(seen.callees.get(it)?.quoted()))),
            strides: if region.is_loop { strides(&accesses) } else { Strides::default() },
            ..Self::default()
        };
        for (&address, operation) in all {
            let is_store = operation.memory.is_some_and(|it| it.is_store);
            let on_stack = seen.on_stack.contains(&address);
            let of_work = match operation.work {
                Work::Integer { divides: true } | Work::Arithmetic { divides: true, .. } => {
                    Some(Counted::Divisions)
                }
                Work::Arithmetic { is_fused: true, .. } => Some(Counted::Fused),
                Work::Gather { .. } => Some(Counted::Gathers),
                _ => None,
            };
            let of_stack =
                on_stack.then_some(if is_store { Counted::Spills } else { Counted::Reloads });
            for counted in
                [of_work, of_stack, check_at(address, *operation, sampled)].into_iter().flatten()
            {
                facts.counts[counted as usize] += 1;
            }
        }
        facts
    }

    pub(super) fn count(&self, counted: Counted) -> usize {
        self.counts[counted as usize]
    }

    /// Without symbols, no panic is known, so the checks are left out.
    pub(super) fn words(&self, has_names: bool) -> Vec<String> {
        let width = self
            .width
            .map(|it| if it.is_scalar() { it.to_string() } else { format!("{it} vectors") });
        let calls = if self.calls.is_empty() {
            "no calls".to_owned()
        } else {
            format!("calls {}", named(&self.calls))
        };
        let is_told = |&it: &Counted| match it {
            Counted::BoundsChecks => has_names,
            Counted::OtherChecks | Counted::Reloads => self.count(it) > 0,
            _ => true,
        };
        let counts =
            Counted::ALL.into_iter().rev().filter(is_told).map(|it| it.words(self.count(it)));
        let Strides { jump, scattered } = self.strides;
        let jump = jump.map(|bytes| format!("jumps {bytes} bytes between accesses"));
        let scattered = (scattered > 0).then(|| "accesses memory in no order".to_owned());
        let mut all = Vec::from_iter(
            width.into_iter().chain([calls]).chain(counts).chain(jump).chain(scattered),
        );
        sort_by_key(&mut all, |it| it.starts_with("no "));
        all
    }
}

pub(super) fn named(callees: &[String]) -> String {
    let more = callees
        .len()
        .checked_sub(CALLEES_NAMED)
        .filter(|&it| it > 0)
        .map(|it| format!(" and {it} more"));
    join(callees.iter().take(CALLEES_NAMED), ", ") + &more.unwrap_or_default()
}

/// A branch is a check if one of its two ways leads straight to a panic.
fn check_at(address: u64, branch: Operation, sampled: &Sampled) -> Option<Counted> {
    let Flow::Branch(distance) = branch.flow else { return None };
    let next = address + branch.len;
    [next.wrapping_add_signed(distance), next].into_iter().find_map(|start| {
        let callee = first_callee(start, sampled)?;
        let is_among = |names: &[&str]| names.iter().any(|it| callee.contains(it));
        is_among(&BOUNDS_PANICS)
            .then_some(Counted::BoundsChecks)
            .or(is_among(&OTHER_PANICS).then_some(Counted::OtherChecks))
    })
}

fn first_callee(mut address: u64, sampled: &Sampled) -> Option<String> {
    for _ in 0..LONGEST_WAY_TO_PANIC {
        let operation = sampled.operation_at(address)?;
        address = match operation.flow {
            Flow::Call(_) => return sampled.callee_of(address, operation),
            Flow::Next => address + operation.len,
            Flow::Jump(Some(distance)) => (address + operation.len).wrapping_add_signed(distance),
            Flow::Branch(_) | Flow::Jump(None) | Flow::Return => return None,
        };
    }
    None
}
