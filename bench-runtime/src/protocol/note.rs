//! Everything that a note on a case can say, and its wording.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{duration, readable_size};
use crate::plan::Gain;

/// What a reader of a time or a finding should know.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Note {
    /// As a results file holds it.
    Stored(String),
    /// A path, and what its reader has to say of it.
    File(String),

    UnreadableOutput,
    NoAnswerFrom(String),
    SuspectBaseline {
        rivals: String,
        baseline: String,
    },
    /// A baseline that was not selected, and why it failed.
    BaselineFailed {
        name: String,
        reason: String,
    },
    SetUpWrites(String),
    LeavesThread,
    LeavesFloatMode,
    Leaks {
        bytes: u64,
    },

    LoopFloor,
    NearLoopFloor,
    Impossible(Excess),
    ExceedsRoof {
        may_use_matrix_units: bool,
    },

    EmulatedGpu,
    SecondStream,
    WaitsForDevice,
    TimedSingly,
    OtherStreams,
    NoWorkOnGpu,
    Throttled {
        share: f64,
    },
    PeerHasOwnClock,
    FreshValues(Gain),
    /// With why it refused its feed.
    PeerRepeats(String),
    /// The other build takes only the plain feed.
    ComparedOnOneInput,
    /// The other build needs fresh values, and this one does not.
    ComparedOnFreshValues(Gain),
    /// With why.
    NotReplayed(String),
    OneArena,

    /// With why the code was not moved.
    AsLinked(String),
    PlacementMatters,
    NotCompared(String),
    OutputsNotCompared(String),
    SameCode,
    OtherBestVariant(String),
    StoredTimes(WhyStored),
    OtherAllocator,

    /// With the name of the lower tier.
    SameCodeAsTier(String),
    UnmaskedLibrary(String),
    /// With the bits of its vectors.
    WiderThanTier(u16),
    UnmaskedPeer,

    NoScaling(String),
    ScalingDisagrees,
    MoreThreadsThanCores(usize),
    /// With the differences.
    MergedFrom(String),

    ShrunkFrom(String),
    DidNotFailAgain,
    ShrinkingCutShort,
}

/// What makes a time impossible.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Excess {
    Bytes,
    Operations,
    Launch,
}

