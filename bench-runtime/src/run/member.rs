use crate::contender::Contender;
use crate::registry::NamedReference;
use crate::results::{Record, Status};

/// A contender of the group that is running, and what has been found out about it so far.
pub(super) struct Member<'a> {
    pub(super) contender: Box<dyn Contender + 'a>,
    pub(super) record: Record,
    /// False for a baseline that is there only to check the others against.
    pub(super) is_selected: bool,
    /// The function that it declares itself the backward pass of.
    pub(super) forward: Option<&'static NamedReference>,
}

impl<'a> Member<'a> {
    pub(super) fn new(contender: impl Contender + 'a, record: Record) -> Self {
        Self { contender: Box::new(contender), record, is_selected: true, forward: None }
    }

    /// Whether it has neither failed nor been skipped.
    pub(super) fn is_alive(&self) -> bool {
        self.record.status == Status::Ok
    }
}
