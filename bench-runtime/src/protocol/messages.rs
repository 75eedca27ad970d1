//! The messages between a run and its workers and peers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::channel::encode;
use super::observation::{AnswerChange, Observation};
use super::progress::Activity;
use crate::base::{Attempt, Cause, Failure, invalid};
use crate::measure::Profile;
use crate::plan::{CaseKey, Draw, Entry, Feed, Options, Selection, Step, Traffic};

/// The only argument of a worker.
pub const WORKER_FLAG: &str = "--opbench-worker";
/// The variable that marks each process that a run has started, directly or not.
pub const RUN_MARK: &str = "OPBENCH_RUN";
pub const PROTOCOL: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// A worker's first request, and any later change of its options.
    Configure { options: Options, progress: Option<PathBuf> },
    /// Checks and times one group. Only a worker of the same build is asked this, and the next two.
    /// `crashes` are those of earlier attempts that happened in a probe.
    Examine { cases: Vec<Entry>, crashes: Vec<Crash>, feed: Feed },
    /// Samples some cases in turn, for `ns` each, and checks no answer.
    Alternate { cases: Vec<Named>, ns: f64 },
    /// Times the cases as a model calls them, for about `ns`. Each lineup is one pass through the model.
    Replay { cases: Vec<Named>, lineups: Vec<Vec<Step>>, ns: f64 },
    /// Calls a case under the profiler for about `ns`. If it `traces`, it then steps through the hot code.
    Profile { case: Named, ns: f64, traces: bool },
    /// Asks what a case needs beyond this feed.
    Try { id: CaseKey, feed: Feed },
    /// Compares a case's inputs and its answer with those in a dump.
    Compare { id: CaseKey, folder: PathBuf },
    /// A worker has a new one call a case. An answer comes back unless its checksum is the `known` one, or none is known.
    Call { id: CaseKey, known: Option<u32> },
    /// A worker has a new one look for a race between a case's threads, for about `ns`.
    Shake { id: CaseKey, ns: f64, contends: bool },
    /// Asks for the ids that a selection gives.
    List { selection: Selection },
    /// Has a worker build a case's inputs itself. With `peer`, the peer's function of that name runs on them.
    Open {
        id: CaseKey,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        peer: Option<String>,
        #[serde(default)]
        feed: Feed,
    },
    /// Has a peer load a case from `folder`, which has `case.json` and a file for each input and poisoned output.
    /// The margins around its inputs are to hold the byte `fill`.
    Load { id: String, folder: PathBuf, fill: u8 },
    /// Gives a loaded case sets of inputs, which the calls of a sample that names this `feed` take in turn.
    Feed(PeerFeed),
    /// Has a peer make these calls in a row, and time each.
    Perform { calls: Vec<Cue> },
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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        feed: Option<usize>,
    },
    /// What came of a worker's errand. It then goes on with its request.
    Relayed { outcome: Box<Attempt<Reply>> },
    /// Frees every case.
    Close {},
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// Sent once, unasked, at the start.
    Hello {
        protocol: u32,
        contenders: Vec<Offer>,
        /// Whether a worker takes any feed but the plain one.
        #[serde(default)]
        takes_feeds: bool,
    },
    /// The request was carried out.
    Done {},
    /// What was seen of some cases.
    Outcome(Outcome),
    Compared {
        change: AnswerChange,
    },
    /// The feed that a case needs.
    Fed {
        feed: Feed,
    },
    Profile(Profile),
    /// The nanoseconds of each call.
    Times {
        ns: Vec<f64>,
    },
    /// The ids of a selection.
    Ids {
        ids: Vec<CaseKey>,
    },
    /// With a hash of what the inputs are. `code` has the distances from the program's entry point to the
    /// case's functions.
    Opened {
        inputs: u64,
        code: Vec<i64>,
    },
    /// The outputs and in-place inputs in the order of the arguments, then the returned values.
    Answer {
        files: Vec<PathBuf>,
    },
    /// The outcome of a sample.
    Time(SampleTime),
    /// A worker has the run talk to a peer for it. The run can pause the worker meanwhile, with all its threads.
    Errand {
        peer: PeerAddress,
        errand: Errand,
    },
    /// Where a peer's files are to be written.
    Folder {
        path: PathBuf,
    },
    /// The case is skipped.
    Skipped {
        reason: String,
    },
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
pub struct PeerFeed {
    pub id: String,
    pub feed: usize,
    /// Has the files `input@values` for all values but 0, which the case has already.
    pub folder: PathBuf,
    /// Each has the inputs that are not those of the loaded case.
    pub sets: Vec<BTreeMap<String, Draw>>,
    /// The inputs that must not be warmed before a call. Set `n` belongs to layer `n % layers`.
    pub weights: Vec<String>,
    pub layers: usize,
    /// Comes before each call of a sample. `None` outside a model.
    pub traffic: Option<Traffic>,
    /// The peer may leave out the sets that it cannot make in this time, apart from one for each layer.
    pub patience_ns: f64,
}

