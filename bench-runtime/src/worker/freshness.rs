//! Finding out whether a contender gains from seeing the same values again.
//!
//! The branch predictor learns a repeated input, and the rows that repeated indices pick stay in the cache. A
//! contender is timed on fresh values and on equal copies, which take the same memory. If the two differ, its group
//! is timed on fresh values of the inputs that make the difference.

use std::cell::Cell;
use std::collections::BTreeMap;

use opbench_kernels::Caches;

use super::member::Member;
use super::sharing::on_clean_memory;
use crate::base::{Attempt, gpu, sort_by, unique};
use crate::contender::{ArgumentBuilder, Contender, DescribedArgument, LEAST_LAUNCH_NS, Loaded};
use crate::input::{Description, Sharing, Variation};
use crate::measure::{Subject, median};
use crate::params::Device;
use crate::plan::{Cache, Feed, Gain, Options, TrialSide};

/// With a shorter `--max-time`, the trial would take longer than the timing.
const LEAST_SECONDS: f64 = 0.01;
/// The draws of one input take this much together, which is more than a branch predictor holds.
const CYCLE_BYTES: u64 = 1 << 20;
/// Inputs of up to this size are tried. Few of a sparse matrix's bytes decide a branch, so a large one gets as much.
const LARGE_BYTES: u64 = 4 << 20;
const MOST_DRAWS: u64 = 4096;
/// The time for making the draws, as multiples of `--max-time`.
const TRIAL_SHARE: f64 = 0.1;
const TIMING_SHARE: f64 = 2.0;
/// A longer call makes more branches than can be learnt.
const LONGEST_CALL_NS: f64 = 1.5e6;
/// A gather reads at least this many bytes in a nanosecond. So a longer call's rows do not fit the last cache.
const GATHERED_BYTES: f64 = 10.0;
const LEAST_CALL_NS: f64 = 20.0;
const SAMPLE_NS: f64 = 100e3;
/// A sample of repeated values follows this many calls and this long a time, in which they are learnt.
const LEARNING_CALLS: f64 = 6.0;
const LEARNING_NS: std::ops::RangeInclusive<f64> = 300e3..=2e6;
const ROUNDS: usize = 9;
/// As logarithms: the least difference that counts, and one that ends a trial early.
const NOTABLE: f64 = 0.12;
const NEGLIGIBLE: f64 = 0.06;
/// A machine's speed seldom drifts by this factor.
const OUTRUN: f64 = 2.0;

