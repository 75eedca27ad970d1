use std::cell::Cell;

use super::*;
use crate::base::{Seed, ensure};
use crate::measure::{Interval, Verdict};

const BUDGET: Budget = Budget { ns: 150e6, threshold: 0.01, is_cold: false, is_brief: false };

/// A kernel on a machine whose speed swings by a third every 40 ms, with jitter and interrupts on top.
struct Fake<'a> {
    now: &'a Cell<f64>,
    call_ns: f64,
    seed: Seed,
    fails_after_ns: f64,
}

impl Subject for Fake<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        ensure!(self.now.get() < self.fails_after_ns, "worn out");
        self.seed = self.seed.with(1);
        let mood = 1.0 + Seed((self.now.get() / 40e6) as u64).with(0).fraction() / 3.0;
        let interrupt = if self.seed.with(2).fraction() < 0.05 { 200e3 } else { 0.0 };
        let call_ns = self.call_ns * mood * (1.0 + 0.04 * self.seed.fraction());
        self.now.set(self.now.get() + call_ns * (lead_in + calls) as f64 + interrupt + 1e3);
        Ok(call_ns * calls as f64 + interrupt)
    }
}

/// The series of kernels with these times, and the wall time that they took.
fn run(seed: u64, kernels: &[(f64, f64)]) -> (Vec<Attempt<Series>>, f64) {
    let now = &Cell::new(0.0);
    let fake = |(&(call_ns, fails_after_ns), at)| Fake {
        now,
        call_ns,
        seed: Seed(seed).with(at),
        fails_after_ns,
    };
    let mut fakes: Vec<_> = kernels.iter().zip(0..).map(fake).collect();
    let mut subjects: Vec<_> = fakes.iter_mut().map(|fake| fake as &mut dyn Subject).collect();
    (measure(&mut subjects, BUDGET, &|| now.get()), now.get())
}

fn verdicts(ratio: f64) -> Vec<Verdict> {
    let verdict = |seed| {
        let (series, _) = run(seed, &[(8e3, f64::MAX), (8e3 * ratio, f64::MAX)]);
        let [first, second] = [0, 1].map(|at| series[at].as_ref().unwrap());
        second.over(first).comparison(0.01).verdict
    };
    (0..100).map(verdict).collect()
}

#[test]
fn pairing_sees_through_drift() {
    assert!(verdicts(1.0).iter().all(|it| matches!(it, Verdict::Same | Verdict::Unclear)));
    assert!(verdicts(1.0).iter().filter(|&&verdict| verdict == Verdict::Same).count() > 80);
    assert!(verdicts(1.03).iter().all(|&verdict| verdict == Verdict::Slower));
    assert!(verdicts(0.97).iter().all(|&verdict| verdict == Verdict::Faster));
}

/// An 8 µs kernel on a machine whose speed changes by up to 30% every millisecond.
struct Jumpy<'a> {
    now: &'a Cell<f64>,
    seed: Seed,
    factor: f64,
    /// How much slower it is for half a millisecond after its rival has run.
    disturbed: f64,
}

impl Subject for Jumpy<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        let start = self.now.get();
        let call = |_| {
            let now = self.now.get();
            let mood = 1.0 + 0.3 * self.seed.with((now / 1e6) as u64).fraction();
            let disturbed = if now - start < 500e3 { self.disturbed } else { 1.0 };
            let ns = 8e3 * self.factor * mood * disturbed;
            self.now.set(now + ns);
            ns
        };
        Ok(Vec::from_iter((0..lead_in + calls).map(call))[lead_in as usize..].iter().sum())
    }
}

/// How many of 100 groups call the second subject slower.
fn called_slower(factor: f64, disturbed: f64) -> usize {
    let is_slower = |&seed: &u64| {
        let (now, seed) = (&Cell::new(0.0), Seed(seed));
        let mut first = Jumpy { now, seed, factor: 1.0, disturbed: 1.0 };
        let mut second = Jumpy { now, seed, factor, disturbed };
        let series = measure(&mut [&mut first, &mut second], BUDGET, &|| now.get());
        let [first, second] = [0, 1].map(|at| series[at].as_ref().unwrap());
        second.over(first).comparison(0.01).verdict == Verdict::Slower
    };
    (0..100).filter(is_slower).count()
}

#[test]
fn brisk_rounds_see_through_brief_noise() {
    assert!(called_slower(1.03, 1.0) >= 95);
    assert!(called_slower(1.0, 1.0) <= 1);
}

