//! Finding the few fastest of many subjects, in a small part of the time that measuring all would take.
//!
//! They are measured briefly in heats, and the fastest third goes on to a longer heat. Only subjects of one
//! heat are compared, so a slow spell of the machine puts nobody out.

use super::series::Series;
use crate::base::{Seed, sort_by, sort_by_key};

/// A round of this many samples is short enough that they share the machine's noise.
const HEAT: usize = 9;
/// One in this many goes on.
const THINNING: usize = 3;
/// The time for one stage of heats, as a multiple of the time for measuring one subject in full.
const STAGE_BUDGETS: f64 = 3.0;
/// The share of that time for one subject in one heat.
const SHARES: std::ops::RangeInclusive<f64> = 0.025..=0.3;

pub(crate) struct Race {
    /// The positions of those that are left, the winner first.
    pub(crate) finalists: Vec<usize>,
    /// For each subject, the logarithm of its time over the winner's. `None` if that is not known.
    pub(crate) gaps: Vec<Option<f64>>,
}

/// Measures the subjects at some positions together, each for a share of a full measurement's time. One that
/// fails has no series.
pub(crate) type Heat<'a> = &'a mut dyn FnMut(&[usize], f64) -> Vec<Option<Series>>;

/// How a subject did in one heat.
struct Finish {
    at: usize,
    /// From 0 for the leader to below 1.
    place: f64,
    leader: usize,
    /// The logarithm of its time over the leader's.
    gap: f64,
}

pub(crate) fn race(count: usize, finalists: usize, heat: Heat<'_>) -> Race {
    // Neighbours in a list of variants are often alike, and must not crowd each other out.
    let mut left = Vec::from_iter(0..count);
    sort_by_key(&mut left, |&at| Seed(0).with(at as u64).0);
    let mut dropped = Vec::new();
    let last = loop {
        let kept = left.len().div_ceil(THINNING).max(finalists);
        let is_last = kept == finalists;
        let heats = if is_last { 1 } else { left.len().div_ceil(HEAT) };
        let share = (STAGE_BUDGETS / left.len() as f64).clamp(*SHARES.start(), *SHARES.end());
        let mut finishes = Vec::new();
        for first in 0..heats {
            // `left` is in order of merit, so each heat gets its part of the fast ones.
            let entrants = Vec::from_iter(left.iter().copied().skip(first).step_by(heats));
            finishes.extend(finishes_of(&entrants, &heat(&entrants, share), is_last));
        }
        sort_by(&mut finishes, |a, b| a.place.total_cmp(&b.place).then(a.gap.total_cmp(&b.gap)));
        dropped.extend(finishes.drain(kept.min(finishes.len())..));
        if is_last {
            break finishes;
        }
        left = finishes.iter().map(|finish| finish.at).collect();
    };
    let mut gaps = vec![None; count];
    last.iter().for_each(|finish| gaps[finish.at] = Some(finish.gap));
    // A heat's leader was dropped later than the others, if at all.
    for Finish { at, leader, gap, .. } in dropped.into_iter().rev() {
        gaps[at] = gaps[leader].map(|of_leader| of_leader + gap);
    }
    Race { finalists: last.iter().map(|finish| finish.at).collect(), gaps }
}

