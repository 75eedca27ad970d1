//! Cutting a sample's calls into laps, and timing those.

use super::clock::{Clock, LapLimits};
use super::inspection::Call;
use super::sets::ArgumentSets;
use super::usage::{CoreMeter, Start};
use crate::base::Result;
use crate::plan::Cache;
use crate::registry::Batch;

pub(super) struct Laps {
    pub(super) clock: Box<dyn Clock>,
    cache: Cache,
    /// The latest estimate. It starts high, so that the first lap is one call.
    pub(super) call_ns: f64,
    calls_made: usize,
    pub(super) meter: CoreMeter,
}

impl Laps {
    pub(super) fn new(clock: Box<dyn Clock>, cache: Cache) -> Self {
        Self { clock, cache, call_ns: f64::INFINITY, calls_made: 0, meter: CoreMeter::default() }
    }

    /// The nanoseconds of `calls` calls after a lead-in, and the last call if it `keeps` that.
    pub(super) fn run(
        &mut self,
        sets: &ArgumentSets,
        lead_in: u64,
        calls: u64,
        keeps: bool,
    ) -> Result<(f64, Option<Call>)> {
        if sets.builder.works_in_place() {
            self.run_restored(sets, lead_in, false)?;
            let start = self.start_unless_cold();
            let (ns, last) = self.run_restored(sets, calls, keeps)?;
            self.meter_since(start, ns);
            return Ok((ns, last));
        }
        sets.with_batch(0..sets.len(), &mut |batch| {
            self.run_bound(batch, lead_in)?;
            let start = self.start_unless_cold();
            let ns = self.run_bound(batch, calls)?;
            self.meter_since(start, ns);
            let last = keeps.then(|| last_call(batch, (self.calls_made - 1) % sets.len()));
            Ok((ns, last.transpose()?))
        })
    }

    /// Flushing the caches uses all cores, so a cold call is metered by itself.
    fn start_unless_cold(&self) -> Option<Start> {
        (self.cache == Cache::Hot).then(Start::now)
    }

    fn meter_since(&mut self, start: Option<Start>, ns: f64) {
        start.into_iter().for_each(|start| self.meter.add(start.cpu_ns_of(ns), ns));
    }

    fn length(&self, uses_memory: bool) -> u64 {
        let LapLimits { ns, calls } = self.clock.lap(self.call_ns);
        match self.cache {
            Cache::Cold => 1,
            Cache::Hot if uses_memory => ((ns / self.call_ns.max(1.0)) as u64).clamp(1, calls),
            Cache::Hot => calls,
        }
    }

    fn run_bound(&mut self, batch: &mut dyn Batch, mut calls: u64) -> Result<f64> {
        let mut total = 0.0;
        while calls > 0 {
            let length = self.length(batch.keeps_results()).min(calls);
            total += self.lap(batch, self.calls_made, length)?;
            calls -= length;
        }
        Ok(total)
    }

    /// Binds the function anew for each lap, after its in-place inputs are restored.
    fn run_restored(
        &mut self,
        sets: &ArgumentSets,
        mut calls: u64,
        keeps: bool,
    ) -> Result<(f64, Option<Call>)> {
        let (mut total, mut last) = (0.0, None);
        while calls > 0 {
            let first = self.calls_made % sets.builder.rotate;
            let length = self.length(true).min(calls).min((sets.len() - first) as u64);
            let used = first..first + length as usize;
            calls -= length;
            sets.restore(used.clone())?;
            last = sets.with_batch(used.clone(), &mut |batch| {
                total += self.lap(batch, 0, length)?;
                (keeps && calls == 0).then(|| last_call(batch, used.end - 1)).transpose()
            })?;
        }
        Ok((total, last))
    }

    fn lap(&mut self, batch: &mut dyn Batch, first_set: usize, calls: u64) -> Result<f64> {
        batch.prepare(first_set, calls);
        let mut start = None;
        if self.cache == Cache::Cold {
            self.clock.flush_caches()?;
            start = Some(Start::now());
        }
        let ns = self.clock.time(batch, calls)?;
        self.meter_since(start, ns);
        self.call_ns = ns / calls as f64;
        self.calls_made += calls as usize;
        Ok(ns)
    }
}

fn last_call(batch: &dyn Batch, set: usize) -> Result<Call> {
    Ok(Call { set, returned: batch.last_result().transpose()? })
}