/// Adds what the members' own attributes ask for.
pub(super) fn add_declared(feed: &mut Feed, members: &[Member<'_>]) {
    for arguments in members.iter().map(|it| it.contender.arguments()) {
        let draws = arguments.inputs().filter_map(|arg| Some((arg.name.to_owned(), arg.draws?)));
        feed.include(&Feed {
            rotate: Some(arguments.rotate),
            draws: draws.collect(),
            restores_changes_only: arguments.works_in_place()
                && arguments.case.device == Device::Cpu,
            ..Feed::default()
        });
    }
}

/// Adds the fresh values that the members need, and returns whether there are any. One that fails is stopped.
pub(super) fn add_needed(feed: &mut Feed, members: &mut [Member<'_>], options: &Options) -> bool {
    if feed.rotate != Some(1) || options.max_time < LEAST_SECONDS {
        return false;
    }
    let is_tried = |it: &Member<'_>| {
        // A peer empties its caches before every call.
        it.is_timed() && !(it.seen.case.peer && options.cache == Cache::Cold)
    };
    let gains = on_clean_memory(members, &mut |members, sharing| {
        let trial = |at: usize| {
            members[at].tried_ns.set(None);
            let trial = Trial {
                contender: &*members[at].contender,
                feed,
                sharing,
                budget_ns: options.budget().ns,
                repeated_ns: &members[at].tried_ns,
            };
            let gain = trial.gain(&members[at].seen.case.contender);
            (at, gain.map_err(|it| it.context("while it was timed on other draws of its inputs")))
        };
        (0..members.len()).filter(|&at| is_tried(&members[at])).map(trial).collect()
    });
    let mut gains = Vec::from_iter(gains.into_iter().filter_map(|(_, gain)| gain));
    sort_by(&mut gains, |a, b| b.factor.ln().abs().total_cmp(&a.factor.ln().abs()));
    let Some(largest) = gains.first() else { return false };
    let inputs = unique(gains.iter().flat_map(|it| it.inputs.clone()));
    for name in &inputs {
        let timed = members.iter().filter(|it| it.is_timed()).map(|it| it.contender.arguments());
        let counts = timed.filter_map(|it| draws_of(it, name, TIMING_SHARE * options.budget().ns));
        feed.draws.insert(name.clone(), counts.min().unwrap_or(2).max(2));
    }
    feed.gain = Some(Gain { inputs, ..largest.clone() });
    true
}

/// Whether a member's time is so far below that of its trial that it may have learnt its inputs only since. While
/// other threads share a core's predictor, nothing is learnt.
pub(super) fn has_outrun_its_trial(member: &Member<'_>, median_ns: f64) -> bool {
    member.tried_ns.get().is_some_and(|ns| ns > OUTRUN * median_ns.max(LEAST_CALL_NS))
}

/// For a case outside its group, which has not been called yet.
pub(super) fn add_what_it_needs(
    feed: &mut Feed,
    members: &mut [Member<'_>; 1],
    options: &Options,
) -> Attempt<()> {
    add_declared(feed, members);
    // The first call shows the sizes of the arguments.
    members[0].contender.answer(Variation::TIMED)?;
    add_needed(feed, members, options);
    members[0].seen.failure.take().map_or(Ok(()), Err)
}

/// Through how many draws an input is to cycle, if making them may take `ns`.
fn draws_of(arguments: &ArgumentBuilder, name: &str, ns: f64) -> Option<usize> {
    let arg = arguments.inputs().find(|arg| arg.name == name)?;
    let built = arguments.tensors().find(|(it, _)| it.name == name).map(|(_, info)| info.bytes);
    let bytes = built
        .or(arg.description.shape().map(|it| it.iter().product::<usize>() as u64))
        .filter(|&it| it > 0)?;
    let wanted = if 4 * bytes <= CYCLE_BYTES { CYCLE_BYTES } else { LARGE_BYTES }.div_ceil(bytes);
    let affordable = 1.0 + ns / (arg.build_ns.get() + arguments.set_ns.get());
    (bytes <= LARGE_BYTES).then(|| wanted.clamp(2, MOST_DRAWS).min(affordable as u64) as usize)
}

/// The time for making a trial's draws. An input that is slow to make gets more, or it would never be tried.
fn trial_ns(draw_ns: f64, budget_ns: f64) -> f64 {
    (2.5 * draw_ns).clamp(TRIAL_SHARE * budget_ns, budget_ns)
}

struct Trial<'a> {
    contender: &'a dyn Contender,
    /// What is settled already.
    feed: &'a Feed,
    sharing: Sharing,
    budget_ns: f64,
    /// The quickest call on repeated values so far.
    repeated_ns: &'a Cell<Option<f64>>,
}

type Draws = BTreeMap<String, usize>;

impl Trial<'_> {
    fn gain(&self, contender: &str) -> Attempt<Option<Gain>> {
        let arguments = self.contender.arguments();
        let is_open = |arg: &&DescribedArgument| {
            !matches!(arg.description, Description::File(_))
                && !self.feed.draws.contains_key(arg.name)
                && !self.feed.is_weight(arg.name)
        };
        let open = Vec::from_iter(arguments.inputs().filter(is_open));
        let has_indices = open.iter().any(|arg| {
            matches!(arg.description, Description::Sparse(_))
                || arg.form.dtype.is_none_or(|it| it.epsilon().is_none())
        });
        let (last_cache, least_ns) = match arguments.case.device {
            Device::Cpu => (Caches::detected().last, LEAST_CALL_NS),
            Device::Cuda => (gpu::card()?.l2_bytes, LEAST_LAUNCH_NS),
        };
        let longest_ns =
            LONGEST_CALL_NS.max(if has_indices { last_cache as f64 / GATHERED_BYTES } else { 0.0 });
        // Writing a larger output takes most of a call, and drives the inputs out of the caches.
        let written =
            arguments.tensors().filter(|(arg, _)| arg.role.is_out()).map(|(_, it)| it.bytes);
        if written.sum::<u64>() > last_cache as u64
            || open.iter().all(|arg| draws_of(arguments, arg.name, f64::MAX).is_none())
        {
            return Ok(None);
        }
        let mut plain = self.load(&Draws::new(), TrialSide::EqualCopies)?;
        let Some(call_ns) = call_ns(&mut *plain, longest_ns)? else { return Ok(None) };
        let call_ns = call_ns.max(least_ns);
        let draws = open.iter().filter_map(|arg| {
            let ns = trial_ns(arg.build_ns.get() + arguments.set_ns.get(), self.budget_ns);
            Some((arg.name.to_owned(), draws_of(arguments, arg.name, ns)?))
        });
        let draws = Draws::from_iter(draws.filter(|(_, count)| *count > 1));
        // Most contenders are as quick on fresh values as on one input, and then no copies need to be made.
        if draws.is_empty() || self.factor(&mut *plain, &draws, call_ns, true)?.is_none() {
            return Ok(None);
        }
        drop(plain);
        let over_copies = |draws: &Draws| {
            self.factor(&mut *self.load(draws, TrialSide::EqualCopies)?, draws, call_ns, false)
        };
        let Some(factor) = over_copies(&draws)? else { return Ok(None) };
        // Noise seldom makes one difference twice, so each input or else all together must show it again.
        let shows_it = |draws: &Draws| {
            over_copies(draws).map(|again| again.is_some_and(|it| (it > 1.0) == (factor > 1.0)))
        };
        let mut inputs = Vec::new();
        for (name, &count) in &draws {
            inputs.extend(shows_it(&[(name.clone(), count)].into())?.then(|| name.clone()));
        }
        if inputs.is_empty() && draws.len() > 1 && shows_it(&draws)? {
            inputs.extend(draws.into_keys());
        }
        Ok((!inputs.is_empty()).then(|| Gain { contender: contender.to_owned(), inputs, factor }))
    }

    fn load(&self, draws: &Draws, side: TrialSide) -> Attempt<Box<dyn Loaded + '_>> {
        let Feed { rotate, restores_changes_only, .. } = *self.feed;
        let feed = Feed {
            rotate,
            restores_changes_only,
            draws: draws.clone(),
            trial: Some(side),
            ..Feed::default()
        };
        self.contender.load(&feed, self.sharing)
    }

    fn factor(
        &self,
        repeated: &mut dyn Loaded,
        draws: &Draws,
        call_ns: f64,
        is_hasty: bool,
    ) -> Attempt<Option<f64>> {
        let mut fresh = self.load(draws, TrialSide::FreshValues)?;
        let outcome = if fresh.is_fed() {
            compare(repeated, &mut *fresh, call_ns, is_hasty).map(|it| {
                let earlier_ns = self.repeated_ns.get().unwrap_or(f64::INFINITY);
                self.repeated_ns.set(Some(earlier_ns.min(it.repeated_ns)));
                it.factor
            })
        } else {
            Ok(None)
        };
        // Looking now tells this contender's stray write from that of the next to have these draws.
        repeated.check_memory().and(fresh.check_memory()).and(outcome)
    }
}

