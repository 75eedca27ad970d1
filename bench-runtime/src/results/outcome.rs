//! What a worker sends back to the run that supervises it.

use serde::{Deserialize, Serialize};

use super::record::{Comparison, Record};
use crate::base::Cause;

/// What a worker is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Activity {
    /// The position of the case in its group. `None` between cases, and while a peer runs.
    pub(crate) case: Option<usize>,
    /// The position of the probe that the case is in.
    pub(crate) probe: Option<usize>,
    /// Whether the code that runs is the case's reference.
    pub(crate) is_reference: bool,
}

/// Why a worker could not finish a group.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Crash {
    pub(crate) activity: Activity,
    pub(crate) reason: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// A record's JSON leaves out its cause, so that travels beside it.
    records: Vec<(Record, Option<Cause>)>,
    /// Set if a case left the CUDA context unusable. The records are then worthless, and the process must
    /// be replaced.
    pub(crate) broke_gpu: Option<Crash>,
}

impl Outcome {
    pub(crate) fn new(records: Vec<Record>, broke_gpu: Option<Crash>) -> Self {
        let with_cause = |record: Record| (record.clone(), record.cause);
        Self { records: records.into_iter().map(with_cause).collect(), broke_gpu }
    }

    pub(crate) fn into_records(self) -> Vec<Record> {
        self.records.into_iter().map(|(record, cause)| Record { cause, ..record }).collect()
    }
}

/// Two cases that were timed against each other.
#[derive(Serialize, Deserialize)]
pub(crate) struct Paired {
    pub(crate) records: Vec<Record>,
    /// The first case's time over the second's.
    pub(crate) comparison: Comparison,
}
