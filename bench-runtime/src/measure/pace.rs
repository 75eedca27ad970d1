//! Finding how many calls of a subject make one sample.

use std::sync::LazyLock;
use std::time::Instant;

use super::lost::Lost;
use super::series::{SampleSpan, Series};
use crate::base::{Attempt, Seed};

/// Long enough that reading the clock is negligible, and short enough that most samples see no interrupt.
pub(super) const SAMPLE_NS: f64 = 300e3;
/// Untimed calls before a sample, which bring back the caches, threads and clock rate after a rival ran.
const LEAD_IN_NS: f64 = 700e3;
/// A longer call gets no lead-in, as it warms the caches itself in a small part of its time.
const LONGEST_LED_CALL_NS: f64 = 20e6;
/// Restoring inputs or flushing caches can cost far more than the calls. This bounds a sample with all that.
const SAMPLE_WALL_NS: f64 = 2e6;
/// Times are raised to this, so that no ratio divides by zero.
pub(super) const LEAST_NS: f64 = 1e-3;
/// A brisk sample has this many times fewer calls, and a lead-in no longer than itself.
const BRISK_DIVISOR: u64 = 3;
/// A lead-in is longer by chance, by up to half and by up to this many calls.
const MOST_ADDED_CALLS: u64 = 16;

/// Something that can be timed: a function, a launch, another build or a peer.
pub trait Subject {
    /// Makes `lead_in` untimed calls, then returns the nanoseconds that `calls` more take.
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64>;

    /// For how long the system has taken the core away from its samples so far, if that is known.
    fn lost(&self) -> Lost {
        Lost::default()
    }

    /// Whether its calls have been seen to wait for the GPU. Such calls cannot share a hold.
    fn waits_for_device(&self) -> bool {
        false
    }

    /// From now on, gives each call on the GPU a hold of its own.
    fn time_calls_singly(&mut self) {}
}

/// Nanoseconds since some fixed moment.
pub fn wall_clock() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as f64
}

/// Reads the wall clock, or a test's model of it.
pub(super) type Now<'a> = &'a dyn Fn() -> f64;

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    /// Wall time for each subject, warm-up included.
    pub ns: f64,
    /// The least ratio, less 1, that counts as a difference.
    pub threshold: f64,
    pub is_cold: bool,
    /// Whether this is one of many short measurements, whose estimates are combined. It makes the fewest
    /// calls that it can, and follows nothing up.
    pub is_brief: bool,
}

/// A subject that has not failed.
pub(super) struct Sampled {
    pub(super) pace: Pace,
    pub(super) series: Series,
}

pub(super) type State = Attempt<Sampled>;

/// How a subject is being sampled.
#[derive(Default)]
pub(super) struct Pace {
    calls: u64,
    samples: u64,
    pub(super) call_ns: f64,
    /// Of the latest sample, with its lead-in and all overhead.
    pub(super) wall_ns: f64,
    pub(super) latest: SampleSpan,
    /// The wall time of all its samples.
    pub(super) spent_ns: f64,
}

impl Pace {
    /// Takes a sample, and adapts to it. Returns whether its length was about right.
    pub(super) fn sample(
        &mut self,
        subject: &mut dyn Subject,
        leads_in: bool,
        now: Now,
    ) -> Attempt<bool> {
        let lead_in = (LEAD_IN_NS / self.call_ns).min(self.calls as f64 * LEAD_IN_NS / SAMPLE_NS);
        let leads_in = leads_in && self.call_ns < LONGEST_LED_CALL_NS;
        let lead_in = self.varied(if leads_in { lead_in.ceil() as u64 } else { 0 });
        let spent_ns = self.spent_ns;
        self.call_ns = self.timed(subject, lead_in, self.calls, now)?;
        self.wall_ns = self.spent_ns - spent_ns;
        let (ns, calls) = (self.call_ns * self.calls as f64, self.calls + lead_in);
        let own_wall_ns = self.wall_ns * self.calls as f64 / calls as f64;
        let growth = (SAMPLE_NS / ns.max(1.0)).min(SAMPLE_WALL_NS / own_wall_ns.max(1.0));
        let calls = ((self.calls as f64 * growth.min(100.0)).round() as u64).clamp(1, 1 << 32);
        let is_settled = calls == self.calls || (0.7..1.4).contains(&growth);
        if !is_settled {
            self.calls = calls;
        }
        Ok(is_settled)
    }

    /// Nanoseconds per call, from a short sample with a short lead-in.
    pub(super) fn brisk_sample(&mut self, subject: &mut dyn Subject, now: Now) -> Attempt<f64> {
        let calls = self.calls.div_ceil(BRISK_DIVISOR);
        let lead_in = self.varied(calls);
        self.timed(subject, lead_in, calls, now)
    }

    /// With equal spans, a slow call that comes at a fixed period could fall into every lead-in.
    fn varied(&mut self, lead_in: u64) -> u64 {
        self.samples += 1;
        lead_in + Seed(0).with(self.samples).0 % (1 + (lead_in / 2).min(MOST_ADDED_CALLS))
    }

    /// Takes a sample and notes its span. Returns the nanoseconds per call.
    fn timed(
        &mut self,
        subject: &mut dyn Subject,
        lead_in: u64,
        calls: u64,
        now: Now,
    ) -> Attempt<f64> {
        let (start, lost_before) = (now(), subject.lost());
        let call_ns = (subject.sample(lead_in, calls)? / calls as f64).max(LEAST_NS);
        let (wall_ns, lost) = (now() - start, subject.lost() - lost_before);
        self.spent_ns += wall_ns;
        self.latest = SampleSpan {
            ns: (wall_ns - lost.in_all).max(LEAST_NS),
            calls: lead_in + calls,
            call_ns: (call_ns - lost.in_timed_calls / calls as f64).max(LEAST_NS),
        };
        Ok(call_ns)
    }

    pub(super) fn warmed_up(subject: &mut dyn Subject, budget: Budget, now: Now) -> Attempt<Self> {
        let (mut pace, start) = (Self { calls: 1, ..Self::default() }, now());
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

/// Forwards, then backwards, from a moving start: no subject always follows the same other.
pub(super) fn turns(round: usize, count: usize) -> impl Iterator<Item = usize> {
    let step = move |turn| if round.is_multiple_of(2) { turn } else { count - 1 - turn };
    (0..count).map(move |turn| (step(turn) + round / 2) % count)
}
