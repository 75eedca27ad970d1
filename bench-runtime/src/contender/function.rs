use std::rc::Rc;

use super::blame::Blame;
use super::builder::ArgumentBuilder;
use super::cache::ArgumentCache;
use super::function_subject::FunctionSubject;
use super::interface::{Answer, Contender, Loaded};
use super::sets::ArgumentSets;
use crate::base::{Attempt, gpu, guarded};
use crate::input::{Sharing, Variation};
use crate::params::Device;
use crate::plan::{Case, Feed, Options};

/// A function of this build.
pub(crate) struct FunctionContender {
    builder: Rc<ArgumentBuilder>,
    blame: Blame,
}

impl FunctionContender {
    pub(crate) fn new(builder: Rc<ArgumentBuilder>, blame: Blame) -> Self {
        Self { builder, blame }
    }

    /// A case that runs outside its group, with no check and no driver.
    pub(crate) fn alone(case: &Case, options: &Options, cache: Rc<ArgumentCache>) -> Attempt<Self> {
        case.check_device()?;
        let builder = guarded(|| ArgumentBuilder::new(case, options, cache))?;
        Ok(Self::new(Rc::new(builder), Blame::default()))
    }

    fn call(&self, variation: Variation<'_>, calls: u64) -> Attempt<Answer> {
        let sets = ArgumentSets::single(&self.builder, variation)?;
        sets.take_over()?;
        let call = guarded(|| sets.call(calls));
        // This also runs after a call that failed, which may have spoilt its rivals' inputs.
        let memory = sets.check_memory(variation);
        let call = call?;
        memory.and_then(|()| Ok(sets.answer(call)?))
    }
}

impl Contender for FunctionContender {
    fn arguments(&self) -> &ArgumentBuilder {
        &self.builder
    }

    fn answer(&self, variation: Variation<'_>) -> Attempt<Answer> {
        // Timing calls a closure from set-up many times in a row, so the second check calls it twice.
        let calls = if self.builder.keeps_closures() && variation.poison_round > 0 { 2 } else { 1 };
        self.blame.before_a_call();
        let replaces_buffers = || self.builder.memory.get().replaces_buffers;
        let answer = self.blame.step(|| {
            let had_windows = self.builder.case.device == Device::Cuda && !replaces_buffers();
            let answer = self.call(variation, calls);
            if !(had_windows && replaces_buffers()) {
                return answer;
            }
            // It may have freed a window. This takes the driver's refusal, and now it gets buffers that it can free.
            let _ = gpu::get()?.synchronize();
            self.call(variation, calls)
        });
        self.blame.look_for_leftovers();
        answer
    }

    fn load(&self, feed: &Feed, sharing: Sharing) -> Attempt<Box<dyn Loaded + '_>> {
        Ok(Box::new(
            self.blame.step(|| FunctionSubject::new(&self.builder, feed, sharing, &self.blame))?,
        ))
    }

    fn blame(&self) -> &Blame {
        &self.blame
    }
}