fn finishes_of(entrants: &[usize], all: &[Option<Series>], is_last: bool) -> Vec<Finish> {
    let timed = entrants.iter().zip(all).filter_map(|(&at, it)| Some((at, it.as_ref()?)));
    let by_time = |a: &&Series, b: &&Series| a.expected_ns().total_cmp(&b.expected_ns());
    let Some(quickest) = all.iter().flatten().min_by(by_time) else { return Vec::new() };
    let gap = |series: &Series| {
        let paired = series.over(quickest).brisk.estimate;
        // Among a few samples, one interrupt can move the median. A loser is clear only if its least time is
        // also behind.
        if is_last { paired } else { paired.min((series.time().min / quickest.time().min).ln()) }
    };
    let mut gaps = Vec::from_iter(timed.map(|(at, series)| (at, gap(series))));
    sort_by(&mut gaps, |(_, a), (_, b)| a.total_cmp(b));
    let (leader, least) = gaps[0];
    let finish = |(place, &(at, gap)): (usize, &(usize, f64))| Finish {
        at,
        place: place as f64 / gaps.len() as f64,
        leader,
        gap: gap - least,
    };
    gaps.iter().enumerate().map(finish).collect()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::base::{Attempt, ensure};
    use crate::measure::pace::{Budget, Subject};
    use crate::measure::sampler::measure;

    const FULL_NS: f64 = 180e6;

    /// A kernel on a machine whose speed swings by a third every 40 ms, and that interrupts one sample in ten.
    struct Modelled<'a> {
        now: &'a Cell<f64>,
        call_ns: f64,
        seed: Seed,
    }

    impl Subject for Modelled<'_> {
        fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
            ensure!(self.call_ns.is_finite(), "it does not launch");
            let draw = self.seed.with(self.now.get() as u64);
            let spell = 1.0 + self.seed.with((self.now.get() / 40e6) as u64).fraction() / 3.0;
            let ns = self.call_ns * spell * (1.0 + 0.05 * draw.fraction());
            let interrupt = if draw.with(1).fraction() < 0.1 { 150e3 } else { 0.0 };
            self.now.set(self.now.get() + ns * (lead_in + calls) as f64 + interrupt);
            Ok(ns * calls as f64 + interrupt)
        }
    }

    /// The race of kernels with these times, and how long it took.
    fn run(seed: u64, times: &[f64], finalists: usize) -> (Race, f64) {
        let now = &Cell::new(0.0);
        let race = race(times.len(), finalists, &mut |entrants, share| {
            let kernel = |&at: &usize| Modelled { now, call_ns: times[at], seed: Seed(seed) };
            let mut kernels = Vec::from_iter(entrants.iter().map(kernel));
            let mut subjects = Vec::from_iter(kernels.iter_mut().map(|it| it as &mut dyn Subject));
            let ns = share * FULL_NS;
            let budget = Budget { ns, threshold: 0.01, is_cold: false, is_brief: true };
            measure(&mut subjects, budget, &|| now.get()).into_iter().map(Result::ok).collect()
        });
        (race, now.get())
    }

    #[test]
    fn one_clear_winner_among_200_is_found_in_a_tenth_of_the_time() {
        let is_found = |&seed: &u64| {
            let time = |at| 20e3 * (1.05 + Seed(seed).with(at).fraction());
            let mut times = Vec::from_iter((0..200).map(time));
            let best = 7 * seed as usize % 200;
            times[best] = 20e3;
            let (race, ns) = run(seed, &times, 4);
            assert!(race.finalists.len() == 4 && ns < 20.0 * FULL_NS, "{ns}");
            race.finalists[0] == best
        };
        assert!((0..40).filter(is_found).count() >= 36);
    }

    #[test]
    fn the_dropped_get_rough_ratios_to_the_winner() {
        let times = Vec::from_iter((0..60).map(|at| 10e3 * 1.05_f64.powi(at)));
        let gaps = run(0, &times, 4).0.gaps;
        let error = |at: usize| (gaps[at].unwrap() - (times[at] / times[0]).ln()).abs();
        assert!((0..60).filter(|&at| error(at) < 0.1).count() >= 50, "{gaps:?}");
    }

    #[test]
    fn failures_cost_only_themselves() {
        for count in [1, 2, 9, 13, 28, 100] {
            let mut times = vec![f64::NAN; count];
            assert!(run(0, &times, 4).0.finalists.is_empty());
            times[count / 2] = 5e3;
            assert_eq!(run(0, &times, 4).0.finalists, [count / 2]);
        }
        assert_eq!(run(0, &[5e3; 41], 20).0.finalists.len(), 20);
    }
}
