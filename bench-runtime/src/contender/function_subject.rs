//! A function of this process as something that the sampler can time and an audit can inspect.

use std::rc::Rc;

use super::blame::Blame;
use super::builder::ArgumentBuilder;
use super::clock::{Clock, HostClock};
use super::gpu_clock::{GpuClock, UnheldClock};
use super::inspection::{Call, Undo};
use super::interface::{Answer, Loaded, Spoil};
use super::laps::Laps;
use super::laziness::audit_closure;
use super::supply::Supply;
use super::usage::{LEAKING_CALLS, Usage};
use crate::base::{Attempt, Result, gpu, guarded};
use crate::input::{Edit, Sharing, Variation};
use crate::measure::{Cores, Lost, Subject, wall_clock};
use crate::params::Device;
use crate::plan::{Cache, Feed, Traffic};
use crate::protocol::{GpuReadings, Note};

/// The CPU time of other threads is counted at the system's ticks, so a reading needs several.
const METERED_NS: f64 = 15e6;

pub(crate) struct FunctionSubject<'a> {
    supply: Supply,
    laps: Laps,
    blame: &'a Blame,
    /// For each layer of a model, how often it has been called.
    visits: Vec<usize>,
    keeps_next: bool,
    kept: Option<Call>,
    undo: Option<Undo>,
}

impl<'a> FunctionSubject<'a> {
    /// Unless `options.times`, the calls are for a profiler: no events and no hold surround them.
    pub(super) fn new(
        builder: &Rc<ArgumentBuilder>,
        feed: &Feed,
        sharing: Sharing,
        blame: &'a Blame,
    ) -> Attempt<Self> {
        let options = &builder.options;
        let supply = Supply::new(builder, feed, sharing)?;
        let clock: Box<dyn Clock> = match builder.case.device {
            Device::Cuda if options.times => Box::new(GpuClock::new()?),
            Device::Cuda => Box::new(UnheldClock),
            Device::Cpu => {
                Box::new(HostClock { has_short_laps: !feed.is_plain() && !supply.needs_nothing() })
            }
        };
        let laps = Laps::new(clock, if feed.trial.is_some() { Cache::Hot } else { options.cache });
        let mut subject = Self {
            supply,
            laps,
            blame,
            visits: vec![0; feed.layers()],
            keeps_next: false,
            kept: None,
            undo: None,
        };
        for _ in 0..subject.laps.clock.warm_up_calls() {
            subject.sample(0, 1)?;
        }
        Ok(subject)
    }

    /// In a model, the CPU time of the traffic would hide that of the calls.
    fn cores_without_traffic(&self) -> Attempt<Option<f64>> {
        let builder = &self.supply.sets.builder;
        let mut plain = self
            .blame
            .step(|| Self::new(builder, &Feed::default(), Sharing::Rivals, self.blame))?;
        let (start, mut calls) = (wall_clock(), 1);
        while wall_clock() - start < METERED_NS {
            plain.sample(0, calls)?;
            calls *= 2;
        }
        Ok(plain.laps.meter.cores())
    }

    /// The device memory that each call leaves allocated, if all of several do.
    fn leak_on_gpu(&self) -> Result<Option<u64>> {
        let (gpu, mut least) = (gpu::get()?, usize::MAX);
        for _ in 0..LEAKING_CALLS {
            self.supply.sets.restore_first()?;
            let before = gpu.used_memory()?;
            self.supply.sets.with_batch(0..1, &mut |batch| {
                batch.prepare(0, 1);
                batch.run()?;
                // This drops the result.
                batch.prepare(0, 1);
                Ok(())
            })?;
            least = least.min(gpu.used_memory()?.saturating_sub(before));
            if least == 0 {
                return Ok(None);
            }
        }
        Ok(Some(least as u64))
    }
}

impl Subject for FunctionSubject<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        let keeps = std::mem::take(&mut self.keeps_next);
        let (ns, last) = self.blame.step(|| {
            self.supply.sets.take_over()?;
            self.supply.sets.set_up()?;
            let mut timed = self.laps.run(&self.supply, lead_in, calls, keeps)?;
            while self.laps.clock.take_void() {
                timed = self.laps.run(&self.supply, 0, calls, keeps)?;
            }
            Attempt::Ok(timed)
        })?;
        // Only the answer for the first of the rotating inputs is known.
        self.kept = last.filter(|call| self.supply.sets.has_checked_values(call.set));
        Ok(ns)
    }

    fn lost(&self) -> Lost {
        // A GPU's time does not include what the host loses.
        if self.supply.sets.builder.case.device == Device::Cpu {
            self.laps.losses.total
        } else {
            Lost::default()
        }
    }

    fn waits_for_device(&self) -> bool {
        self.gpu_readings().is_some_and(|it| it.waits)
    }

    fn time_calls_singly(&mut self) {
        self.laps.clock.time_calls_singly();
    }
}

