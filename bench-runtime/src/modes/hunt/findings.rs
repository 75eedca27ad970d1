//! Keeping one finding of each cluster.

use indexmap::IndexMap;

use crate::base::{Cause, sort_by};
use crate::params::Config;
use crate::results::{Finding, Fragility, Kind, Record, Status};

/// Findings that agree in all of this are alike, and only the worst is reported.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Cluster {
    pub(super) kind: Kind,
    op: String,
    pub(super) contender: String,
    device: String,
    /// Where a panic was, what another crash said, what a kernel is fragile on and in which arguments, or the parameter of a dip. A step has none: steps are
    /// so common that a contender's are all one cluster.
    cause: Option<String>,
}

impl Cluster {
    /// Of the failure or the fragilities that a record shows, each with its reason.
    pub(super) fn all_in(record: &Record) -> Vec<(Self, String)> {
        if record.status == Status::Failed {
            return vec![(Self::of_failure(record), record.reason.clone().unwrap_or_default())];
        }
        let fragile = record.fragile.iter().map(|Fragility { cause, reason, arguments }| {
            let of_loss = Self::of_loss(&record.op, &record.contender, &record.device);
            (
                Self {
                    kind: Kind::Fragile,
                    cause: Some(format!("{cause} {arguments:?}")),
                    ..of_loss
                },
                format!("{cause}: {reason}"),
            )
        });
        fragile.collect()
    }

    fn of_failure(record: &Record) -> Self {
        // Numbers and shapes vary with the config, so only the letters of the first line count.
        let line = record.reason.iter().find_map(|it| it.lines().next()).unwrap_or_default();
        let (kind, cause) = match &record.cause {
            Some(cause) if cause.is_wrong() => (Kind::Wrong, None),
            Some(Cause::Panic(place)) => (Kind::Crash, Some(place.clone())),
            _ => (Kind::Crash, Some(line.replace(|c| !char::is_alphabetic(c), ""))),
        };
        Self { kind, cause, ..Self::of_loss(&record.op, &record.contender, &record.device) }
    }

    pub(super) fn of_loss(op: &str, contender: &str, device: &str) -> Self {
        let [op, contender, device] = [op, contender, device].map(str::to_owned);
        Self { kind: Kind::Slower, op, contender, device, cause: None }
    }

    pub(super) fn of_cliff(op: &str, contender: &str, device: &str, dip: Option<&str>) -> Self {
        let cause = dip.map(str::to_owned);
        Self { kind: Kind::Cliff, cause, ..Self::of_loss(op, contender, device) }
    }
}

pub(super) struct Found {
    pub(super) cluster: Cluster,
    pub(super) finding: Finding,
    /// How many times slower than it should be; 0 for a failure.
    pub(super) severity: f64,
    pub(super) config: Config,
    /// The cases that show it.
    pub(super) records: Vec<Record>,
}

#[derive(Default)]
pub(super) struct Findings(IndexMap<Cluster, Found>);

impl Findings {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.0.values().map(|found| &found.finding)
    }

    /// The op and the config of each loss and cliff.
    pub(super) fn slow_configs(&self) -> impl Iterator<Item = (&str, &Config)> {
        let slow = self.0.values().filter(|found| found.cluster.kind.is_slowness());
        slow.map(|found| (&found.cluster.op[..], &found.config))
    }

    pub(super) fn severity(&self, cluster: &Cluster) -> Option<f64> {
        self.0.get(cluster).map(|found| found.severity)
    }

    pub(super) fn count_if_known(&mut self, cluster: &Cluster) -> bool {
        self.0.get_mut(cluster).map(|found| found.finding.alike += 1).is_some()
    }

    /// Of two that are alike, the worse stays.
    pub(super) fn add(&mut self, mut new: Found) {
        let known = self.0.get_mut(&new.cluster).map(|known| {
            known.finding.alike += 1;
            new.finding.alike = known.finding.alike;
            known.severity
        });
        if known.is_none_or(|severity| new.severity > severity) {
            self.0.insert(new.cluster.clone(), new);
        }
    }

    /// Failures, then losses, dips and steps, each worst first; and the cases that show them.
    pub(super) fn ranked(&self) -> (Vec<Finding>, Vec<Record>) {
        let mut all = Vec::from_iter(self.0.values());
        let is_step = |it: &Cluster| it.kind == Kind::Cliff && it.cause.is_none();
        let rank = |it: &Found| (it.cluster.kind, is_step(&it.cluster));
        sort_by(&mut all, |a, b| rank(a).cmp(&rank(b)).then(b.severity.total_cmp(&a.severity)));
        let mut records = IndexMap::new();
        for record in all.iter().flat_map(|found| &found.records) {
            records.entry(&record.id).or_insert_with(|| record.clone());
        }
        let mut records = Vec::from_iter(records.into_values());
        sort_by(&mut records, |a, b| a.op.cmp(&b.op));
        (all.into_iter().map(|found| found.finding.clone()).collect(), records)
    }
}
