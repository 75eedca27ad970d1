use std::cell::Cell;
use std::rc::Rc;

use opbench_runtime::measure::Subject;
use opbench_runtime::protocol::{Named, Reply, Request, SampleTime};
use rustix::process::Signal;

use super::worker::Worker;
use crate::base::Attempt;

/// A case that a worker of any build has opened, as something that the sampler can time.
pub(super) struct WorkerSubject {
    /// A hash of what the inputs are.
    pub(super) inputs_identity: u64,
    /// Where the case's code starts.
    pub(super) entry_points: Vec<i64>,
    /// Whether the worker is stopped between its samples, so that its threads cannot slow a rival.
    pub(super) pauses: bool,
    /// Where the latest sample ran. Cores differ in their speed from moment to moment, so rivals share this,
    /// and each follows the other.
    pub(super) core: Rc<Cell<Option<usize>>>,
    worker: Worker,
    id: String,
    waits_for_device: bool,
    is_singly: bool,
}

impl WorkerSubject {
    pub(super) fn open(mut worker: Worker, Named { id, peer, feed }: &Named) -> Attempt<Self> {
        match worker.ask(&Request::Open {
            id: id.clone(),
            peer: peer.clone(),
            feed: feed.clone(),
        })? {
            Reply::Opened { inputs, code } => Ok(Self {
                inputs_identity: inputs,
                entry_points: code,
                pauses: false,
                core: Rc::default(),
                worker,
                id: id.to_string(),
                waits_for_device: false,
                is_singly: false,
            }),
            refusal => Err(refusal.into_failure()),
        }
    }

    /// Has the worker look for stray writes and free the case, and gives it back.
    pub(super) fn close(mut self) -> Attempt<Worker> {
        self.signal_if_it_pauses(Signal::CONT);
        self.worker.ask(&Request::Close {})?.into_done().map(|()| self.worker)
    }

    fn signal_if_it_pauses(&self, signal: Signal) {
        if self.pauses {
            self.worker.child.signal(signal);
        }
    }
}

impl Subject for WorkerSubject {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        self.signal_if_it_pauses(Signal::CONT);
        let request = Request::Sample {
            id: self.id.clone(),
            lead_in,
            calls,
            core: self.core.get(),
            singly: self.is_singly,
            feed: None,
        };
        let SampleTime { ns, core, gpu, .. } = self.worker.ask(&request)?.into_time()?;
        self.waits_for_device = gpu.is_some_and(|it| it.waits);
        self.core.set(core);
        self.signal_if_it_pauses(Signal::STOP);
        Ok(ns)
    }

    fn waits_for_device(&self) -> bool {
        self.waits_for_device
    }

    fn time_calls_singly(&mut self) {
        self.is_singly = true;
    }
}
