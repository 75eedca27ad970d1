//! The time for which the system takes the core away from the measuring thread.
//!
//! It is the wall time less the thread's CPU time. Much of a sample may be untimed, so each loss is put down to
//! the lap or the pause in which it happened.

use std::ops::Sub;
use std::sync::LazyLock;

use rustix::time::ClockId;

use super::process::{read_ns, times_slept};

/// A shorter stretch holds no switch to another thread. Reading the CPU clock after it would disturb short laps.
const SHORTEST_LOSS_NS: f64 = 20e3;

/// Nanoseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Lost {
    pub(crate) in_all: f64,
    pub(super) in_timed_calls: f64,
}

impl Sub for Lost {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            in_all: self.in_all - earlier.in_all,
            in_timed_calls: self.in_timed_calls - earlier.in_timed_calls,
        }
    }
}

pub(crate) trait ThreadClocks {
    fn wall_ns(&self) -> f64;
    fn cpu_ns(&self) -> f64;
    /// How often the thread has given up its core. `None` if losses cannot be told on this system.
    fn sleeps(&self) -> Option<u64>;
}

#[derive(Default)]
pub(crate) struct ThisThread;

impl ThreadClocks for ThisThread {
    fn wall_ns(&self) -> f64 {
        read_ns(ClockId::Monotonic)
    }

    fn cpu_ns(&self) -> f64 {
        read_ns(ClockId::ThreadCPUTime)
    }

    fn sleeps(&self) -> Option<u64> {
        static IS_FINE: LazyLock<bool> = LazyLock::new(|| has_fine_cpu_clock(&ThisThread));
        times_slept().filter(|_| *IS_FINE)
    }
}

/// Under gVisor the CPU clock moves in ticks of 10 ms, and all time between two ticks would seem lost.
fn has_fine_cpu_clock(clocks: &impl ThreadClocks) -> bool {
    let moves_at_once = || {
        let (cpu_ns, start) = (clocks.cpu_ns(), clocks.wall_ns());
        while clocks.wall_ns() - start < SHORTEST_LOSS_NS {}
        clocks.cpu_ns() > cpu_ns
    };
    (0..4).all(|_| moves_at_once())
}

#[derive(Default)]
pub(crate) struct LossMeter<C = ThisThread> {
    clocks: C,
    pub(crate) total: Lost,
    sample: Lost,
    in_lead_in_ns: f64,
    sleeps: Option<u64>,
    /// The wall clock at the latest start or end of a lap.
    marked_ns: f64,
    /// The wall clock less the CPU clock, when that was last read.
    off_core_ns: f64,
}

impl<C: ThreadClocks> LossMeter<C> {
    pub(crate) fn start_sample(&mut self) {
        self.sleeps = self.clocks.sleeps();
        self.sample = Lost::default();
        let cpu_ns = self.clocks.cpu_ns();
        self.marked_ns = self.clocks.wall_ns();
        self.off_core_ns = self.marked_ns - cpu_ns;
    }

    /// Ends a stretch, of which `timed_ns` count towards the sample's time.
    pub(crate) fn mark(&mut self, timed_ns: f64) {
        let mut now = self.clocks.wall_ns();
        if now - self.marked_ns > SHORTEST_LOSS_NS {
            let cpu_ns = self.clocks.cpu_ns();
            now = self.clocks.wall_ns();
            let lost_ns = (now - cpu_ns - self.off_core_ns).max(0.0);
            self.off_core_ns = now - cpu_ns;
            self.sample.in_all += lost_ns;
            // The loss may have come just before the lap's first reading of the clock, or after its last.
            let untimed_ns = (now - self.marked_ns - timed_ns).max(0.0);
            self.sample.in_timed_calls += (lost_ns - untimed_ns).clamp(0.0, timed_ns.max(0.0));
        }
        self.marked_ns = now;
    }

    /// Whether the thread was off its core between laps, since the lead-in.
    pub(crate) fn has_lost_a_pause(&self) -> bool {
        let in_pauses = self.sample.in_all - self.in_lead_in_ns - self.sample.in_timed_calls;
        self.sleeps.is_some() && in_pauses > SHORTEST_LOSS_NS
    }

