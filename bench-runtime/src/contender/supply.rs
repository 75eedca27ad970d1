//! Getting a function's arguments ready for each lap, as its feed says.

use std::ops::Range;
use std::rc::Rc;

use opbench_kernels::Caches;

use super::builder::{ArgumentBuilder, DescribedArgument};
use super::gpu_clock::MOST_CALLS_ON_GPU;
use super::restoring::Restorer;
use super::sets::{ArgumentSets, Held};
use super::tweaking::chill;
use crate::base::{Result, gpu};
use crate::input::{Sharing, Span};
use crate::measure::{Cores, clock_overhead};
use crate::params::Device;
use crate::plan::{Feed, TweakKind};

/// What differs between the calls of a lap takes at most about this much, so that it stays in the first cache.
const LAP_BYTES: u64 = 16 << 10;
/// With the plain feed.
const PLAIN_LAP_BYTES: u64 = 64 << 10;
const MOST_CALLS_IN_A_LAP: u64 = 256;
/// A quicker call touches little of a large input. It gets copies for a lap of this length, within this memory.
const SHORTEST_LAP_NS: f64 = 200.0;
const MOST_COPIED_BYTES: u64 = 32 << 20;

pub(super) struct Supply {
    pub(super) sets: ArgumentSets,
    pub(super) restorer: Restorer,
    /// In calls.
    pub(super) longest_lap: u64,
    /// Those that do the work between laps. If the calls share out their data, each core must find its share.
    pub(super) cores: Cores,
}

fn bytes_of(held: &Held) -> Option<u64> {
    held.built.info.as_ref().map(|it| it.bytes)
}

impl Supply {
    pub(super) fn new(
        builder: &Rc<ArgumentBuilder>,
        feed: &Feed,
        sharing: Sharing,
    ) -> Result<Self> {
        let mut sets = ArgumentSets::first_timed(builder, feed, sharing)?;
        let is_plain = feed.is_plain() || builder.case.device == Device::Cuda;
        let varying = sets.set(0).filter(|(arg, held)| {
            held.built.cell().is_some() || feed.fresh_inputs().any(|it| it == arg.name)
        });
        let bytes =
            varying.map(|(_, held)| bytes_of(held).unwrap_or(PLAIN_LAP_BYTES)).sum::<u64>().max(1);
        let lap_bytes = match builder.case.device {
            _ if feed.is_plain() => PLAIN_LAP_BYTES,
            // The start and the end of a lap cost microseconds there, so it must be as long as on one input.
            Device::Cuda => gpu::get()?.l2_bytes() as u64 / 4,
            Device::Cpu => LAP_BYTES,
        };
        let mut calls = lap_bytes / bytes;
        let mut restorer = Restorer::default();
        if feed.restores_changes_only && builder.works_in_place() && !is_plain {
            let call_ns;
            (restorer, call_ns) = Restorer::learn(&sets)?;
            let call_ns = (call_ns - clock_overhead()).max(1.0);
            calls = calls
                .max(((SHORTEST_LAP_NS / call_ns).ceil() as u64).min(MOST_COPIED_BYTES / bytes));
        }
        let most = if builder.case.device == Device::Cuda {
            MOST_CALLS_ON_GPU
        } else {
            MOST_CALLS_IN_A_LAP
        };
        let longest_lap = if feed.parts_calls() { 1 } else { calls.clamp(1, most) };
        let is_bound_anew = builder.works_in_place()
            || (sets.cycle > 1 && !builder.keeps_closures() && !feed.is_plain());
        sets.complete(if is_bound_anew { longest_lap as usize } else { 1 }, sharing)?;
        restorer.learn_other_sets(&sets)?;
        let longest_lap = if feed.is_plain() { sets.len() as u64 } else { longest_lap };
        let has_work_between_laps = !is_plain && (builder.works_in_place() || feed.model.is_some());
        let cores = if has_work_between_laps { sets.cores_used()? } else { Cores::This };
        Ok(Self { sets, restorer, longest_lap, cores })
    }

    /// Whether the function can be bound once for a whole sample.
    pub(super) fn needs_nothing(&self) -> bool {
        let ArgumentSets { feed, builder, .. } = &self.sets;
        !builder.works_in_place() && !feed.parts_calls() && feed.fresh_inputs().next().is_none()
    }

    /// Brings into the caches what would be there: fresh values and activations, which a program has just
    /// made, and what a copy of `restored` bytes has pushed out.
    pub(super) fn warm(&self, used: Range<usize>, restored: u64) {
        let (ArgumentSets { feed, .. }, caches) = (&self.sets, Caches::detected());
        let all = || used.clone().flat_map(|at| self.sets.set(at));
        let total: u64 = all().filter_map(|(_, held)| bytes_of(held)).sum();
        let is_disturbed = 4 * restored >= total && restored > 0 && feed.restores_changes_only;
        let is_due = |&(arg, held): &(&DescribedArgument, &Held)| {
            let is_small = bytes_of(held).is_some_and(|it| it <= caches.second as u64 / 2);
            let is_fresh = feed.draws.get(arg.name).is_some_and(|&count| count > 1)
                || (arg.role.is_poisoned() && self.sets.cycle > 1);
            !feed.is_weight(arg.name)
                && (feed.model.is_some() || is_disturbed || (is_fresh && is_small))
        };
        let spans = all().filter(is_due).flat_map(|(_, held)| held.built.spans.iter());
        if !feed.is_plain() {
            Span::warm(spans, caches.last, self.cores);
        }
        if let Some(tweak) = feed.tweak.as_ref().filter(|it| it.kind == TweakKind::Cold) {
            all()
                .filter(|(arg, _)| arg.name == tweak.argument)
                .for_each(|(_, held)| chill(tweak, &held.built));
        }
    }
}
