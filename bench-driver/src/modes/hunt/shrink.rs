//! Making a failing config as small as it gets.
//!
//! Failing is not monotonic: a kernel may be wrong at 63 and at 127, and right between them. So smaller
//! values are tried from the smallest up, and the first that fails alike is taken.

use std::collections::HashSet;

use opbench_runtime::plan::Space;
use opbench_runtime::protocol::Note;
use opbench_runtime::{Config, Value};

use super::findings::{Cluster, Found};
use super::lab::{Effort, Goal, Lab};
use crate::base::{Cause, sort_by};
use crate::results::{Finding, Kind, Record};

/// One failure's share of the hunt's time.
const SHARE: f64 = 0.25;
/// The least that a failure gets, even if the hunt's time is up.
const LEAST_SECONDS: f64 = 2.0;
/// Each pass adds this many of a parameter's lowest values to the ones that it tries.
const SCANS: [i128; 3] = [0, 128, 4096];

/// A failure or a fragility at one config.
pub(super) struct Seen {
    pub(super) cluster: Cluster,
    pub(super) reason: String,
    pub(super) config: Config,
    pub(super) record: Record,
}

impl Seen {
    pub(super) fn all_in(records: &[Record], config: &Config) -> Vec<Self> {
        // A glance's change has no interval, so it is not reported.
        let seen = |record: &Record, (cluster, reason)| Self {
            cluster,
            reason,
            config: config.clone(),
            record: Record { change: None, ..record.clone() },
        };
        records
            .iter()
            .flat_map(|record| Cluster::all_in(record).into_iter().map(move |it| seen(record, it)))
            .collect()
    }

    pub(super) fn found(&self, notes: impl IntoIterator<Item = Note>) -> Found {
        let Self { cluster, reason, config, record } = self;
        let mut finding = Finding::new(cluster.kind, record, config, reason.clone());
        finding.notes.extend(notes);
        Found {
            cluster: cluster.clone(),
            finding,
            severity: 0.0,
            config: config.clone(),
            records: vec![record.clone()],
        }
    }
}

struct Shrinking<'a> {
    lab: &'a mut dyn Lab,
    space: &'a Space,
    effort: Effort,
    deadline: f64,
    /// At the smallest config so far.
    seen: Seen,
    tried: HashSet<String>,
    /// The first of each other fault that was met.
    others: Vec<Seen>,
}

/// The failure at the smallest config that is found for it, and the other faults that were met on the way.
pub(super) fn shrink(
    lab: &mut dyn Lab,
    goal: Goal,
    space: &Space,
    seen: Seen,
) -> (Found, Vec<Seen>) {
    let seconds = (goal.seconds * SHARE).min(goal.seconds - lab.now());
    let deadline = lab.now() + seconds.max(LEAST_SECONDS);
    let effort = match seen.cluster.kind {
        Kind::Fragile => Effort::Probe,
        Kind::Differs => Effort::Compare,
        _ => Effort::Check,
    };
    let first = seen.config.clone();
    let mut shrinking =
        Shrinking { lab, space, effort, deadline, seen, tried: HashSet::new(), others: Vec::new() };
    let note = shrinking.run(goal.times && effort == Effort::Check);
    let origin = (shrinking.seen.config != first).then(|| Note::ShrunkFrom(first.to_string()));
    (shrinking.seen.found(origin.into_iter().chain(note)), shrinking.others)
}

impl Shrinking<'_> {
    /// Returns what a reader should know of the outcome.
    fn run(&mut self, may_time: bool) -> Option<Note> {
        // The failure is first repeated, but not if it is a hang, which would take a whole timeout.
        let is_hang = self.seen.record.cause == Some(Cause::Timeout);
        let config = self.seen.config.clone();
        if !is_hang && !self.fails(&config) {
            self.effort = if may_time { Effort::Glance } else { self.effort };
            if !self.fails(&config) {
                return Some(Note::DidNotFailAgain);
            }
        }
        for scan in SCANS {
            while self.sets().iter().fold(false, |moved, names| self.lower(names, scan) | moved) {}
            if self.is_late() {
                // The last pass rarely finds anything, so cutting it short needs no note.
                return (scan != SCANS[SCANS.len() - 1]).then_some(Note::ShrinkingCutShort);
            }
        }
        None
    }

    fn is_late(&self) -> bool {
        self.lab.now() > self.deadline
    }

    /// Parameters that are equal, since the failure may need them to stay so; then each alone, largest first.
    fn sets(&self) -> Vec<Vec<&'static str>> {
        let mut free = self.space.free.clone();
        let value = |name| self.seen.config.find(name);
        let size = |name| value(name).and_then(Value::as_number).unwrap_or(0.0).abs();
        sort_by(&mut free, |a, b| size(*b).total_cmp(&size(*a)));
        let equal = free.chunk_by(|a, b| value(*a) == value(*b)).filter(|names| names.len() > 1);
        equal.chain(free.chunks(1)).map(<[_]>::to_vec).collect()
    }

    /// Moves the parameters to the smallest value tried at which the failure stays.
    fn lower(&mut self, names: &[&'static str], scan: i128) -> bool {
        let edges = self.space.edges(&self.seen.config, names[0]);
        let value = self.seen.config.find(names[0]).expect("a config has every parameter");
        for value in smaller(value, edges, scan) {
            if self.is_late() {
                break;
            }
            let Some(config) = self.space.moved(&self.seen.config, names, &value) else { continue };
            if self.tried.insert(config.to_string()) && self.fails(&config) {
                return true;
            }
        }
        false
    }

    fn fails(&mut self, config: &Config) -> bool {
        let mut has_failed = false;
        for seen in Seen::all_in(&self.lab.run(self.space.op, config, self.effort), config) {
            if seen.cluster != self.seen.cluster {
                self.others.extend(
                    Some(seen).filter(|new| self.others.iter().all(|it| it.cluster != new.cluster)),
                );
            } else if !std::mem::replace(&mut has_failed, true) {
                self.seen = seen;
            }
        }
        has_failed
    }
}

/// Values to try in place of `value`, smallest first.
fn smaller(value: &Value, edges: Vec<Value>, scan: i128) -> Vec<Value> {
    let mut values = match *value {
        Value::Int(value) => {
            let lowest = edges.iter().filter_map(Value::as_int).map(i128::abs).min().unwrap_or(0);
            let (size, sign) = (value.abs(), value.signum());
            // These keep a remainder or a factor, which is what a failure most often depends on.
            let by_bits = (0..size.max(1).ilog2() + 1)
                .flat_map(|bit| [size % (1 << bit), size - (1 << bit), size >> bit]);
            let by_factors = [3, 5, 7, 10].map(|factor| size / factor);
            let sizes = by_bits.chain(by_factors).chain(lowest..lowest + scan);
            sizes.map(|size| Value::Int(size * sign)).chain(edges).collect()
        }
        // Candidates have one significant digit, so that the finding is easy to read.
        Value::Float(value) => {
            let round = |value: f64| format!("{value:.0e}").parse().ok().map(Value::Float);
            let smaller = [0.0, value / 10.0, value / 2.0, value];
            smaller.into_iter().filter_map(round).chain(edges).collect()
        }
        Value::Bool(value) => return Vec::from_iter(value.then_some(false.into())),
        _ => return edges.into_iter().take_while(|edge| edge != value).collect(),
    };
    let size = |value: &Value| value.as_number().map_or(f64::INFINITY, f64::abs);
    Vec::retain(&mut values, |other| size(other) < size(value));
    sort_by(&mut values, |a, b| size(a).total_cmp(&size(b)));
    values
}
