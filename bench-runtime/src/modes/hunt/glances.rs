//! Running a config briefly, and remembering what that showed. A failure is shrunk at once.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::cliff::cushioned;
use super::findings::{Cluster, Findings};
use super::lab::{Effort, Goal, Lab};
use super::shrink::{Seen, shrink};
use super::space::Space;
use crate::params::Config;
use crate::results::{Record, Status};

/// What a glance showed of one contender. A long hunt has millions, so whole records are not kept.
#[derive(Debug, Clone)]
pub(super) struct Reading {
    pub(super) contender: String,
    pub(super) device: String,
    /// Of the fastest sample, which other load on the machine disturbs least.
    pub(super) ns: f64,
    /// Operations if they are declared, or else bytes.
    pub(super) work: f64,
    /// The time over the baseline's, or 0 if there is none.
    pub(super) loss: f64,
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
}

pub(super) struct Glances<'a> {
    pub(super) lab: &'a mut dyn Lab,
    pub(super) goal: Goal,
    pub(super) findings: Findings,
    known: HashMap<(&'static str, String), Glance>,
    tallies: IndexMap<&'static str, Tally>,
}

impl<'a> Glances<'a> {
    pub(super) fn new(lab: &'a mut dyn Lab, goal: Goal, spaces: &[Space]) -> Self {
        // An op is listed even if the time runs out before its turn.
        let tallies = spaces.iter().map(|space| (space.op, Tally::default())).collect();
        Self { lab, goal, findings: Findings::default(), known: HashMap::new(), tallies }
    }

    pub(super) fn is_out_of_time(&self) -> bool {
        self.lab.now() >= self.goal.seconds
    }

    /// The configs of an op at which some contender has run.
    pub(super) fn tried(&self, op: &str) -> usize {
        self.tallies[op].tried
    }

    /// Of the contenders that were timed. There are none if the config has not been tried.
    pub(super) fn readings(&self, space: &Space, config: &Config) -> Rc<[Reading]> {
        let glance = self.known.get(&(space.op, config.key(&[])));
        glance.map(|glance| glance.readings.clone()).unwrap_or_default()
    }

    /// Returns false, and runs nothing, if the config has been tried or the time is up.
    pub(super) fn glance(&mut self, space: &Space, config: &Config) -> bool {
        let key = (space.op, config.key(&[]));
        if self.known.contains_key(&key) || self.is_out_of_time() {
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
        self.known.insert(key, Glance { readings: readings(&records), is_repeated: false });
        true
    }

    /// Glances at a config a second time, and keeps the better of each reading. That clears most false
    /// suspects at a fraction of the cost of confirming them.
    pub(super) fn repeat(&mut self, space: &Space, config: &Config) {
        let key = (space.op, config.key(&[]));
        if self.is_out_of_time() || self.known.get(&key).is_none_or(|glance| glance.is_repeated) {
            return;
        }
        let again = readings(&self.run(space, config));
        let better = |first: &Reading| {
            let second = again.iter().find(|second| second.contender == first.contender)?;
            let [ns, loss] = [first.ns.min(second.ns), first.loss.min(second.loss)];
            Some(Reading { ns, loss, ..first.clone() })
        };
        let readings = self.known[&key].readings.iter().filter_map(better).collect();
        self.known.insert(key, Glance { readings, is_repeated: true });
    }

    fn run(&mut self, space: &Space, config: &Config) -> Vec<Record> {
        let effort = if self.goal.times { Effort::Glance } else { Effort::Check };
        let records = self.lab.run(space.op, config, effort);
        for record in &records {
            for (cluster, reason) in Cluster::all_in(record) {
                if !self.findings.count_if_known(&cluster) {
                    let seen =
                        Seen { cluster, reason, config: config.clone(), record: record.clone() };
                    self.findings.add(shrink(self.lab, self.goal, space, seen));
                }
            }
        }
        records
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

fn readings(records: &[Record]) -> Rc<[Reading]> {
    let baseline = records.iter().find(|record| record.baseline).and_then(|record| record.time_ns);
    let reading = |record: &Record| {
        let ns = record.time_ns?.min;
        let loss = record.versus.as_ref().zip(baseline).map(|(versus, baseline)| {
            cushioned(versus.comparison.ratio.min(ns / baseline.min), baseline.min)
        });
        Some(Reading {
            contender: record.contender.clone(),
            device: record.device.clone(),
            ns,
            work: record.flops.or(record.bytes.map(|bytes| bytes as f64)).unwrap_or(0.0).max(1.0),
            loss: loss.unwrap_or(0.0),
        })
    };
    records.iter().filter_map(reading).collect()
}
