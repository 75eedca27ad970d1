use super::blame::Blame;
use super::builder::ArgumentBuilder;
use crate::base::Attempt;
use crate::input::Variation;
use crate::measure::Subject;
use crate::tensor::Data;

/// Something that competes in a group: a function of this build, or one of a peer.
pub(crate) trait Contender {
    /// Builds the inputs that it gets. A peer borrows those of a function.
    fn arguments(&self) -> &ArgumentBuilder;

    /// Calls it on this variation of the inputs, and on freshly poisoned outputs.
    fn answer(&self, variation: Variation<'_>) -> Attempt<Answer>;

    /// Loads the timed inputs, and lends it to the sampler.
    fn lend_subject(&mut self) -> Attempt<Box<dyn Subject + '_>>;

    fn blame(&self) -> &Blame;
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
