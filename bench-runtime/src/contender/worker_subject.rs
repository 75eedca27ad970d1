use std::cell::Cell;
use std::rc::Rc;

use rustix::process::Signal;

use crate::base::Attempt;
use crate::ipc::{Child, GpuReadings, Reply, Request, SampleTime};
use crate::measure::Subject;

/// A case that a worker of any build has opened, as something that the sampler can time.
pub(crate) struct WorkerSubject<'a> {
    /// A hash of what the inputs are.
    pub(crate) inputs_identity: u64,
    /// Where the case's code starts. An older build does not tell.
    pub(crate) entry_points: Vec<i64>,
    /// Whether the worker is stopped between its samples, so that its threads cannot slow a rival.
    pub(crate) pauses: bool,
    /// Where the latest sample ran. Cores differ in their speed from moment to moment, so rivals share this,
    /// and each follows the other.
    pub(crate) core: Rc<Cell<Option<usize>>>,
    worker: Child,
    id: &'a str,
    /// An older build does not tell.
    pub(crate) gpu_readings: Option<GpuReadings>,
    is_singly: bool,
}

impl<'a> WorkerSubject<'a> {
    pub(crate) fn open(mut worker: Child, id: &'a str) -> Attempt<Self> {
        match worker.ask(&Request::Open { id: id.to_owned() })? {
            Reply::Opened { inputs, code } => Ok(Self {
                inputs_identity: inputs,
                entry_points: code,
                pauses: false,
                core: Rc::default(),
                worker,
                id,
                gpu_readings: None,
                is_singly: false,
            }),
            refusal => Err(refusal.into_failure()),
        }
    }

    /// Frees the case, and gives the worker back.
    pub(crate) fn close(mut self) -> Attempt<Child> {
        self.worker.tell(&Request::Close {}).map(|()| self.worker)
    }

    fn signal_if_it_pauses(&self, signal: Signal) {
        if self.pauses {
            self.worker.signal(signal);
        }
    }
}

impl Subject for WorkerSubject<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        self.signal_if_it_pauses(Signal::CONT);
        let SampleTime { ns, core, gpu, .. } = self.worker.sample(
            self.id.to_owned(),
            lead_in,
            calls,
            self.core.get(),
            self.is_singly,
        )?;
        self.gpu_readings = gpu;
        // An older build does not tell its core.
        self.core.set(core.or_else(|| self.worker.last_core()));
        self.signal_if_it_pauses(Signal::STOP);
        Ok(ns)
    }

    fn waits_for_device(&self) -> bool {
        self.gpu_readings.is_some_and(|it| it.waits)
    }

    fn time_calls_singly(&mut self) {
        self.is_singly = true;
    }
}
