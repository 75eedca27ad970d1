//! The messages between a run and its workers and peers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::channel::encode;
use crate::base::{Cause, Failure, invalid};
use crate::measure::Estimate;
use crate::plan::{CaseRef, Options, Selection};
use crate::results::{Crash, Outcome, OutputChange, Paired};

/// The only argument of a worker.
pub(crate) const WORKER_FLAG: &str = "--opbench-worker";
pub(crate) const PROTOCOL: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    /// A worker's first request, and any later change of its options.
    Configure { options: Options, progress: Option<PathBuf> },
    /// Checks and times one group. Only a worker of the same build is asked this.
    /// `crashes` are those of earlier attempts that happened in a probe.
    Run { cases: Vec<CaseRef>, crashes: Vec<Crash> },
    /// Compares a case's answer with the one in a dump. Only a worker of the same build is asked this.
    Compare { id: String, folder: PathBuf },
    /// Times two cases against each other. Only a worker of the same build is asked this.
    Pair { cases: Vec<CaseRef> },
    /// Times some cases of a group briefly, for `ns` each. Only a worker of the same build is asked this.
    /// Each of `pairs` holds two positions among the cases.
    Estimate { cases: Vec<CaseRef>, pairs: Vec<[usize; 2]>, ns: f64 },
    /// Asks for the ids that a selection gives.
    List { selection: Selection },
    /// Has a worker build a case's inputs itself.
    Open { id: String },
    /// Has a peer load a case from `folder`, which has `case.json` and a file for each input and poisoned output.
    /// The margins around its inputs are to hold the byte `fill`.
    Load { id: String, folder: PathBuf, fill: u8 },
    /// Has a peer overwrite one input with the files in `folder`, where it lies.
    Refill { id: String, folder: PathBuf, input: String },
    /// Has a peer run a loaded case's set-up again.
    SetUp { id: String },
    /// Has a peer poison its outputs: all of them, or the element that lies the share `at` into each.
    Spoil { id: String, at: Option<f64> },
    /// Has a peer call a loaded case once, and write what it produced into `folder`.
    Answer { id: String, folder: PathBuf },
    /// Makes `lead_in` untimed calls, then times `calls` more.
    /// A worker first moves to `core`, if that is given. `singly` gives each call on a GPU a hold of its own.
    Sample {
        id: String,
        lead_in: u64,
        calls: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        core: Option<usize>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        singly: bool,
    },
    /// Frees every case.
    Close {},
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reply {
    /// Sent once, unasked, at the start.
    Hello { protocol: u32, contenders: Vec<Offer> },
    /// The request was carried out.
    Done {},
    /// The records of a group.
    Outcome(Outcome),
    /// The records of two cases, and their ratio.
    Paired(Paired),
    /// `None` if the two answers cannot be compared.
    Compared { change: Option<OutputChange> },
    /// The ids of a selection.
    Ids { ids: Vec<String> },
    /// For each pair, the first case's time over the second's.
    Estimates { ratios: Vec<Estimate> },
    /// With a hash of what the inputs are. `code` has the distances from the program's entry point to the
    /// case's functions.
    Opened {
        inputs: u64,
        #[serde(default)]
        code: Vec<i64>,
    },
    /// The outputs and in-place inputs in the order of the arguments, then the returned values.
    Answer { files: Vec<PathBuf> },
    /// The outcome of a sample.
    Time(SampleTime),
    /// The case is skipped.
    Skipped { reason: String },
    /// The case fails.
    /// `stray_write` says that it wrote outside its outputs, and `fatal` that the program can run no more cases.
    Failed {
        reason: String,
        #[serde(default)]
        stray_write: bool,
        #[serde(default)]
        fatal: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SampleTime {
    /// The total of the timed calls.
    pub(crate) ns: f64,
    /// Their CPU time on all threads. A peer may tell it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cpu_ns: Option<f64>,
    /// Where they ended. A worker may tell it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) core: Option<usize>,
    /// A program that times a GPU as we do tells this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) gpu: Option<GpuReadings>,
}

/// What the GPU's clock has seen of a case, in all its laps so far.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct GpuReadings {
    /// Whether the calls wait for the device, or flood its queue.
    pub(crate) waits: bool,
    pub(crate) laps: u64,
    pub(crate) throttled_laps: u64,
    pub(crate) laps_on_other_streams: u64,
}

/// A function that a peer has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub(crate) op: String,
    pub(crate) name: String,
    /// `cpu` or `cuda`.
    pub(crate) device: String,
}

impl From<Failure> for Reply {
    fn from(Failure { cause, reason }: Failure) -> Self {
        if cause == Cause::Skip {
            Self::Skipped { reason }
        } else {
            Self::Failed { reason, stray_write: cause == Cause::StrayWrite, fatal: false }
        }
    }
}

impl Reply {
    /// The failure for a reply that is not the one asked for.
    pub(crate) fn into_failure(self) -> Failure {
        match self {
            Self::Skipped { reason } => Cause::Skip.with(reason),
            Self::Failed { reason, stray_write: true, .. } => Cause::StrayWrite.with(reason),
            Self::Failed { reason, .. } => Cause::Other.with(reason),
            other => invalid!("unexpected reply: {}", encode(&other).unwrap_or_default()).into(),
        }
    }
}