/// Why a case is compared with a baseline's stored time, and not with its program.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum WhyStored {
    NoProgram,
    Peer,
    Merged,
    OtherLibraries,
    Unusable(String),
    OtherTime { stored_ns: f64, now_ns: f64 },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored(text) | Self::File(text) => f.write_str(text),

            Self::UnreadableOutput => f.write_str("not checked: the return type does not implement `Output`"),
            Self::NoAnswerFrom(name) => write!(f, "not compared with `{name}`, which gave no answer in this group"),
            Self::SuspectBaseline { rivals, baseline } => write!(
                f,
                "{rivals} agree with each other, so the baseline `{baseline}` is the suspect; a reference, `check = f`, would settle it"
            ),
            Self::BaselineFailed { name, reason } => write!(f, "its baseline `{name}`, which was not selected, failed: {reason}"),
            Self::SetUpWrites(name) => write!(f, "its set-up writes to `{name}`, and that is not timed"),
            Self::LeavesThread => f.write_str("it leaves a thread running after its call, so other cases get another process"),
            Self::LeavesFloatMode => f.write_str("it leaves the floating-point mode changed, such as by flush-to-zero; that is undone for other cases"),
            Self::Leaks { bytes } => write!(f, "it leaks about {} of memory on every call", readable_size((*bytes).into())),

            Self::LoopFloor => f.write_str("over a tenth of this time is the timing loop's own, which shrinks a speed-up; give a call more work"),
            Self::NearLoopFloor => f.write_str("it takes about as long as the timing loop alone: the work may have been optimised away"),
            Self::Impossible(excess) => write!(
                f,
                "impossible: {excess}. If the work was optimised away, return its result; if a call needs less, declare its `bytes` and `flops`"
            ),
            Self::ExceedsRoof { may_use_matrix_units } => write!(
                f,
                "it exceeds the roof, so it has no limit: a call takes fewer `bytes` or `flops` than are counted{}",
                if *may_use_matrix_units { ", or it uses matrix units" } else { "" }
            ),

            Self::EmulatedGpu => f.write_str("the device is emulated, so this time says nothing of any GPU"),
            Self::SecondStream => f.write_str("a second stream of `gpu`'s context lives, so the time includes cudarc's events for each slice"),
            Self::WaitsForDevice => f.write_str("it waits for the device, or floods the launch queue, so its group is timed a call at a time, and the host's time after the first wait is included"),
            Self::TimedSingly => f.write_str("timed a call at a time, like the rival that waits for the device"),
            Self::OtherStreams => f.write_str("the time includes work on other streams"),
            Self::NoWorkOnGpu => f.write_str("it times like an empty pair of events: no work of its was seen on the GPU"),
            Self::Throttled { share } => write!(f, "the GPU's clock was throttled in {:.0}% of the readings", 100.0 * share),
            Self::PeerHasOwnClock => f.write_str("this peer times the GPU in its own way, so its launch latency may count against it"),

            Self::FreshValues(gain) => write!(f, "timed on {gain}. If your program does repeat an input, give it `repeats = true`"),
            Self::PeerRepeats(why) => write!(f, "unlike its rivals it is timed on one input in hot caches, as the peer takes no other draws: {why}"),
            Self::ComparedOnOneInput => f.write_str("the change is that on one input in hot caches, with in-place inputs wholly restored, as the other build has no other method"),
            Self::ComparedOnFreshValues(gain) => write!(f, "the change is that on {gain} in the other build"),
            Self::NotReplayed(why) => write!(f, "timed on its own layers, with reads of memory in place of the model's other calls: {why}"),
            Self::OneArena => f.write_str("all threads allocate from one arena, which keeps a rival's large blocks warm; frequent allocations on several threads may wait for its lock"),
            Self::AsLinked(why) => write!(f, "as linked: the difference may come from where the code lies, which was not varied: {why}"),
            Self::PlacementMatters => f.write_str("where the code lies changes these times; the speed-up is the mean over placements, and the time is as linked"),
            Self::NotCompared(why) => write!(f, "not compared: {why}"),
            Self::OutputsNotCompared(why) => write!(f, "the outputs were not compared: {why}"),
            Self::SameCode => f.write_str("its machine code is unchanged, so look at its data, its environment and its shared libraries"),
            Self::OtherBestVariant(name) => write!(f, "the change is against {name}, which is the best in the other build"),
            Self::StoredTimes(why) => write!(f, "coarse: compared with a stored time, which shows only changes of 40% or more, because {why}"),
            Self::OtherAllocator => f.write_str("it allocates, and the baseline's allocator was in another state"),

            Self::SameCodeAsTier(tier) => write!(f, "it runs the same code as at `{tier}`"),
            Self::UnmaskedLibrary(name) => write!(f, "much of its time is in {name}, and --isa cannot mask a shared library"),
            Self::WiderThanTier(bits) => write!(f, "it uses {bits}-bit vectors, which this tier lacks: that code was chosen at compile time, or without asking `cpuid`"),
            Self::UnmaskedPeer => f.write_str("--isa cannot mask a peer, so it has all that the machine has"),

            Self::NoScaling(why) => write!(f, "its scaling was not measured: {why}"),
            Self::ScalingDisagrees => f.write_str("its scaling and its times disagree by over 25%, so the machine's load has changed"),
            Self::MoreThreadsThanCores(cores) => write!(f, "there are more threads than the machine's {cores} cores"),
            Self::MergedFrom(differences) => write!(f, "merged from a run that differs in {differences}"),

            Self::ShrunkFrom(config) => write!(f, "shrunk from {config}"),
            Self::DidNotFailAgain => f.write_str("it did not fail again, so it may depend on timing or on earlier calls"),
            Self::ShrinkingCutShort => f.write_str("shrinking ran out of time, so a smaller config may fail too"),
        }
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bytes => "this machine cannot move that many bytes in that time",
            Self::Operations => "this machine cannot make that many operations in that time",
            Self::Launch => "no launch on a GPU is that quick",
        })
    }
}

impl fmt::Display for WhyStored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoProgram => f.write_str("the baseline has no program for it"),
            Self::Peer => f.write_str("a baseline does not keep a peer's program"),
            Self::Merged => f.write_str("a merge runs no program"),
            Self::OtherLibraries => {
                f.write_str("a shared library of the baseline's program has changed")
            }
            Self::Unusable(why) => write!(f, "the baseline's program does not start: {why}"),
            Self::OtherTime { stored_ns, now_ns } => write!(
                f,
                "the baseline's program took {} then and takes {} now, so what it reads at run time has changed, or the machine's load has",
                duration(*stored_ns),
                duration(*now_ns)
            ),
        }
    }
}
