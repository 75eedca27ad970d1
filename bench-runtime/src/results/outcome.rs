//! What a worker sends back to the run that supervises it.

use serde::{Deserialize, Serialize};

use super::comparison::Comparison;
use super::record::Record;
use super::resources::Workload;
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

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// A record's JSON leaves out its cause and its workload, so those travel beside it.
    records: Vec<(Record, Option<Cause>, Option<Workload>)>,
    /// Set if a case left the CUDA context unusable. The records are then worthless, and the process must
    /// be replaced.
    pub(crate) broke_gpu: Option<Crash>,
    /// The position of a case that left a thread running beside its rivals, whose times are then worthless.
    pub(crate) intruder: Option<usize>,
    /// Whether a case has started a thread that is still there.
    pub(crate) has_new_threads: bool,
}

impl Outcome {
    pub(crate) fn with_records(self, records: Vec<Record>) -> Self {
        let in_full = |record: Record| (record.clone(), record.cause, record.workload);
        Self { records: records.into_iter().map(in_full).collect(), ..self }
    }

    pub(crate) fn into_records(self) -> Vec<Record> {
        let records = self.records.into_iter();
        records.map(|(record, cause, workload)| Record { cause, workload, ..record }).collect()
    }
}

/// Two cases that were timed against each other.
#[derive(Serialize, Deserialize)]
pub(crate) struct Paired {
    pub(crate) records: Vec<Record>,
    /// The first case's time over the second's.
    pub(crate) comparison: Comparison,
}
