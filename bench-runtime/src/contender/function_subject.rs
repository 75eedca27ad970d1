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
use super::sets::ArgumentSets;
use super::usage::{LEAKING_CALLS, Usage};
use crate::base::{Attempt, Result, gpu};
use crate::input::{Edit, Sharing, Variation};
use crate::measure::Subject;
use crate::measure::process::with_lost_ns;
use crate::params::Device;
use crate::protocol::{GpuReadings, Note};

pub(crate) struct FunctionSubject<'a> {
    sets: ArgumentSets,
    laps: Laps,
    blame: &'a Blame,
    lost_ns: f64,
    keeps_next: bool,
    kept: Option<Call>,
    undo: Option<Undo>,
}

impl<'a> FunctionSubject<'a> {
    /// Unless `options.times`, the calls are for a profiler: no events and no hold surround them.
    pub(super) fn new(
        builder: &Rc<ArgumentBuilder>,
        sharing: Sharing,
        blame: &'a Blame,
    ) -> Attempt<Self> {
        let options = &builder.options;
        let sets = ArgumentSets::timed(builder, sharing)?;
        let clock: Box<dyn Clock> = match builder.case.device {
            Device::Cuda if options.times => Box::new(GpuClock::new()?),
            Device::Cuda => Box::new(UnheldClock::default()),
            Device::Cpu => Box::new(HostClock),
        };
        let laps = Laps::new(clock, options.cache);
        let mut subject =
            Self { sets, laps, blame, lost_ns: 0.0, keeps_next: false, kept: None, undo: None };
        for _ in 0..subject.laps.clock.warm_up_calls() {
            subject.sample(0, 1)?;
        }
        Ok(subject)
    }

    /// The device memory that each call leaves allocated, if all of several do.
    fn leak_on_gpu(&self) -> Result<Option<u64>> {
        let (gpu, mut least) = (gpu::get()?, usize::MAX);
        for _ in 0..LEAKING_CALLS {
            self.sets.restore(0..1)?;
            let before = gpu.used_memory()?;
            self.sets.with_batch(0..1, &mut |batch| {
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
            self.sets.take_over()?;
            self.sets.set_up()?;
            let (timed, lost_ns) =
                with_lost_ns(|| self.laps.run(&self.sets, lead_in, calls, keeps));
            // A GPU's time does not include what the host loses.
            if self.sets.builder.case.device == Device::Cpu {
                self.lost_ns += lost_ns;
            }
            let mut timed = timed?;
            while self.laps.clock.take_void() {
                timed = self.laps.run(&self.sets, 0, calls, keeps)?;
            }
            Attempt::Ok(timed)
        })?;
        // Only the answer for the first of the rotating inputs is known.
        self.kept = last.filter(|call| call.set % self.sets.builder.rotate == 0);
        Ok(ns)
    }

    fn lost_ns(&self) -> f64 {
        self.lost_ns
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
        self.sets.inputs_identity()
    }

    fn keep_next_result(&mut self) {
        self.keeps_next = true;
    }

    fn can_keep_every_result(&self) -> bool {
        self.sets.len() == 1
    }

    fn call(&mut self) -> Attempt<()> {
        self.kept = None;
        self.blame.step(|| self.sets.take_over())?;
        self.kept =
            Some(self.blame.step(|| self.sets.restore(0..1).and_then(|()| self.sets.call(1)))?);
        Ok(())
    }

    fn fingerprint(&mut self) -> Attempt<Option<u32>> {
        self.blame.step(|| self.kept.as_ref().map(|call| self.sets.fingerprint(call)).transpose())
    }

    fn take_answer(&mut self) -> Attempt<Option<Answer>> {
        self.blame.step(|| self.kept.take().map(|call| self.sets.answer(call)).transpose())
    }

    fn forget(&mut self) {
        self.kept = None;
    }

    fn spoil(&mut self, spoil: Spoil) -> Attempt<()> {
        self.blame.step(|| self.sets.spoil(spoil))
    }

    fn edit(&mut self, edit: Edit) -> Attempt<bool> {
        self.undo = self.blame.step(|| self.sets.edit(edit))?;
        Ok(self.undo.is_some())
    }

    fn undo_edit(&mut self) -> Attempt<()> {
        Ok(self.undo.take().map_or(Ok(()), Undo::apply)?)
    }

    fn keeps_closures(&self) -> bool {
        self.sets.builder.keeps_closures()
    }

    fn release(&mut self) {
        // Dropping a closure runs the user's code.
        self.blame.start_step();
        self.sets.release();
    }

    fn audit_closure(&mut self) -> Attempt<Vec<&'static str>> {
        let builder = &self.sets.builder;
        if builder.case.device == Device::Cuda {
            return Ok(Vec::new());
        }
        self.blame.step(|| audit_closure(builder))
    }

    fn set_up_again(&mut self) -> Attempt<bool> {
        self.release();
        // A closure holds only the handles of what lies on a GPU. An input on the host, it borrows.
        let builder = &self.sets.builder;
        if builder.case.device == Device::Cuda && builder.inputs().all(|arg| arg.form.on_gpu) {
            self.blame.step(|| self.sets.set_up())?;
        }
        Ok(self.sets.is_set_up())
    }

    fn usage(&mut self) -> Attempt<Usage> {
        self.blame.step(|| self.sets.take_over())?;
        if self.sets.builder.case.device == Device::Cuda {
            let leaked_bytes =
                self.blame.step(|| self.sets.set_up().and_then(|()| self.leak_on_gpu()))?;
            return Ok(Usage { leaked_bytes, ..Usage::default() });
        }
        let of_heap = self
            .blame
            .step(|| self.sets.set_up().and_then(|()| self.sets.heap_usage(self.laps.call_ns)))?;
        Ok(Usage { cores: self.laps.meter.cores(), ..of_heap })
    }

    fn check_memory(&mut self) -> Attempt<()> {
        self.blame.step(|| self.sets.check_memory(Variation::TIMED))
    }
}
