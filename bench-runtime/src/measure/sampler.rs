//! Alternating short samples among rivals, so that the machine's noise affects them all alike.

use super::pace::{Budget, Now, Pace, SAMPLE_NS, Sampled, State, Subject, turns};
use super::series::Series;
use super::spikes::follow_spikes;
use super::stats::median;
use super::stopping::{are_far_apart, are_precise, are_settled, has_unclear_verdict};
use crate::base::{Attempt, Failure, sort_by};

const FEWEST_ROUNDS: usize = 3;
const FEWEST_ROUNDS_IF_BRIEF: usize = 2;
const FEWEST_ROUNDS_TO_STOP_EARLY: usize = 30;
/// Sampling ends after a third of the budget if there are this many rounds, and all rivals lie far apart.
const FEWEST_ROUNDS_IF_FAR_APART: usize = 6;
/// With fewer calls, a spike could well have been missed.
const FEWEST_CALLS_TO_STOP_EARLY: u64 = 40;
/// The share of the budget after which a group with an unclear verdict turns to brisk rounds.
const STEADY_SHARE: f64 = 0.35;
/// A subject is held back by a rival whose samples take this many times as long as its own.
const HOLDS_BACK: f64 = 4.0;
/// Quick subjects go on alone only if they have time for this many rounds.
const FEWEST_FURTHER_ROUNDS: f64 = 10.0;
/// In a brief measurement, a longer call gets no lead-in.
const LONGEST_BRIEFLY_LED_CALL_NS: f64 = 1e6;

/// Samples the subjects in turn until their ratios to the first are precise or the budget is spent. Then
/// the quick ones go on among themselves. One that fails drops out, and the others go on.
pub fn measure(
    subjects: &mut [&mut dyn Subject],
    budget: Budget,
    now: Now,
) -> Vec<Attempt<Series>> {
    let waiting = share_a_method(subjects);
    let series = sample_all(subjects, vec![None; subjects.len()], budget, now);
    if share_a_method(subjects) == waiting {
        return series;
    }
    // One has begun to wait for the GPU on the way, so its samples are of two kinds.
    sample_all(subjects, series.into_iter().map(Result::err).collect(), budget, now)
}

/// If any subject waits for the GPU, all are timed as it must be. Returns how many wait.
fn share_a_method(subjects: &mut [&mut dyn Subject]) -> usize {
    let waiting = subjects.iter().filter(|subject| subject.waits_for_device()).count();
    if waiting > 0 {
        subjects.iter_mut().for_each(|subject| subject.time_calls_singly());
    }
    waiting
}

/// A subject that has a failure keeps it.
fn sample_all(
    subjects: &mut [&mut dyn Subject],
    failures: Vec<Option<Failure>>,
    budget: Budget,
    now: Now,
) -> Vec<Attempt<Series>> {
    let start = now();
    let paces = subjects.iter_mut().zip(failures).map(|(subject, failure)| {
        failure.map_or_else(|| Pace::warmed_up(*subject, budget, now), Err)
    });
    let states = paces.map(|pace| Ok(Sampled { pace: pace?, series: Series::default() })).collect();
    let mut sampler =
        Sampler { active: (0..subjects.len()).collect(), subjects, states, budget, now };
    sampler.take_rounds(start, budget.ns * sampler.active.len() as f64);
    if !budget.is_brief {
        while let Some(total_ns) = sampler.leave_out_the_slow() {
            sampler.take_rounds(now(), total_ns);
        }
        follow_spikes(sampler.subjects, &mut sampler.states, budget, now);
    }
    sampler.states.into_iter().map(|state| state.map(|it| it.series)).collect()
}

struct Sampler<'a, 's> {
    subjects: &'a mut [&'s mut dyn Subject],
    states: Vec<State>,
    /// The positions of the subjects that take part in the rounds. Ratios are to the first of these.
    active: Vec<usize>,
    budget: Budget,
    now: Now<'a>,
}

impl Sampler<'_, '_> {
    fn sampled(&self) -> impl Iterator<Item = &Sampled> {
        self.active.iter().flat_map(|&at| &self.states[at])
    }

    fn series(&self) -> Vec<&Series> {
        self.sampled().map(|it| &it.series).collect()
    }

    fn take_rounds(&mut self, start: f64, total_ns: f64) {
        let fewest = if self.budget.is_brief { FEWEST_ROUNDS_IF_BRIEF } else { FEWEST_ROUNDS };
        let (mut round_ns, mut is_brisk) = (0.0, None);
        for round in 0.. {
            let round_start = (self.now)();
            let share = (round_start - start) / total_ns;
            let is_spent = round >= fewest && share + round_ns / total_ns > 1.0;
            let may_stop = is_brisk != Some(true) && self.may_stop_early(round, share);
            if self.sampled().next().is_none() || is_spent || may_stop {
                break;
            }
            if round >= fewest && (share > STEADY_SHARE || self.budget.is_brief) {
                is_brisk.get_or_insert_with(|| self.needs_brisk_rounds());
            }
            match is_brisk {
                Some(true) => self.brisk_round(round),
                _ => self.steady_round(round),
            }
            round_ns = (self.now)() - round_start;
        }
    }

