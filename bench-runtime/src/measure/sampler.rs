//! Alternating short samples among rivals, so that the machine's noise affects them all alike.

use std::sync::LazyLock;
use std::time::Instant;

use super::series::Series;
use super::stats::{Interval, median};
use crate::base::Attempt;
use crate::results::Verdict;

/// Long enough that reading the clock is negligible, and short enough that most samples see no interrupt.
const SAMPLE_NS: f64 = 300e3;
/// Untimed calls before a sample, which bring back the caches, threads and clock rate after a rival ran.
const LEAD_IN_NS: f64 = 700e3;
/// A longer call gets no lead-in, as it warms the caches itself in a small part of its time.
const LONGEST_LED_CALL_NS: f64 = 20e6;
/// Restoring inputs or flushing caches can cost far more than the calls. This bounds a sample with all that.
const SAMPLE_WALL_NS: f64 = 2e6;
/// Times are raised to this, so that no ratio divides by zero.
const LEAST_NS: f64 = 1e-3;
const FEWEST_ROUNDS: usize = 3;
const FEWEST_ROUNDS_TO_STOP_EARLY: usize = 30;
/// Sampling ends after half the budget if there are this many rounds, and all rivals lie far apart.
const FEWEST_ROUNDS_IF_FAR_APART: usize = 6;
/// The share of the budget after which a group with an unclear verdict turns to brisk rounds.
const STEADY_SHARE: f64 = 0.35;
/// A brisk sample has this many times fewer calls, and a lead-in no longer than itself.
const BRISK_DIVISOR: u64 = 3;

/// Something that can be timed: a function, a launch, another build or a peer.
pub(crate) trait Subject {
    /// Makes `lead_in` untimed calls, then returns the nanoseconds that `calls` more take.
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64>;

    /// What a reader should know of its samples, whose median is `_median_ns`.
    fn notes(&self, _median_ns: f64) -> Vec<String> {
        Vec::new()
    }
}

/// Nanoseconds since some fixed moment.
pub(crate) fn wall_clock() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as f64
}

/// Reads the wall clock, or a test's model of it.
type Now<'a> = &'a dyn Fn() -> f64;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    /// Wall time for each subject, warm-up included.
    pub(crate) ns: f64,
    /// The least ratio, less 1, that counts as a difference.
    pub(crate) threshold: f64,
    pub(crate) is_cold: bool,
    /// Whether precise results end the sampling before the time is spent.
    pub(crate) stops_early: bool,
}

/// How a subject is being sampled.
struct Pace {
    calls: u64,
    call_ns: f64,
    /// Of the latest sample, with its lead-in and all overhead.
    wall_ns: f64,
}

impl Pace {
    /// Takes a sample, and adapts to it. Returns whether its length was about right.
    fn sample(&mut self, subject: &mut dyn Subject, leads_in: bool, now: Now) -> Attempt<bool> {
        let lead_in = (LEAD_IN_NS / self.call_ns).min(self.calls as f64 * LEAD_IN_NS / SAMPLE_NS);
        let leads_in = leads_in && self.call_ns < LONGEST_LED_CALL_NS;
        let lead_in = if leads_in { lead_in.ceil() as u64 } else { 0 };
        let start = now();
        let ns = subject.sample(lead_in, self.calls)?;
        self.call_ns = (ns / self.calls as f64).max(LEAST_NS);
        self.wall_ns = now() - start;
        let own_wall_ns = self.wall_ns * self.calls as f64 / (self.calls + lead_in) as f64;
        let growth = (SAMPLE_NS / ns.max(1.0)).min(SAMPLE_WALL_NS / own_wall_ns.max(1.0));
        let calls = ((self.calls as f64 * growth.min(100.0)).round() as u64).clamp(1, 1 << 32);
        let is_settled = calls == self.calls || (0.7..1.4).contains(&growth);
        if !is_settled {
            self.calls = calls;
        }
        Ok(is_settled)
    }

    /// Nanoseconds per call, from a short sample with a short lead-in.
    fn brisk_sample(&self, subject: &mut dyn Subject) -> Attempt<f64> {
        let calls = self.calls.div_ceil(BRISK_DIVISOR);
        Ok((subject.sample(calls, calls)? / calls as f64).max(LEAST_NS))
    }

    fn warmed_up(subject: &mut dyn Subject, budget: Budget, now: Now) -> Attempt<Self> {
        let (mut pace, start) = (Self { calls: 1, call_ns: 0.0, wall_ns: 0.0 }, now());
        for count in 1.. {
            let (is_settled, spent) = (pace.sample(subject, false, now)?, now() - start);
            // The first call may be slow for reasons of its own, so another follows if the budget allows.
            if spent > budget.ns || (is_settled && count > 1 && spent > budget.ns / 20.0) {
                break;
            }
        }
        Ok(pace)
    }
}

type State = Attempt<(Pace, Series)>;

