use std::rc::Rc;

use super::blame::Blame;
use super::builder::ArgumentBuilder;
use super::cache::ArgumentCache;
use super::function_subject::FunctionSubject;
use super::interface::{Answer, Contender};
use super::sets::ArgumentSets;
use crate::base::{Failure, guarded};
use crate::input::Variation;
use crate::measure::Subject;
use crate::plan::{Case, Options};

/// A function of this build.
pub(crate) struct FunctionContender {
    builder: Rc<ArgumentBuilder>,
    blame: Blame,
    /// What its subject borrows.
    timed: Option<ArgumentSets>,
}

impl FunctionContender {
    pub(crate) fn new(builder: Rc<ArgumentBuilder>, blame: Blame) -> Self {
        Self { builder, blame, timed: None }
    }

    /// A case that runs outside its group, with no check and no supervisor.
    pub(crate) fn alone(
        case: &Case,
        options: &Options,
        cache: &mut ArgumentCache,
    ) -> Result<Self, Failure> {
        let builder = guarded(|| ArgumentBuilder::new(case, options, cache))?;
        Ok(Self::new(Rc::new(builder), Blame::default()))
    }

    pub(crate) fn subject(
        &mut self,
        options: &Options,
        cache: &mut ArgumentCache,
    ) -> Result<FunctionSubject<'_>, Failure> {
        let Self { builder, blame, timed } = self;
        let sets = timed.insert(blame.step(|| ArgumentSets::timed(builder, cache))?);
        blame.step(|| FunctionSubject::new(sets, options, blame))
    }
}

impl Contender for FunctionContender {
    fn arguments(&self) -> &ArgumentBuilder {
        &self.builder
    }

    fn answer(
        &self,
        variation: Variation<'_>,
        cache: &mut ArgumentCache,
    ) -> Result<Answer, Failure> {
        // Timing calls a closure from set-up many times in a row, so the second check calls it twice.
        let can_repeat = self.builder.case.function.sets_up && !self.builder.works_in_place();
        let calls = if can_repeat && variation.poison_round > 0 { 2 } else { 1 };
        self.blame.step(|| ArgumentSets::single(&self.builder, variation, cache)?.answer(calls))
    }

    fn lend_subject(
        &mut self,
        options: &Options,
        cache: &mut ArgumentCache,
    ) -> Result<Box<dyn Subject + '_>, Failure> {
        Ok(Box::new(self.subject(options, cache)?))
    }

    fn blame(&self) -> &Blame {
        &self.blame
    }
}