    /// `share` of the time is spent. The tests take time too, so they are not made in every round.
    fn may_stop_early(&self, round: usize, share: f64) -> bool {
        let is_precise = || {
            round >= FEWEST_ROUNDS_TO_STOP_EARLY
                && round.is_multiple_of(10)
                && share > 1.0 / 3.0
                && are_precise(&self.series(), self.budget.threshold)
        };
        let is_decided = || {
            round >= FEWEST_ROUNDS_IF_FAR_APART
                && round.is_multiple_of(2)
                && share > 1.0 / 3.0
                && self.sampled().all(|it| it.series.calls() >= FEWEST_CALLS_TO_STOP_EARLY)
                && are_far_apart(&self.series())
        };
        is_precise() || is_decided()
    }

    /// Whether a verdict is unclear, and the calls are short enough for samples to come closer together.
    /// A brief measurement has too few rounds for a clear one.
    fn needs_brisk_rounds(&self) -> bool {
        !self.budget.is_cold
            && self.sampled().all(|it| it.pace.call_ns < SAMPLE_NS / 2.0)
            && self.active.len() > 1
            && (self.budget.is_brief || has_unclear_verdict(&self.series(), self.budget.threshold))
    }

    fn steady_round(&mut self, round: usize) {
        let Self { budget, now, .. } = *self;
        let slowest_ns = self.sampled().map(|it| it.pace.wall_ns).fold(0.0, f64::max);
        self.states.iter_mut().flatten().for_each(|it| it.series.rounds.push(None));
        for at in turns(round, self.active.len()).map(|turn| self.active[turn]) {
            let Ok(Sampled { pace, series }) = &mut self.states[at] else { continue };
            let is_too_long = budget.is_brief && pace.call_ns > LONGEST_BRIEFLY_LED_CALL_NS;
            let leads_in = self.active.len() > 1 && !budget.is_cold && !is_too_long;
            // Beside a far slower rival there are few rounds, so a quick subject is sampled often in each.
            let repeats = ((slowest_ns / 4.0).min(budget.ns / 8.0) / pace.wall_ns.max(1.0))
                .clamp(1.0, 100.0) as usize;
            let first = series.samples.len();
            let outcome = (0..repeats).try_for_each(|repeat| {
                pace.sample(self.subjects[at], leads_in && repeat == 0, now)?;
                series.samples.push(pace.latest.reading(pace.call_ns, budget.is_brief));
                series.spans.push(pace.latest);
                Ok(())
            });
            match outcome {
                Ok(()) => {
                    *series.rounds.last_mut().expect("it was pushed") =
                        Some(median(&series.samples[first..]).ln())
                }
                Err(failure) => self.states[at] = Err(failure),
            }
        }
    }

    fn brisk_round(&mut self, round: usize) {
        self.states.iter_mut().flatten().for_each(|it| it.series.brisk_rounds.push(None));
        for at in turns(round, self.active.len()).map(|turn| self.active[turn]) {
            let Ok(Sampled { pace, series }) = &mut self.states[at] else { continue };
            match pace.brisk_sample(self.subjects[at], self.now) {
                Ok(call_ns) => {
                    let call_ns = pace.latest.reading(call_ns, self.budget.is_brief);
                    *series.brisk_rounds.last_mut().expect("it was pushed") = Some(call_ns.ln());
                    series.spans.push(pace.latest);
                }
                Err(failure) => self.states[at] = Err(failure),
            }
        }
    }

    /// Keeps the subjects that a slower one has held back, or else the two fastest, with the fastest first.
    /// Returns the time that they have left, or `None` if more rounds would be of no use.
    fn leave_out_the_slow(&mut self) -> Option<f64> {
        let slowest_ns = self.sampled().map(|it| it.pace.wall_ns).fold(0.0, f64::max);
        let alive = self.active.iter().filter_map(|&at| Some((at, self.states[at].as_ref().ok()?)));
        let mut ranked = Vec::from_iter(alive.map(|(at, it)| (at, it, median(&it.series.samples))));
        sort_by(&mut ranked, |(.., a), (.., b)| a.total_cmp(b));
        let held_back =
            ranked.iter().take_while(|(_, it, _)| HOLDS_BACK * it.pace.wall_ns < slowest_ns);
        let kept = held_back.count().max(2);
        if kept >= ranked.len() {
            return None;
        }
        self.active = ranked[..kept].iter().map(|(at, ..)| *at).collect();
        let left_ns = |it: &Sampled| (self.budget.ns - it.pace.spent_ns).max(self.budget.ns / 3.0);
        let total_ns: f64 = self.sampled().map(left_ns).sum();
        let round_ns: f64 = self.sampled().map(|it| it.pace.wall_ns).sum();
        let is_of_use = !are_settled(&self.series(), self.budget.threshold);
        (is_of_use && total_ns > FEWEST_FURTHER_ROUNDS * round_ns).then_some(total_ns)
    }
}

#[cfg(test)]
mod tests;
