//! Running a config briefly, and remembering what that showed.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use indexmap::IndexMap;
use opbench_runtime::Config;
use opbench_runtime::plan::{CaseKey, Space};
use opbench_runtime::protocol::Note;

use super::cliff::cushioned;
use super::findings::{Cluster, Findings};
use super::lab::{Effort, Goal, Lab};
use super::shrink::{Seen, shrink};
use crate::results::{Check, Gap, Kind, Record, Status};

/// What a glance showed of one contender. A long hunt has millions, so whole records are not kept.
#[derive(Debug, Clone)]
pub(super) struct Reading {
    /// That of a loss to the baseline.
    pub(super) cluster: Cluster,
    /// Of the fastest sample, which other load on the machine disturbs least.
    pub(super) ns: f64,
    /// Operations if they are declared, or else bytes.
    pub(super) work: f64,
    /// The time over the baseline's, or 0 if there is none.
    pub(super) loss: f64,
    /// The cluster of a regression, and the time over the other build's.
    pub(super) change: Option<(Cluster, f64)>,
}

struct Glance {
    readings: Rc<[Reading]>,
    is_repeated: bool,
}

#[derive(Default)]
struct Tally {
    tried: usize,
    skipped: usize,
    first_skip: Option<String>,
    has_met_an_oracle: bool,
}

pub(super) struct Glances<'a> {
    pub(super) lab: &'a mut dyn Lab,
    pub(super) goal: Goal,
    pub(super) findings: Findings,
    /// The first case of each function that could not be compared with the other build, for each cause.
    pub(super) unmeasured: IndexMap<(Cluster, Gap), Record>,
    pub(super) has_compared: bool,
    unshrunk: VecDeque<(Space, Seen)>,
    known: HashMap<(&'static str, String), Glance>,
    tallies: IndexMap<&'static str, Tally>,
}

impl<'a> Glances<'a> {
    pub(super) fn new(lab: &'a mut dyn Lab, goal: Goal, spaces: &[Space]) -> Self {
        // An op is listed even if the time runs out before its turn.
        let tallies = spaces.iter().map(|space| (space.op, Tally::default())).collect();
        Self {
            lab,
            goal,
            findings: Findings::default(),
            unmeasured: IndexMap::new(),
            has_compared: false,
            unshrunk: VecDeque::new(),
            known: HashMap::new(),
            tallies,
        }
    }

    pub(super) fn is_out_of_time(&self) -> bool {
        self.lab.now() >= self.goal.seconds
    }

    /// The configs of an op at which some contender has run.
    pub(super) fn tried(&self, op: &str) -> usize {
        self.tallies[op].tried
    }

    /// Whether any config of an op has been run or skipped.
    pub(super) fn has_met(&self, op: &str) -> bool {
        self.tallies[op].tried + self.tallies[op].skipped > 0
    }

    /// Of the contenders that were timed. There are none if the config has not been tried.
    pub(super) fn readings(&self, space: &Space, config: &Config) -> Rc<[Reading]> {
        let glance = self.known.get(&(space.op, key(config)));
        glance.map(|glance| glance.readings.clone()).unwrap_or_default()
    }

    /// Returns false, and runs nothing, if the config has been tried or the time is up.
    pub(super) fn glance(&mut self, space: &Space, config: &Config) -> bool {
        let place = (space.op, key(config));
        if self.known.contains_key(&place) || self.is_out_of_time() {
            return false;
        }
        let records = self.run(space, config);
        let tally = &mut self.tallies[space.op];
        if records.iter().any(|record| record.status != Status::Skipped) {
            tally.tried += 1;
        } else if let Some(record) = records.first() {
            tally.skipped += 1;
            tally.first_skip = tally.first_skip.take().or(record.reason.clone());
        }
        self.known.insert(place, Glance { readings: readings(&records), is_repeated: false });
        true
    }