/// `None` if a call takes longer than `longest_ns`.
fn call_ns(subject: &mut dyn Subject, longest_ns: f64) -> Attempt<Option<f64>> {
    let first = subject.sample(0, 1)?;
    let ns = if first > 4.0 * longest_ns { first } else { first.min(subject.sample(0, 1)?) };
    Ok((ns <= longest_ns).then_some(ns))
}

struct Difference {
    /// The time on fresh values over that on repeated ones, if the two differ.
    factor: Option<f64>,
    /// The quickest call on repeated ones.
    repeated_ns: f64,
}

/// If it `is_hasty`, the fresh values get a shorter lead-in, which can make them look slower.
fn compare(
    repeated: &mut dyn Subject,
    fresh: &mut dyn Subject,
    call_ns: f64,
    is_hasty: bool,
) -> Attempt<Difference> {
    let calls = (SAMPLE_NS / call_ns).ceil() as u64;
    let learning_ns = (LEARNING_CALLS * call_ns).clamp(*LEARNING_NS.start(), *LEARNING_NS.end());
    let lead_in = (learning_ns / call_ns).ceil() as u64;
    let (mut least, mut gaps) = ([f64::INFINITY; 2], Vec::new());
    for round in 0..ROUNDS {
        let times = [
            repeated.sample(lead_in, calls)?,
            fresh.sample(if is_hasty { calls } else { lead_in }, calls)?,
        ]
        .map(|ns| ns.max(1.0).ln());
        least = [least[0].min(times[0]), least[1].min(times[1])];
        gaps.push(times[1] - times[0]);
        if round > 0 && (least[1] - least[0]).abs() < NEGLIGIBLE && median(&gaps).abs() < NOTABLE {
            break;
        }
    }
    // Noise moves a few rounds, and to either side.
    let gap = median(&gaps);
    let agreeing = gaps.iter().filter(|&&it| it * gap.signum() > NEGLIGIBLE).count();
    let factor = (gap.abs() > NOTABLE && agreeing >= ROUNDS - 2).then(|| gap.exp());
    Ok(Difference { factor, repeated_ns: least[0].exp() / calls as f64 })
}

#[cfg(test)]
#[test]
fn an_input_that_is_slow_to_make_still_gets_other_draws() {
    let other_draws = |draw_ms: f64| (trial_ns(draw_ms * 1e6, 180e6) / (draw_ms * 1e6)) as u64;
    assert_eq!([1.0, 20.0, 100.0, 200.0].map(other_draws), [18, 2, 1, 0]);
}

#[cfg(test)]
#[test]
fn only_a_lasting_difference_is_a_gain() {
    use crate::base::Seed;

    /// Its samples are up to 5% slow, and one in eight is interrupted.
    struct Fake(f64, Seed);

    impl Subject for Fake {
        fn sample(&mut self, _: u64, calls: u64) -> Attempt<f64> {
            self.1 = self.1.with(0);
            let interrupt = if self.1.with(1).fraction() < 0.125 { 2.0 } else { 1.0 };
            Ok(calls as f64 * self.0 * interrupt * (1.0 + 0.05 * self.1.fraction()))
        }
    }

    let found = |ratio: f64| {
        let is_found = |&seed: &u64| {
            compare(&mut Fake(1e3, Seed(seed)), &mut Fake(1e3 * ratio, Seed(!seed)), 1e3, false)
                .unwrap()
                .factor
                .is_some()
        };
        (0..200).filter(is_found).count()
    };
    assert_eq!([found(1.0), found(1.03)], [0, 0]);
    assert!(found(3.0) == 200 && found(1.3) > 175 && found(0.3) == 200);
}
