//! Checking a contender while it is timed, on the memory on which it is timed.
//!
//! An answer whose checksum has passed before passes at once, so most audits cost one pass over the output.

use std::cell::Cell;

use rand::RngExt;

use super::member::{Member, Truth};
use super::row::{MOST_CALLS_IN_A_ROW, Row};
use super::trial::{Rigor, Trial};
use crate::base::{Attempt, Random, Seed};
use crate::contender::{Loaded, Spoil};
use crate::input::Variation;
use crate::measure::{Lost, Subject, wall_clock};
use crate::plan::{Cache, Coverage, Options};

/// About one sample in this many is audited, while audits take at most the share below of the samples' time.
const SAMPLES_FOR_AN_AUDIT: u32 = 12;
const MOST_SHARE: f64 = 0.1;
/// A call this long has few samples, and a look at its answer does not disturb the next. All are looked at.
const SLOW_CALL_NS: f64 = 2e6;
/// One on an output that is wholly poisoned, and two on one that nearly holds the answer.
const FEWEST_SET_UPS: usize = 3;
/// Audits of slow calls may take this many times as long as the calls.
const MOST_SHARE_IF_SLOW: f64 = 2.0;
/// A larger output is mostly poisoned in one element only.
const MOST_POISONED_BYTES: u64 = 8 << 20;

/// A loaded member whose samples are audited.
pub(super) struct Audited<'a> {
    pub(super) subject: Box<dyn Loaded + 'a>,
    pub(super) members: &'a [Member<'a>],
    pub(super) at: usize,
    /// The fingerprints of the answers that have passed.
    pub(super) passed: Vec<u32>,
    pub(super) random: Random,
    /// Whether an edit of an input has changed its answer.
    pub(super) follows_inputs: bool,
    /// How many of its answers have been looked at.
    pub(super) calls: usize,
    is_cold: bool,
    is_slow: bool,
    /// How many of its latest calls have all been audited.
    calls_in_a_row: usize,
    sampled_ns: f64,
    audited_ns: f64,
    /// Of the whole group. The sampler's budget leaves this out.
    group_audited_ns: &'a Cell<f64>,
}