    /// Glances at a config a second time, and keeps the better of each reading. That clears most false
    /// suspects at a fraction of the cost of confirming them.
    pub(super) fn repeat(&mut self, space: &Space, config: &Config) {
        let place = (space.op, key(config));
        if self.is_out_of_time() || self.known.get(&place).is_none_or(|glance| glance.is_repeated) {
            return;
        }
        let again = readings(&self.run(space, config));
        let better = |first: &Reading| {
            let second = again.iter().find(|second| second.cluster == first.cluster)?;
            let [ns, loss] = [first.ns.min(second.ns), first.loss.min(second.loss)];
            let change = first
                .change
                .clone()
                .zip(second.change.as_ref())
                .map(|((cluster, one), (_, other))| (cluster, one.min(*other)));
            Some(Reading { ns, loss, change, ..first.clone() })
        };
        let readings = self.known[&place].readings.iter().filter_map(better).collect();
        self.known.insert(place, Glance { readings, is_repeated: true });
    }

    fn run(&mut self, space: &Space, config: &Config) -> Vec<Record> {
        let effort = if self.goal.times { Effort::Glance } else { Effort::Compare };
        let records = self.lab.run(space.op, config, effort);
        self.take_faults(space, config, &records);
        records
    }

    /// Every record of a hunt passes through here, or through a shrinking.
    pub(super) fn take_faults(&mut self, space: &Space, config: &Config, records: &[Record]) {
        for record in records {
            self.tallies.entry(space.op).or_default().has_met_an_oracle |=
                record.check != Check::None;
            self.has_compared |= record.change.is_some() || record.output_change.is_some();
            if let Some(gap) = record.uncompared.as_ref().filter(|it| it.cause != Gap::Added) {
                self.unmeasured
                    .entry((Cluster::of(Kind::Differs, record), gap.cause))
                    .or_insert_with(|| record.clone());
            }
        }
        Seen::all_in(records, config).into_iter().for_each(|seen| self.add_fault(space, seen));
    }

    /// It is a finding from now on, in case the hunt is interrupted before it has been shrunk.
    fn add_fault(&mut self, space: &Space, seen: Seen) {
        if !self.findings.count_if_known(&seen.cluster) {
            self.findings.add(seen.found([Note::ShrinkingCutShort]));
            self.unshrunk.push_back((space.clone(), seen));
        }
    }

    pub(super) fn has_unshrunk(&self) -> bool {
        !self.unshrunk.is_empty()
    }

    pub(super) fn shrink_next(&mut self) {
        let Some((space, seen)) = self.unshrunk.pop_front() else { return };
        let (found, others) = shrink(self.lab, self.goal, &space, seen);
        self.findings.replace(found);
        others.into_iter().for_each(|other| self.add_fault(&space, other));
    }

    /// The ops that were tried, and in which no answer was compared with a reference or a rival.
    pub(super) fn unchecked(&self) -> Vec<String> {
        let unchecked = self.tallies.iter().filter(|(_, it)| it.tried > 0 && !it.has_met_an_oracle);
        unchecked.map(|(&op, _)| op.to_owned()).collect()
    }

    /// A line for each op, which says how much of it was seen.
    pub(super) fn tallies(&self) -> String {
        let line = |(op, tally): (&&str, &Tally)| {
            let skips = tally.first_skip.as_ref().and_then(|reason| reason.lines().next());
            let skips = skips.map(|why| format!(", {} skipped (first: {why})", tally.skipped));
            format!("{op}: {} configs tried{}\n", tally.tried, skips.unwrap_or_default())
        };
        self.tallies.iter().map(line).collect()
    }
}

/// Equal for configs that order their parameters differently.
fn key(config: &Config) -> String {
    CaseKey::new("", "", config).group().config
}

fn readings(records: &[Record]) -> Rc<[Reading]> {
    let reading = |record: &Record| {
        let baseline = records
            .iter()
            .find(|it| it.baseline && it.threads == record.threads)
            .and_then(|it| it.time_ns);
        let ns = record.time_ns?.min;
        let loss = record.versus.as_ref().zip(baseline).map(|(versus, baseline)| {
            cushioned(versus.comparison.ratio.min(ns / baseline.min), baseline.min)
        });
        Some(Reading {
            cluster: Cluster::of(Kind::Slower, record),
            ns,
            work: record.flops.or(record.bytes.map(|bytes| bytes as f64)).unwrap_or(0.0).max(1.0),
            loss: loss.unwrap_or(0.0),
            change: record
                .judged_change()
                .map(|it| (Cluster::of(Kind::Regressed, record), it.ratio)),
        })
    };
    records.iter().filter_map(reading).collect()
}
