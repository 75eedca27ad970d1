//! How many calls in a row are audited.

/// So many meet a random fault of one call in 500 with a chance of 99%. A quick kernel gets them all.
pub(super) const MOST_CALLS_IN_A_ROW: usize = 2300;
/// A call is quick if it takes at most this share of `--max-time`, which by default is 63 µs.
const QUICK_SHARE: f64 = 3.5e-4;
const FEWEST_CALLS_IN_A_ROW: usize = 50;
/// That many calls are made only if they take at most this many times `--max-time`.
const MOST_BUDGETS: f64 = 8.0;
/// Nor are they made once poisoning and reading their outputs has taken this many times `--max-time`.
const MOST_BUDGETS_FOR_LOOKING: f64 = 0.5;
const LEAST_LOOKING_NS: f64 = 9e7;
/// What audited calls take beyond this many times the quickest one was lost to other programs.
const MOST_OVER_QUICKEST: f64 = 4.0;

/// What the audited calls have cost so far.
pub(super) struct Row {
    budget_ns: f64,
    /// As it was timed, if an audited call takes little more.
    timed_ns: Option<f64>,
    is_thorough: bool,
    /// Of a call with its audit.
    quickest_ns: f64,
    looking_ns: f64,
}

impl Row {
    pub(super) fn new(budget_ns: f64, timed_ns: Option<f64>, is_thorough: bool) -> Self {
        Self { budget_ns, timed_ns, is_thorough, quickest_ns: f64::MAX, looking_ns: 0.0 }
    }

    pub(super) fn add(&mut self, call_ns: f64, with_audit_ns: f64) {
        self.quickest_ns = self.quickest_ns.min(with_audit_ns);
        // An audit that is no longer than its call is always worth it.
        self.looking_ns += (with_audit_ns - 2.0 * call_ns).max(0.0);
    }

    pub(super) fn is_enough(&self, calls: usize) -> bool {
        let looking_ns = self.looking_ns.min(MOST_OVER_QUICKEST * self.quickest_ns * calls as f64);
        calls >= self.wanted_calls()
            || self.quickest_ns * FEWEST_CALLS_IN_A_ROW as f64 > MOST_BUDGETS * self.budget_ns
            || looking_ns > (MOST_BUDGETS_FOR_LOOKING * self.budget_ns).max(LEAST_LOOKING_NS)
    }

    /// Beyond quick calls, the time that audits take falls as that of a call grows.
    fn wanted_calls(&self) -> usize {
        let quickness = QUICK_SHARE * self.budget_ns / self.timed_ns.unwrap_or(self.quickest_ns);
        let wanted =
            if self.is_thorough { MOST_CALLS_IN_A_ROW as f64 * quickness.powi(3) } else { 0.0 };
        (wanted as usize).clamp(FEWEST_CALLS_IN_A_ROW, MOST_CALLS_IN_A_ROW)
    }
}

#[cfg(test)]
#[test]
fn a_call_of_50_microseconds_is_audited_often_enough_for_one_fault_in_500() {
    let audited = |call_ns: f64, audit_ns: f64| {
        let mut row = Row::new(crate::plan::Options::default().budget().ns, Some(call_ns), true);
        let is_last = |&calls: &usize| {
            row.add(call_ns, call_ns + audit_ns);
            row.is_enough(calls)
        };
        (1..).find(is_last).unwrap()
    };
    assert!((1.0 - 1.0 / 500_f64).powi(audited(50e3, 80e3) as i32) < 0.011);
    assert_eq!(
        [audited(1.0, 1e3), audited(1e6, 1e3)],
        [MOST_CALLS_IN_A_ROW, FEWEST_CALLS_IN_A_ROW]
    );
    // A slow call, and an output that takes long to read.
    assert_eq!([audited(1e8, 1e3), audited(1e3, 1e7)], [1, 10]);
}

#[cfg(test)]
#[test]
fn a_stall_does_not_end_the_row() {
    let mut row = Row::new(crate::plan::Options::default().budget().ns, Some(1e3), true);
    row.add(1e3, 1e9);
    let is_last = |&calls: &usize| {
        row.add(1e3, 2e3);
        row.is_enough(calls)
    };
    assert_eq!((2..).find(is_last), Some(MOST_CALLS_IN_A_ROW));
}