    pub(crate) fn end_lead_in(&mut self) {
        self.in_lead_in_ns = self.sample.in_all;
        self.sample.in_timed_calls = 0.0;
    }

    /// A thread that has given up its core may have waited for its own work, so then nothing counts as lost.
    pub(crate) fn end_sample(&mut self) {
        self.mark(0.0);
        if self.sleeps.is_some() && self.clocks.sleeps() == self.sleeps {
            self.total.in_all += self.sample.in_all;
            self.total.in_timed_calls += self.sample.in_timed_calls;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[derive(Default)]
    struct Fake {
        wall_ns: Cell<f64>,
        lost_ns: Cell<f64>,
        sleeps: Cell<u64>,
        tick_ns: f64,
    }

    impl Fake {
        fn pass(&self, worked_ns: f64, lost_ns: f64) {
            self.wall_ns.set(self.wall_ns.get() + worked_ns + lost_ns);
            self.lost_ns.set(self.lost_ns.get() + lost_ns);
        }
    }

    impl ThreadClocks for Fake {
        fn wall_ns(&self) -> f64 {
            self.wall_ns.replace(self.wall_ns.get() + 1.0)
        }

        fn cpu_ns(&self) -> f64 {
            let ns = self.wall_ns.get() - self.lost_ns.get();
            ns - ns % self.tick_ns
        }

        fn sleeps(&self) -> Option<u64> {
            Some(self.sleeps.get())
        }
    }

    /// A pause and then a lap, each of 1 µs and with its loss. Returns the losses in whole microseconds.
    fn losses(in_pause_ns: f64, in_lap_ns: f64, sleeps: u64) -> [f64; 2] {
        let mut meter =
            LossMeter { clocks: Fake { tick_ns: 1.0, ..Fake::default() }, ..LossMeter::default() };
        meter.start_sample();
        meter.clocks.pass(1e3, in_pause_ns);
        meter.mark(0.0);
        meter.clocks.pass(1e3, in_lap_ns);
        meter.mark(1e3 + in_lap_ns);
        meter.clocks.sleeps.set(sleeps);
        meter.end_sample();
        [meter.total.in_all, meter.total.in_timed_calls].map(|ns| (ns / 1e3).round())
    }

    #[test]
    fn a_loss_in_a_pause_is_told_from_one_in_a_lap_or_the_lead_in() {
        let has_lost_a_pause = |[in_lead_in_ns, in_pause_ns, in_lap_ns]: [f64; 3]| {
            let clocks = Fake { tick_ns: 1.0, ..Fake::default() };
            let mut meter = LossMeter { clocks, ..LossMeter::default() };
            meter.start_sample();
            meter.clocks.pass(1e3, in_lead_in_ns);
            meter.mark(0.0);
            meter.end_lead_in();
            meter.clocks.pass(1e3, in_pause_ns);
            meter.mark(0.0);
            meter.clocks.pass(1e3, in_lap_ns);
            meter.mark(1e3 + in_lap_ns);
            meter.has_lost_a_pause()
        };
        let losses = [[4e6, 0.0, 0.0], [0.0, 4e6, 0.0], [0.0, 0.0, 4e6]];
        assert_eq!(losses.map(has_lost_a_pause), [false, true, false]);
    }

    #[test]
    fn only_a_loss_within_a_lap_is_taken_off_its_time() {
        assert_eq!(losses(4e6, 0.0, 0), [4000.0, 0.0]);
        assert_eq!(losses(4e6, 3e6, 0), [7000.0, 3000.0]);
        assert_eq!(losses(4e6, 3e6, 1), [0.0, 0.0]);
    }

    #[test]
    fn a_cpu_clock_that_ticks_is_not_used() {
        assert!(has_fine_cpu_clock(&Fake { tick_ns: 100.0, ..Fake::default() }));
        assert!(!has_fine_cpu_clock(&Fake { tick_ns: 10e6, ..Fake::default() }));
    }
}
