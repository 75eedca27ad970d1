//! Calling one case in this process, for a profiler or for another engine. Nothing is checked.

use std::rc::Rc;

use super::freshness::add_what_it_needs;
use super::gpu_roofs::gpu_roofs;
use super::member::Member;
use crate::base::{Attempt, gpu};
use crate::contender::{ArgumentCache, Contender, FunctionContender};
use crate::input::Sharing;
use crate::measure::{Series, Subject};
use crate::params::Device;
use crate::plan::{Case, CaseKey, Feed, Options, resolve_in_group};
use crate::protocol::{Footprint, Observation};

/// `work` makes the calls, and returns their samples if it has timed them. They get the data that a timed run
/// would give them, so `feed` gains what the case turns out to need.
pub fn call_alone(
    case: &Case,
    feed: &mut Feed,
    options: &Options,
    work: &mut dyn FnMut(&mut dyn Subject) -> Attempt<Option<Series>>,
) -> Attempt<Observation> {
    let function = FunctionContender::alone(case, options, Rc::default())?;
    let seen = Observation::of(function.arguments().declared.clone());
    let mut members = [Member::new(function, seen)];
    add_what_it_needs(feed, &mut members, options)?;
    let [Member { contender: function, mut seen, .. }] = members;
    let mut subject = function.load(feed, Sharing::Rivals)?;
    seen.series = work(&mut *subject)?;
    if case.device == Device::Cuda {
        gpu::get()?.synchronize()?;
    }
    if let Some(ns) = seen.series.as_ref().map(|series| series.time().median) {
        seen.notes = subject.notes(ns);
        let working_set = feed.working_set(function.arguments().bytes());
        let gpu =
            (case.device == Device::Cuda).then(|| gpu_roofs(&seen.case, working_set, ns)).flatten();
        seen.footprint = gpu.map(|gpu| Footprint {
            working_set,
            may_skip_bytes: true,
            is_at_floor: false,
            gpu: Some(gpu),
        });
    }
    Ok(seen)
}

/// A case outside its group, as the last member. A baseline before it is there for its tolerance and its comparison.
pub(super) fn with_its_baseline(
    key: &CaseKey,
    options: &Options,
    cache: &Rc<ArgumentCache>,
) -> Attempt<Vec<Member<'static>>> {
    let (group, at) = resolve_in_group(&key.to_string(), options.seed)?;
    let member = |at: usize| {
        FunctionContender::alone(&group[at], options, cache.clone())
            .map(|it| Member::new(it, Observation::of(group[at].info())))
    };
    let baseline = (at > 0).then(|| member(0).ok()).flatten();
    Ok(baseline.into_iter().chain([member(at)?]).collect())
}
