//! What a worker sends back to the run that supervises it.

use serde::{Deserialize, Serialize};

use super::record::{Comparison, Record};
use crate::base::Cause;

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// A record's JSON leaves out its cause, so that travels beside it.
    records: Vec<(Record, Option<Cause>)>,
    /// The position of a case that left the CUDA context unusable, and why it failed. The records are
    /// then worthless, and the process must be replaced.
    pub(crate) broke_gpu: Option<(usize, String)>,
}

impl Outcome {
    pub(crate) fn new(records: Vec<Record>, broke_gpu: Option<(usize, String)>) -> Self {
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
