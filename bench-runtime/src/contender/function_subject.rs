//! A function of this process as something that the sampler can time.

use super::blame::Blame;
use super::clock::{Clock, LapLimits, clock_of};
use super::sets::ArgumentSets;
use crate::base::{Attempt, Result};
use crate::measure::Subject;
use crate::params::Device;
use crate::registry::Batch;
use crate::results::Cache;

pub(crate) struct FunctionSubject<'a> {
    /// A hash of what the inputs are.
    pub(crate) inputs_identity: u64,
    binding: Binding<'a>,
    laps: Laps,
    blame: &'a Blame,
}

/// When the function is bound to its arguments.
enum Binding<'a> {
    /// Once, because binding runs the set-up.
    Once(Box<dyn Batch + 'a>),
    /// For each sample, because rivals share the outputs.
    EachSample(&'a ArgumentSets),
    /// For each lap, after its in-place inputs are restored.
    EachLap(&'a ArgumentSets),
}

/// Cuts a sample's calls into laps, and times those.
struct Laps {
    clock: Box<dyn Clock>,
    cache: Cache,
    /// The latest estimate. It starts high, so that the first lap is one call.
    call_ns: f64,
    calls_made: usize,
}

impl<'a> FunctionSubject<'a> {
    /// Unless `options.times`, the calls are for a profiler: no events, hold or flush surround them.
    pub(super) fn new(sets: &'a mut ArgumentSets, blame: &'a Blame) -> Attempt<Self> {
        let builder = sets.builder.clone();
        let options = &builder.options;
        let inputs_identity = sets.inputs_identity();
        let binding = if builder.works_in_place() {
            Binding::EachLap(sets)
        } else if builder.case.function.sets_up {
            Binding::Once(sets.bind()?)
        } else {
            Binding::EachSample(sets)
        };
        let clock = clock_of(if options.times { builder.case.device } else { Device::Cpu })?;
        let cache = if options.times { options.cache } else { Cache::Hot };
        let laps = Laps { clock, cache, call_ns: f64::INFINITY, calls_made: 0 };
        let mut subject = Self { inputs_identity, binding, laps, blame };
        for _ in 0..subject.laps.clock.warm_up_calls() {
            subject.sample(0, 1)?;
        }
        Ok(subject)
    }

    fn run(&mut self, lead_in: u64, calls: u64) -> Result<f64> {
        let laps = &mut self.laps;
        let mut on_batch = |batch: &mut dyn Batch| {
            laps.run_bound(batch, lead_in)?;
            laps.run_bound(batch, calls)
        };
        match &mut self.binding {
            Binding::Once(batch) => on_batch(&mut **batch),
            Binding::EachSample(sets) => sets.with_batch(0..sets.len(), &mut on_batch),
            Binding::EachLap(sets) => {
                laps.run_restored(sets, lead_in)?;
                laps.run_restored(sets, calls)
            }
        }
    }
}

impl Subject for FunctionSubject<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        self.blame.step(|| {
            let ns = self.run(lead_in, calls)?;
            if self.laps.clock.has_changed_method() { self.run(0, calls) } else { Ok(ns) }
        })
    }

    fn notes(&self, median_ns: f64) -> Vec<String> {
        self.laps.clock.notes(median_ns)
    }
}

impl Laps {
    fn length(&self, uses_memory: bool) -> u64 {
        let LapLimits { ns, calls } = self.clock.lap();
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

    fn run_restored(&mut self, sets: &ArgumentSets, mut calls: u64) -> Result<f64> {
        let mut total = 0.0;
        while calls > 0 {
            let first = self.calls_made % sets.builder.rotate;
            let length = self.length(true).min(calls).min((sets.len() - first) as u64);
            let used = first..first + length as usize;
            sets.restore(used.clone())?;
            total += sets.with_batch(used, &mut |batch| self.lap(batch, 0, length))?;
            calls -= length;
        }
        Ok(total)
    }

    fn lap(&mut self, batch: &mut dyn Batch, first_set: usize, calls: u64) -> Result<f64> {
        batch.prepare(first_set, calls);
        if self.cache == Cache::Cold {
            self.clock.flush_caches()?;
        }
        let ns = self.clock.time(batch)?;
        self.call_ns = ns / calls as f64;
        self.calls_made += calls as usize;
        Ok(ns)
    }
}
