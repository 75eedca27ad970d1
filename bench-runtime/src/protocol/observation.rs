//! What a worker has seen of a case. The driver says what it means.

use serde::{Deserialize, Serialize};

use super::note::Note;
use crate::base::{Cause, Failure};
use crate::check::Deviation;
use crate::measure::{Profile, Series};
use crate::plan::CaseInfo;
use crate::registry::Weakness;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Observation {
    pub case: CaseInfo,
    /// Why it failed, or was skipped.
    pub failure: Option<Failure>,
    /// Whether its answer has matched an oracle's.
    pub is_checked: bool,
    pub error: Option<Distance>,
    pub fragile: Vec<Fragility>,
    /// What the time budget left no room to probe for.
    pub unprobed: Vec<Weakness>,
    /// How many of its calls had their answers audited.
    pub audited_calls: usize,
    /// For a variant, if its function had a race.
    pub race: Option<RaceFinish>,
    /// Those of one reply were sampled in turn.
    pub series: Option<Series>,
    /// A few samples of calls that were not timed.
    pub glance: Option<Profile>,
    /// CPU time over wall time.
    pub cores: Option<f64>,
    pub allocations: Option<Allocations>,
    /// Whether each call gets fresh pages from the system.
    pub has_cold_blocks: bool,
    pub leaves: Vec<Leftover>,
    pub footprint: Option<Footprint>,
    pub notes: Vec<Note>,
}

impl Observation {
    pub fn of(case: CaseInfo) -> Self {
        Self { case, ..Self::default() }
    }

    pub fn stopped(case: CaseInfo, failure: impl Into<Failure>) -> Self {
        Self { failure: Some(failure.into()), ..Self::of(case) }
    }

    /// Its failure, unless that is a skip.
    pub fn fault(&self) -> Option<&Failure> {
        self.failure.as_ref().filter(|it| it.cause != Cause::Skip)
    }
}

/// How far an answer on the timed data lies from another. A number that is not finite is `None`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Distance {
    /// The contender whose answer it was compared with. `None` stands for a reference, or another build.
    pub against: Option<String>,
    /// The absolute error of the worst element.
    pub worst: Option<f64>,
    /// The norm of the error over the norm of the expected output.
    pub norm: Option<f64>,
    /// The largest error in units in the last place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ulps: Option<f64>,
}

impl Distance {
    pub(crate) fn new(Deviation { worst, norm, ulps }: Deviation, against: Option<String>) -> Self {
        let [worst, norm, ulps] =
            [worst, norm, ulps].map(|value| value.is_finite().then_some(value));
        Self { against, worst, norm, ulps }
    }
}

/// One way in which a case is fragile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fragility {
    pub cause: Weakness,
    pub reason: String,
    /// Those whose layout it depends on, if that is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RaceFinish {
    pub has_won: bool,
    pub is_dropped: bool,
    /// The logarithm of its time over the winner's, roughly.
    pub gap: Option<f64>,
}

/// What one call takes from the heap.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Allocations {
    pub count: u64,
    pub bytes: u64,
}

/// Something that outlasts a call, and could harm other cases.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Leftover {
    FloatMode,
    Thread,
    Memory,
}

/// What it takes to judge a time against the roofs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Footprint {
    /// The bytes that the calls cycle through.
    pub working_set: u64,
    /// Whether it declares no `bytes` and its answer is right, or follows its inputs. Then it need not touch all its arguments.
    pub may_skip_bytes: bool,
    /// Whether it takes tensors, and yet no longer than the timed loop does to pass them.
    pub is_at_floor: bool,
    pub gpu: Option<GpuRoofs>,
}

/// Only a process that has opened the card can measure these.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GpuRoofs {
    pub memory_gbps: f64,
    /// The bandwidth of the L2 cache, if the case's data lies there.
    pub cache_gbps: Option<f64>,
    /// The peak in the case's float type, if it declares its `flops` and the type has one.
    pub gflops: Option<f64>,
    /// The same for the tensor cores.
    pub tensor_gflops: Option<f64>,
    pub f16_tensor_gflops: Option<f64>,
}

/// How a case's answer compares with another build's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum AnswerChange {
    Compared(OutputChange),
    /// There is no answer.
    Incomparable,
    /// This build's differs from call to call, and nothing says which is right.
    Unrepeatable,
    /// The other build had other values for the input of this name.
    OtherInput(String),
    /// With why the other build's files could not be used.
    Unreadable(String),
}

/// How this build's output differs from another's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutputChange {
    pub worst: Option<f64>,
    pub norm: Option<f64>,
    /// Set if the difference is beyond the tolerance.
    pub mismatch: Option<String>,
}