impl Loaded for FunctionSubject<'_> {
    fn notes(&self, median_ns: f64) -> Vec<Note> {
        self.laps.clock.notes(median_ns)
    }

    fn gpu_readings(&self) -> Option<GpuReadings> {
        self.laps.clock.gpu_readings()
    }

    fn inputs_identity(&self) -> u64 {
        self.supply.sets.inputs_identity()
    }

    fn call_in_layer(&mut self, layer: usize, traffic: Traffic) -> Attempt<f64> {
        let (layers, cycle) = (self.visits.len(), self.supply.sets.cycle);
        let set = (layer + layers * self.visits[layer]) % cycle;
        self.visits[layer] += 1;
        // A whole step would part the calls by more than a model does, and let a pool's threads fall asleep.
        self.blame.start_step();
        guarded(|| {
            loop {
                self.laps.clock.pass(traffic, Cores::Pool)?;
                let (ns, _) = self.laps.supplied_lap(&self.supply, set..set + 1, false)?;
                if !self.laps.clock.take_void() {
                    return Attempt::Ok(ns);
                }
            }
        })
    }

    fn keep_next_result(&mut self) {
        self.keeps_next = true;
    }

    fn can_keep_every_result(&self) -> bool {
        self.supply.sets.len() == 1 && self.supply.sets.feed.model.is_none()
    }

    fn call(&mut self) -> Attempt<()> {
        self.kept = None;
        self.blame.chore(|| self.supply.sets.take_over())?;
        self.kept =
            Some(self.blame.step(|| {
                self.supply.sets.restore_first().and_then(|()| self.supply.sets.call(1))
            })?);
        Ok(())
    }

    fn fingerprint(&mut self) -> Attempt<Option<u32>> {
        self.blame
            .chore(|| self.kept.as_ref().map(|call| self.supply.sets.fingerprint(call)).transpose())
    }

    fn take_answer(&mut self) -> Attempt<Option<Answer>> {
        self.blame.step(|| self.kept.take().map(|call| self.supply.sets.answer(call)).transpose())
    }

    fn forget(&mut self) {
        self.kept = None;
    }

    fn spoil(&mut self, spoil: Spoil) -> Attempt<()> {
        self.blame.chore(|| self.supply.sets.spoil(spoil))
    }

    fn edit(&mut self, edit: Edit) -> Attempt<bool> {
        self.undo = self.blame.step(|| self.supply.sets.edit(edit))?;
        Ok(self.undo.is_some())
    }

    fn undo_edit(&mut self) -> Attempt<()> {
        Ok(self.undo.take().map_or(Ok(()), Undo::apply)?)
    }

    fn keeps_closures(&self) -> bool {
        self.supply.sets.builder.keeps_closures()
    }

    fn release(&mut self) {
        // Dropping a closure runs the user's code.
        self.blame.start_step();
        self.supply.sets.release();
    }

    fn audit_closure(&mut self) -> Attempt<Vec<&'static str>> {
        let builder = &self.supply.sets.builder;
        if builder.case.device == Device::Cuda {
            return Ok(Vec::new());
        }
        self.blame.step(|| audit_closure(builder))
    }

    fn set_up_again(&mut self) -> Attempt<bool> {
        self.release();
        // A closure holds only the handles of what lies on a GPU. An input on the host, it borrows.
        let builder = &self.supply.sets.builder;
        if builder.case.device == Device::Cuda && builder.inputs().all(|arg| arg.form.on_gpu) {
            self.blame.step(|| self.supply.sets.set_up())?;
        }
        Ok(self.supply.sets.is_set_up())
    }

    fn usage(&mut self) -> Attempt<Usage> {
        self.blame.step(|| self.supply.sets.take_over())?;
        if self.supply.sets.builder.case.device == Device::Cuda {
            let leaked_bytes =
                self.blame.step(|| self.supply.sets.set_up().and_then(|()| self.leak_on_gpu()))?;
            return Ok(Usage { leaked_bytes, ..Usage::default() });
        }
        let of_heap = self.blame.step(|| {
            self.supply.sets.set_up().and_then(|()| self.supply.sets.heap_usage(self.laps.call_ns))
        })?;
        let cores = match self.supply.sets.feed.model {
            Some(_) => self.cores_without_traffic()?,
            None => self.laps.meter.cores(),
        };
        Ok(Usage { cores, ..of_heap })
    }

    fn check_memory(&mut self) -> Attempt<()> {
        self.blame.step(|| self.supply.sets.check_memory(Variation::TIMED))
    }
}