impl<'a> Audited<'a> {
    pub(super) fn new(
        subject: Box<dyn Loaded + 'a>,
        members: &'a [Member<'a>],
        at: usize,
        group_audited_ns: &'a Cell<f64>,
    ) -> Self {
        Self {
            subject,
            members,
            at,
            passed: members[at].truth.iter().map(|truth| truth.fingerprint).collect(),
            random: Seed::unpredictable().random(),
            is_cold: members[at].seen.case.cache == Cache::Cold,
            is_slow: false,
            follows_inputs: false,
            calls: 0,
            calls_in_a_row: 0,
            sampled_ns: 0.0,
            audited_ns: 0.0,
            group_audited_ns,
        }
    }

    pub(super) fn truth(&self) -> Option<&'a Truth> {
        self.members[self.at].truth.as_ref()
    }

    /// Judges what the last call produced, if it was kept. `when` ends the message of a failure.
    pub(super) fn look(&mut self, when: &str) -> Attempt<()> {
        let Some(Truth { oracle, expected, .. }) = self.truth() else { return Ok(()) };
        let fingerprint = self.subject.fingerprint()?;
        self.calls += usize::from(fingerprint.is_some());
        if let Some(fingerprint) = fingerprint.filter(|it| !self.passed.contains(it))
            && let Some(answer) = self.subject.take_answer()?
        {
            let Self { members, at, .. } = *self;
            let trial = Trial {
                members,
                at,
                oracle: *oracle,
                variation: Variation::TIMED,
                rigor: Rigor::Plain,
            };
            if let Err(mut failure) = trial.verdict(&answer, expected).outcome {
                // The fault may be a rival's write into their shared input.
                self.subject.check_memory()?;
                let mismatch = failure.reason.lines().next().unwrap_or_default();
                failure.reason =
                    format!("{mismatch}\nIts first calls were right. This was {when}.");
                return Err(failure);
            }
            self.passed.push(fingerprint);
        }
        self.subject.forget();
        Ok(())
    }

    /// Returns how long the call took.
    fn call_and_look(&mut self, spoil: Spoil) -> Attempt<f64> {
        self.subject.spoil(spoil)?;
        let start = wall_clock();
        self.subject.call()?;
        let ns = wall_clock() - start;
        self.look(occasion(spoil)).map(|()| ns)
    }

    /// Audits calls in a row, for at least `ns`. This comes straight after the last sample. `call_ns` is a call's
    /// time, if an audited call takes little more.
    pub(super) fn audit_calls_in_a_row(
        &mut self,
        ns: f64,
        call_ns: Option<f64>,
        options: &Options,
    ) -> Attempt<()> {
        self.subject.check_memory()?;
        // A test of thousands of configs has time for many calls only at a few.
        let is_thorough =
            options.times || (options.probes_fully && options.coverage == Coverage::Owed);
        let mut row = Row::new(options.budget().ns, call_ns, is_thorough);
        let start = wall_clock();
        let count = if self.truth().is_some() { MOST_CALLS_IN_A_ROW } else { 0 };
        for call in 0..count {
            let audit_start = wall_clock();
            let spoil = self.next_spoil(call);
            let call_ns = self.call_and_look(spoil)?;
            row.add(call_ns, wall_clock() - audit_start);
            self.calls_in_a_row += 1;
            if call > 0 && row.is_enough(self.calls_in_a_row) && wall_clock() - start > ns {
                break;
            }
        }
        self.subject.check_memory()
    }

    /// Outputs cannot be poisoned under a closure, so this does it for calls that have a set-up of their own.
    pub(super) fn audit_set_up(&mut self, ns: f64) -> Attempt<Vec<&'static str>> {
        self.subject.release();
        if !self.subject.keeps_closures() || self.truth().is_none() {
            return Ok(Vec::new());
        }
        let start = wall_clock();
        for call in 0..MOST_CALLS_IN_A_ROW {
            let spoil = self.next_spoil(call);
            self.call_and_look(spoil)?;
            if call >= FEWEST_SET_UPS - 1 && wall_clock() - start > ns {
                break;
            }
        }
        self.subject.audit_closure()
    }

    /// For the call with this number in a row.
    fn next_spoil(&mut self, call: usize) -> Spoil {
        let outputs = self.members[self.at].seen.case.outputs.values();
        let is_small = outputs.map(|info| info.bytes).sum::<u64>() <= MOST_POISONED_BYTES;
        if call == 0 || (is_small && call > 2) {
            Spoil::All
        } else {
            Spoil::One(self.random.random())
        }
    }

    /// Runs a part of an audit between samples, off the sampler's budget.
    fn off_budget(&mut self, work: &dyn Fn(&mut Self) -> Attempt<()>) -> Attempt<()> {
        let start = wall_clock();
        work(self)?;
        let spent = wall_clock() - start;
        self.audited_ns += spent;
        self.group_audited_ns.set(self.group_audited_ns.get() + spent);
        Ok(())
    }

    /// Audits each call of a sample, those of its lead-in too. So fewer calls in a row are left to make.
    fn sample_call_by_call(&mut self, lead_in: u64) -> Attempt<f64> {
        let mut ns = 0.0;
        for _ in 0..=lead_in {
            let spoil = self.next_spoil(self.calls_in_a_row);
            self.off_budget(&|this| this.subject.spoil(spoil))?;
            self.subject.keep_next_result();
            ns = self.subject.sample(0, 1)?;
            self.sampled_ns += ns;
            self.off_budget(&|this| this.look(occasion(spoil)))?;
            self.calls_in_a_row += 1;
        }
        Ok(ns)
    }

    fn sample_as_a_whole(&mut self, lead_in: u64, calls: u64, audits: bool) -> Attempt<f64> {
        self.calls_in_a_row = 0;
        if audits {
            self.subject.keep_next_result();
        }
        let ns = self.subject.sample(lead_in, calls)?;
        self.sampled_ns += ns;
        if audits {
            self.off_budget(&|this| this.audit_sample(lead_in, calls))?;
        }
        Ok(ns)
    }

    fn audit_sample(&mut self, lead_in: u64, calls: u64) -> Attempt<()> {
        self.look("a timed call")?;
        if !self.is_slow {
            self.call_and_look(Spoil::All)?;
            // With no rival there is no lead-in to undo the audit's effect on the caches.
            if lead_in == 0 && !self.is_cold {
                self.subject.sample(0, calls)?;
            }
        }
        Ok(())
    }
}

/// Ends the message of a failure on outputs that were spoilt in this way.
fn occasion(spoil: Spoil) -> &'static str {
    match spoil {
        Spoil::All => "a later call",
        Spoil::One(_) => "a later call, on an output that held the answer in all but one element",
    }
}

impl Subject for Audited<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        let is_due = match self.is_slow {
            true => self.audited_ns <= MOST_SHARE_IF_SLOW * self.sampled_ns,
            false => {
                self.audited_ns < MOST_SHARE * self.sampled_ns
                    && self.random.random_ratio(1, SAMPLES_FOR_AN_AUDIT)
            }
        };
        let audits = is_due && self.truth().is_some();
        let ns = match audits && self.is_slow && calls == 1 && self.subject.can_keep_every_result()
        {
            true => self.sample_call_by_call(lead_in)?,
            false => self.sample_as_a_whole(lead_in, calls, audits)?,
        };
        self.is_slow = ns / calls as f64 > SLOW_CALL_NS;
        Ok(ns)
    }

    fn lost(&self) -> Lost {
        self.subject.lost()
    }

    fn waits_for_device(&self) -> bool {
        self.subject.waits_for_device()
    }

    fn time_calls_singly(&mut self) {
        self.subject.time_calls_singly();
    }
}
