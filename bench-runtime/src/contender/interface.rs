use super::blame::Blame;
use super::builder::ArgumentBuilder;
use super::peer_link::PeerLink;
use super::usage::Usage;
use crate::base::Attempt;
use crate::input::{Edit, Sharing, Variation};
use crate::measure::Subject;
use crate::plan::{CaseInfo, Feed, Traffic};
use crate::protocol::{Cue, GpuReadings, Note};
use crate::tensor::Data;

/// Something that competes in a group: a function of this build, or one of a peer.
pub(crate) trait Contender {
    /// Builds the inputs that it gets. A peer borrows those of a function.
    fn arguments(&self) -> &ArgumentBuilder;

    /// With all that is known so far of its arguments.
    fn info(&self) -> CaseInfo {
        self.arguments().info()
    }

    /// Calls it on this variation of the inputs, and on freshly poisoned outputs. A stray write fails.
    fn answer(&self, variation: Variation<'_>) -> Attempt<Answer>;

    /// Loads the timed inputs.
    fn load(&self, feed: &Feed, sharing: Sharing) -> Attempt<Box<dyn Loaded + '_>>;

    fn blame(&self) -> &Blame;
}

/// A contender on the memory on which it is timed. Beyond sampling, this is what an audit needs.
pub(crate) trait Loaded: Subject {
    /// What a reader should know of its samples, which have this median.
    fn notes(&self, median_ns: f64) -> Vec<Note>;

    fn gpu_readings(&self) -> Option<GpuReadings>;

    /// A hash of what its inputs are. A peer has none, as no other build has its inputs.
    fn inputs_identity(&self) -> u64 {
        0
    }

    /// Times one call on the weights of one layer of a model, after that traffic. A peer makes many such calls in one request instead.
    fn call_in_layer(&mut self, layer: usize, traffic: Traffic) -> Attempt<f64>;

    /// For a peer that has taken its feed: its program, and what that calls the case and the feed.
    fn in_peer(&self) -> Option<(&PeerLink, Cue)> {
        None
    }

    /// Whether it gets the data that its feed asks for.
    fn is_fed(&self) -> bool {
        true
    }

    /// Has the next sample keep what its last call produces, if it can.
    fn keep_next_result(&mut self) {}

    /// Whether it can do so for any sample.
    fn can_keep_every_result(&self) -> bool {
        false
    }

    /// Calls it once, untimed, and keeps what it produces.
    fn call(&mut self) -> Attempt<()>;

    /// A checksum of what is kept, if anything is.
    fn fingerprint(&mut self) -> Attempt<Option<u32>>;

    /// Hands over what is kept.
    fn take_answer(&mut self) -> Attempt<Option<Answer>>;

    /// Drops what is kept, so that it takes no memory during a sample.
    fn forget(&mut self);

    fn spoil(&mut self, spoil: Spoil) -> Attempt<()>;

    /// Changes an input where it lies. Returns false, and changes nothing, if that cannot be done.
    fn edit(&mut self, edit: Edit) -> Attempt<bool>;

    fn undo_edit(&mut self) -> Attempt<()>;

    /// Whether it is timed through a closure that borrows its arguments.
    fn keeps_closures(&self) -> bool {
        false
    }

    /// Drops that closure. Until the next sample, each call then has a set-up of its own. Only so can its
    /// outputs be poisoned, and anyone's inputs edited.
    fn release(&mut self) {}

    /// Fails if a closure from its set-up leaves work out. Returns the outputs that the set-up writes.
    fn audit_closure(&mut self) -> Attempt<Vec<&'static str>> {
        Ok(Vec::new())
    }

    /// Runs its set-up again. Returns whether that outlasts a call, and the inputs may be edited all the same.
    fn set_up_again(&mut self) -> Attempt<bool>;

    /// What its calls take of the machine, as far as that can be seen. This may call it, after its last sample.
    fn usage(&mut self) -> Attempt<Usage>;

    /// Fails if there has been a stray write. A peer looks for one whenever it answers.
    fn check_memory(&mut self) -> Attempt<()> {
        Ok(())
    }
}

/// How much of each output is poisoned before a call.
#[derive(Clone, Copy)]
pub(crate) enum Spoil {
    All,
    /// The element that lies this share of the way in.
    One(f64),
}

/// What one call produced.
pub(crate) struct Answer {
    /// The mutable arguments in order, then the return value.
    pub(crate) data: Data,
    /// The names of the leading parts, which are arguments.
    pub(crate) names: Vec<&'static str>,
    /// Whether the return value is left out because its type does not implement `Output`.
    pub(crate) is_partial: bool,
}

impl From<Data> for Answer {
    fn from(data: Data) -> Self {
        Self { data, names: Vec::new(), is_partial: false }
    }
}

impl Answer {
    pub(crate) fn fingerprint(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        self.data.hash_into(&mut hasher);
        hasher.finalize()
    }

    /// Whether every number is finite. A sparse tensor's padding need not be, so it is not looked at.
    pub(crate) fn is_finite(&self) -> bool {
        self.data.0.iter().all(|part| part.all(&f64::is_finite))
    }
}