/// One call of a peer in a model.
#[derive(Serialize, Deserialize)]
pub struct Cue {
    pub id: String,
    pub feed: usize,
    pub layer: usize,
    /// Comes before it.
    pub traffic: Traffic,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PeerAddress {
    pub command: String,
    pub threads: usize,
}

#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// Starts the peer if it is not running, and gets its greeting.
    Offers,
    Folder,
    /// A load gets a folder for its reply if the peer could not see the files, and they must be written again.
    Ask(Box<Request>),
}

/// Takes an errand to a peer.
pub type Courier = Rc<dyn Fn(PeerAddress, Errand) -> Attempt<Reply>>;

/// A function's case, or with `peer` the peer's function of that name on the same inputs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub id: CaseKey,
    pub peer: Option<String>,
    pub feed: Feed,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub observations: Vec<Observation>,
    /// What they were timed on.
    pub feed: Feed,
    /// Set if a case left the CUDA context unusable. The observations are then worthless, and the process must
    /// be replaced.
    pub broke_gpu: Option<Crash>,
    /// The position of a case that left a thread running beside its rivals, whose times are then worthless.
    pub intruder: Option<usize>,
    /// Whether a case has started a thread that is still there.
    pub has_new_threads: bool,
}

/// Why a worker could not finish a request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Crash {
    pub activity: Activity,
    pub failure: Failure,
}

#[derive(Serialize, Deserialize)]
pub struct SampleTime {
    /// The total of the timed calls.
    pub ns: f64,
    /// Their CPU time on all threads. A peer may tell it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_ns: Option<f64>,
    /// Where they ended. A worker may tell it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core: Option<usize>,
    /// A program that times a GPU as we do tells this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<GpuReadings>,
}

/// What the GPU's clock has seen of a case, in all its laps so far.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GpuReadings {
    /// Whether the calls wait for the device, or flood its queue.
    pub waits: bool,
    pub laps: u64,
    pub throttled_laps: u64,
    pub laps_on_other_streams: u64,
}

/// A function that a peer has.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offer {
    pub op: String,
    pub name: String,
    /// `cpu` or `cuda`.
    pub device: String,
    /// Whether it takes packed tensors as their blocks.
    #[serde(default)]
    pub packed: bool,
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
    pub fn hello(contenders: Vec<Offer>) -> Self {
        Self::Hello { protocol: PROTOCOL, contenders, takes_feeds: true }
    }

    pub fn into_done(self) -> Attempt<()> {
        if let Self::Done {} = self { Ok(()) } else { Err(self.into_failure()) }
    }

    pub fn into_time(self) -> Attempt<SampleTime> {
        match self {
            Self::Time(time) if time.ns >= 0.0 => Ok(time),
            other => Err(other.into_failure()),
        }
    }

    /// The failure for a reply that is not the one asked for.
    pub fn into_failure(self) -> Failure {
        match self {
            Self::Skipped { reason } => Cause::Skip.with(reason),
            Self::Failed { reason, stray_write: true, .. } => Cause::StrayWrite.with(reason),
            Self::Failed { reason, .. } => Cause::Other.with(reason),
            other => invalid!("unexpected reply: {}", encode(&other).unwrap_or_default()).into(),
        }
    }
}
