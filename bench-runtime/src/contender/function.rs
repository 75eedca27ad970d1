use std::rc::Rc;

use super::blame::Blame;
use super::builder::ArgumentBuilder;
use super::function_subject::FunctionSubject;
use super::interface::{Answer, Contender};
use super::sets::ArgumentSets;
use crate::base::{Attempt, guarded};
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
    pub(crate) fn alone(case: &Case, options: &Options) -> Attempt<Self> {
        let builder = guarded(|| ArgumentBuilder::new(case, options, Rc::default()))?;
        Ok(Self::new(Rc::new(builder), Blame::default()))
    }

    pub(crate) fn subject(&mut self) -> Attempt<FunctionSubject<'_>> {
        let Self { builder, blame, timed } = self;
        let sets = timed.insert(blame.step(|| ArgumentSets::timed(builder))?);
        blame.step(|| FunctionSubject::new(sets, blame))
    }
}

impl Contender for FunctionContender {
    fn arguments(&self) -> &ArgumentBuilder {
        &self.builder
    }

    fn answer(&self, variation: Variation<'_>) -> Attempt<Answer> {
        // Timing calls a closure from set-up many times in a row, so the second check calls it twice.
        let can_repeat = self.builder.case.function.sets_up && !self.builder.works_in_place();
        let calls = if can_repeat && variation.poison_round > 0 { 2 } else { 1 };
        self.blame.step(|| ArgumentSets::single(&self.builder, variation)?.answer(calls))
    }

    fn lend_subject(&mut self) -> Attempt<Box<dyn Subject + '_>> {
        Ok(Box::new(self.subject()?))
    }

    fn blame(&self) -> &Blame {
        &self.blame
    }
}
