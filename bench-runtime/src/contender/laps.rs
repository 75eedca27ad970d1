//! Cutting a sample's calls into laps, and timing those.

use std::ops::Range;

use super::clock::{Clock, LapLimits};
use super::inspection::Call;
use super::supply::Supply;
use super::usage::{CoreMeter, Start};
use crate::base::Result;
use crate::measure::{Cores, LossMeter};
use crate::plan::Cache;
use crate::registry::Batch;

pub(super) struct Laps {
    pub(super) clock: Box<dyn Clock>,
    cache: Cache,
    /// The latest estimate. It starts high, so that the first lap is one call.
    pub(super) call_ns: f64,
    pub(super) meter: CoreMeter,
    pub(super) losses: LossMeter,
}

/// The nanoseconds of some calls, and the last of them if it was to be kept.
type Timed = (f64, Option<Call>);

impl Laps {
    pub(super) fn new(clock: Box<dyn Clock>, cache: Cache) -> Self {
        let (meter, losses) = Default::default();
        Self { clock, cache, call_ns: f64::INFINITY, meter, losses }
    }

    /// Times `calls` calls after a lead-in.
    pub(super) fn run(
        &mut self,
        supply: &Supply,
        lead_in: u64,
        calls: u64,
        keeps: bool,
    ) -> Result<Timed> {
        let Supply { sets, .. } = supply;
        if supply.needs_nothing() {
            return sets.with_batch(0..sets.len(), &mut |batch| {
                let ns = self.metered(supply.cores, lead_in, calls, &mut |this, calls| {
                    this.run_bound(batch, supply, calls)
                })?;
                let last = (sets.builder.cache.turn.get() + sets.len() - 1) % sets.len();
                Ok((ns, keeps.then(|| last_call(batch, last)).transpose()?))
            });
        }
        let mut last = None;
        let ns = self.metered(supply.cores, lead_in, calls, &mut |this, count| {
            let ns;
            (ns, last) = this.run_supplied(supply, count, keeps)?;
            Ok(ns)
        })?;

        Ok((ns, last))
    }

    /// Has `run` make the lead-in, and then the calls whose time counts.
    fn metered(
        &mut self,
        cores: Cores,
        lead_in: u64,
        calls: u64,
        run: &mut dyn FnMut(&mut Self, u64) -> Result<f64>,
    ) -> Result<f64> {
        self.losses.start_sample();
        run(self, lead_in)?;
        self.losses.end_lead_in();
        let start = (!self.meters_each_lap(cores)).then(Start::now);
        let ns = run(self, calls)?;
        // The pauses' time is taken off as the harness's work, which it was not if another program had the core.
        let start = start.filter(|_| !self.losses.has_lost_a_pause());
        start.into_iter().for_each(|start| self.meter.add_since(start, ns));
        self.losses.end_sample();
        Ok(ns.max(0.0))
    }

    /// Where the harness uses the pool between laps, as it does to flush the caches, the length of a pause
    /// does not tell its CPU time.
    fn meters_each_lap(&self, cores: Cores) -> bool {
        self.cache == Cache::Cold || cores == Cores::Pool
    }

    fn length(&self, uses_memory: bool) -> u64 {
        let LapLimits { ns, calls } = self.clock.lap(self.call_ns);
        match self.cache {
            Cache::Cold => 1,
            Cache::Hot if uses_memory => ((ns / self.call_ns.max(1.0)) as u64).clamp(1, calls),
            Cache::Hot => calls,
        }
    }

    fn run_bound(&mut self, batch: &mut dyn Batch, supply: &Supply, mut calls: u64) -> Result<f64> {
        let (turn, mut total) = (&supply.sets.builder.cache.turn, 0.0);
        while calls > 0 {
            let length = self.length(batch.keeps_results()).min(calls);
            batch.prepare(turn.replace(turn.get() + length as usize), length);
            total += self.lap(batch, length, supply.cores)?;
            calls -= length;
        }
        Ok(total)
    }

    fn run_supplied(&mut self, supply: &Supply, mut calls: u64, keeps: bool) -> Result<Timed> {
        let Supply { sets, longest_lap, .. } = supply;
        let (turn, mut timed) = (&sets.builder.cache.turn, (0.0, None));
        while calls > 0 {
            let first = turn.get() % sets.cycle;
            let length =
                self.length(true).min(calls).min(*longest_lap).min((sets.len() - first) as u64);
            turn.set(turn.get() + length as usize);
            calls -= length;
            let (ns, last) =
                self.supplied_lap(supply, first..first + length as usize, keeps && calls == 0)?;
            timed = (timed.0 + ns, last);
        }
        Ok(timed)
    }

    /// Gets these sets ready, and times one call on each.
    pub(super) fn supplied_lap(
        &mut self,
        supply: &Supply,
        used: Range<usize>,
        keeps: bool,
    ) -> Result<Timed> {
        let Supply { sets, restorer, cores, .. } = supply;
        let (calls, model) = (used.len() as u64, sets.feed.model.as_ref());
        let restored = restorer.restore(sets, used.clone(), *cores)?;
        model.map_or(Ok(()), |model| self.clock.pass(model.traffic, *cores))?;
        let first = if sets.is_set_up() { used.start } else { 0 };
        let timed = sets.with_batch(used.clone(), &mut |batch| {
            batch.prepare(first, calls);
            supply.warm(used.clone(), restored);
            let ns = self.lap(batch, calls, *cores)?;
            let last = (keeps && model.is_none()).then(|| last_call(batch, used.end - 1));
            Ok((ns, last.transpose()?))
        })?;
        restorer.note_calls(sets, used.clone());
        if model.is_some() {
            restorer.restore_ahead(sets, used);
        }
        Ok(timed)
    }

    fn lap(&mut self, batch: &mut dyn Batch, calls: u64, cores: Cores) -> Result<f64> {
        if self.cache == Cache::Cold {
            self.clock.flush_caches()?;
        }
        self.losses.mark(0.0);
        // The system often switches threads at a mark, so none lies within the metered span.
        let start = self.meters_each_lap(cores).then(Start::now);
        let ns = self.clock.time(batch, calls)?;
        start.into_iter().for_each(|start| self.meter.add_since(start, ns));
        self.losses.mark(ns);
        self.call_ns = ns.max(0.0) / calls as f64;
        Ok(ns)
    }
}

fn last_call(batch: &dyn Batch, set: usize) -> Result<Call> {
    Ok(Call { set, returned: batch.last_result().transpose()? })
}
