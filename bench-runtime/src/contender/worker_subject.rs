use crate::base::Attempt;
use crate::ipc::{Child, Reply, Request};
use crate::measure::Subject;

/// A case that a worker of any build has opened, as something that the sampler can time.
pub(crate) struct WorkerSubject<'a> {
    /// A hash of what the inputs are.
    pub(crate) inputs_identity: u64,
    worker: Child,
    id: &'a str,
}

impl<'a> WorkerSubject<'a> {
    pub(crate) fn open(mut worker: Child, id: &'a str) -> Attempt<Self> {
        match worker.ask(&Request::Open { id: id.to_owned() })? {
            Reply::Opened { inputs } => Ok(Self { inputs_identity: inputs, worker, id }),
            refusal => Err(refusal.into_failure()),
        }
    }

    /// Frees the case, and gives the worker back.
    pub(crate) fn close(mut self) -> Attempt<Child> {
        self.worker.tell(&Request::Close {}).map(|()| self.worker)
    }
}

impl Subject for WorkerSubject<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        self.worker.sample(self.id.to_owned(), lead_in, calls)
    }
}