/// Samples the subjects in turn until their ratios to the first are precise or the budget is spent.
/// One that fails drops out, and the others go on.
pub(crate) fn measure(
    subjects: &mut [&mut dyn Subject],
    budget: Budget,
    now: Now,
) -> Vec<Attempt<Series>> {
    let (start, total_ns) = (now(), budget.ns * subjects.len() as f64);
    let paces = subjects.iter_mut().map(|subject| Pace::warmed_up(*subject, budget, now));
    let mut states: Vec<State> = paces.map(|pace| Ok((pace?, Series::default()))).collect();
    let (mut round_ns, mut is_brisk) = (0.0, None);
    for round in 0.. {
        let round_start = now();
        let has_enough = round >= FEWEST_ROUNDS;
        let is_spent = has_enough && round_start - start + round_ns > total_ns;
        let may_stop = budget.stops_early
            && round >= FEWEST_ROUNDS_TO_STOP_EARLY
            && round % 10 == 0
            && round_start - start > total_ns / 3.0;
        let may_stop = may_stop && is_brisk != Some(true) && is_precise(&states, budget.threshold);
        let is_decided = budget.stops_early
            && round >= FEWEST_ROUNDS_IF_FAR_APART
            && round % 2 == 0
            && round_start - start > total_ns / 2.0
            && is_brisk != Some(true)
            && are_far_apart(&states);
        if states.iter().all(Result::is_err) || is_spent || may_stop || is_decided {
            break;
        }
        if has_enough && round_start - start > STEADY_SHARE * total_ns {
            is_brisk.get_or_insert_with(|| needs_brisk_rounds(&states, budget));
        }
        match is_brisk {
            Some(true) => brisk_round(subjects, &mut states, round),
            _ => steady_round(subjects, &mut states, round, budget, now),
        }
        round_ns = now() - round_start;
    }
    states.into_iter().map(|state| state.map(|(_, series)| series)).collect()
}

/// Forwards, then backwards, from a moving start: no subject always follows the same other.
fn turns(round: usize, count: usize) -> impl Iterator<Item = usize> {
    let step = move |turn| if round.is_multiple_of(2) { turn } else { count - 1 - turn };
    (0..count).map(move |turn| (step(turn) + round / 2) % count)
}

fn steady_round(
    subjects: &mut [&mut dyn Subject],
    states: &mut [State],
    round: usize,
    budget: Budget,
    now: Now,
) {
    let leads_in = subjects.len() > 1 && !budget.is_cold;
    let slowest_ns = states.iter().flatten().map(|(pace, _)| pace.wall_ns).fold(0.0, f64::max);
    for at in turns(round, subjects.len()) {
        let Ok((pace, series)) = &mut states[at] else { continue };
        // Beside a far slower rival there are few rounds, so a quick subject is sampled often in each.
        let repeats = ((slowest_ns / 4.0).min(budget.ns / 8.0) / pace.wall_ns.max(1.0))
            .clamp(1.0, 100.0) as usize;
        let samples = (0..repeats).map(|repeat| {
            pace.sample(subjects[at], leads_in && repeat == 0, now).map(|_| pace.call_ns)
        });
        match samples.collect::<Result<Vec<f64>, _>>() {
            Ok(samples) => {
                series.rounds.push(median(&samples).ln());
                series.samples.extend(samples);
            }
            Err(error) => states[at] = Err(error),
        }
    }
}

fn brisk_round(subjects: &mut [&mut dyn Subject], states: &mut [State], round: usize) {
    for at in turns(round, subjects.len()) {
        let Ok((pace, series)) = &mut states[at] else { continue };
        match pace.brisk_sample(subjects[at]) {
            Ok(call_ns) => series.brisk_rounds.push(call_ns.ln()),
            Err(error) => states[at] = Err(error),
        }
    }
}

/// Whether a verdict is unclear, and the calls are short enough for samples to come closer together.
fn needs_brisk_rounds(states: &[State], budget: Budget) -> bool {
    let [Ok((_, first)), others @ ..] = states else { return false };
    let is_unclear = |(_, series): &(Pace, Series)| {
        series.over(first).comparison(budget.threshold).verdict == Verdict::Unclear
    };
    !budget.is_cold
        && states.iter().flatten().all(|(pace, _)| pace.call_ns < SAMPLE_NS / 2.0)
        && others.iter().flatten().any(is_unclear)
}

fn is_precise(states: &[State], threshold: f64) -> bool {
    let all: Vec<&Series> = states.iter().flatten().map(|(_, series)| series).collect();
    let is_narrow = |ratio: Interval| {
        ratio.half_width() <= (threshold / 3.0).max(ratio.estimate.abs().min(1.0) / 50.0)
    };
    all.iter().all(|series| series.interval().half_width() <= 0.01)
        && all.iter().skip(1).all(|series| is_narrow(series.over(all[0]).steady))
}

/// Whether every rival differs from the first by over 10%, and by ten times the reach of its interval.
fn are_far_apart(states: &[State]) -> bool {
    let [Ok((_, first)), others @ ..] = states else { return false };
    let is_far = |ratio: Interval| ratio.estimate.abs() > (10.0 * ratio.half_width()).max(0.1);
    !others.is_empty() && others.iter().flatten().all(|(_, it)| is_far(it.over(first).steady))
}

#[cfg(test)]
mod tests;