#[test]
fn a_brief_slowdown_after_a_rival_is_no_verdict() {
    assert!(called_slower(1.0, 1.15) <= 1);
}

#[test]
fn quick_cases_keep_to_their_budget() {
    for call_ns in [0.3, 10.0, 8e3, 900e3] {
        let (series, wall_ns) = run(0, &[(call_ns, f64::MAX)]);
        let time = series[0].as_ref().unwrap().time();
        assert!(wall_ns < 1.02 * BUDGET.ns, "{call_ns} ns took {wall_ns} ns");
        assert!((1.0..1.4).contains(&(time.median / call_ns)));
        assert!((time.low..=time.high).contains(&time.median));
    }
}

#[test]
fn a_slow_rival_gets_few_calls_and_a_quick_one_many_samples() {
    let (series, wall_ns) = run(0, &[(1e9, f64::MAX), (10.0, f64::MAX)]);
    let [slow, quick] = [0, 1].map(|at| series[at].as_ref().unwrap());
    assert_eq!(slow.samples.len(), FEWEST_ROUNDS);
    assert!(quick.samples.len() > 50 && wall_ns < 6e9);
    assert_eq!(quick.over(slow).comparison(0.01).verdict, Verdict::Faster);
}

#[test]
fn a_failing_subject_leaves_the_others_alone() {
    let (series, _) = run(0, &[(8e3, 60e6), (8e3, f64::MAX)]);
    assert!(series[0].is_err());
    assert!(series[1].as_ref().unwrap().samples.len() >= FEWEST_ROUNDS_TO_STOP_EARLY);
}

#[test]
fn the_interval_of_a_median_misses_it_about_once_in_a_hundred() {
    for count in [5, 12, 40, 200] {
        let misses = (0..2000).filter(|&trial| {
            let value =
                |at| Seed(trial).with(at).fraction() + Seed(trial).with(!at).fraction() - 1.0;
            let interval = Interval::of_median(&Vec::from_iter((0..count).map(value)));
            interval.low > 0.0 || interval.high < 0.0
        });
        assert!((2..=36).contains(&misses.count()), "with {count} values");
    }
}

#[test]
fn quick_rivals_are_told_apart_beside_a_far_slower_baseline() {
    for seed in 0..20 {
        let (series, _) = run(seed, &[(1e9, f64::MAX), (8e3, f64::MAX), (8e3 * 1.03, f64::MAX)]);
        let [slow, first, second] = [0, 1, 2].map(|at| series[at].as_ref().unwrap());
        let lead = first.over(second).comparison(0.01);
        assert!(lead.verdict == Verdict::Faster && lead.high / lead.low < 1.03, "{lead:?}");
        assert_eq!(slow.samples.len(), FEWEST_ROUNDS);
    }
}

/// A kernel whose every 20th call takes `spike` times as long.
struct Spiky<'a> {
    now: &'a Cell<f64>,
    call_ns: f64,
    spike: f64,
    calls: u64,
}

impl Subject for Spiky<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        let mut make = |calls: u64| {
            let spikes = (self.calls + calls) / 20 - self.calls / 20;
            self.calls += calls;
            let ns = self.call_ns * (calls as f64 + spikes as f64 * (self.spike - 1.0));
            self.now.set(self.now.get() + ns);
            ns
        };
        make(lead_in);
        Ok(make(calls))
    }
}

#[test]
fn rare_slow_calls_count_at_every_length_of_call() {
    let lengths = [1e3, 3e3, 5e3, 10e3, 15e3, 20e3, 30e3, 50e3, 100e3, 400e3, 700e3, 2e6];
    for (call_ns, calls) in lengths.into_iter().flat_map(|ns| (0..20).map(move |calls| (ns, calls)))
    {
        let now = &Cell::new(0.0);
        let mut steady = Spiky { now, call_ns: 1.5 * call_ns, spike: 1.0, calls: 0 };
        let mut spiky = Spiky { now, call_ns, spike: 41.0, calls };
        let series = measure(&mut [&mut steady, &mut spiky], BUDGET, &|| now.get());
        let [steady, spiky] = [0, 1].map(|at| series[at].as_ref().unwrap());
        let comparison = spiky.over(steady).comparison(0.01);
        assert!((1.5..2.7).contains(&comparison.ratio), "{call_ns}, {calls}: {comparison:?}");
        assert_ne!(comparison.verdict, Verdict::Faster);
        assert_eq!(steady.mean_call_ns(), None);
    }
}
