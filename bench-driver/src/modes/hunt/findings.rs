//! Keeping one finding of each cluster.

use indexmap::IndexMap;
use opbench_runtime::Config;
use opbench_runtime::protocol::Fragility;

use crate::base::{Cause, sort_by};
use crate::results::{Finding, Kind, Record, Status};

/// Findings that agree in all of this are alike, and only the worst is reported.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Cluster {
    pub(super) kind: Kind,
    pub(super) op: String,
    /// For a change from the other build, this is the function, since each build has its own best variant.
    pub(super) contender: String,
    device: String,
    /// Only slowness depends on this.
    pub(super) threads: Option<usize>,
    /// Where a panic was, what another crash said, what a kernel is fragile on and in which arguments, or the
    /// parameter of a dip. A step has none: steps are so common that a contender's are all one cluster.
    pub(super) cause: Option<String>,
}

impl Cluster {
    pub(super) fn of(kind: Kind, record: &Record) -> Self {
        let contender = if matches!(kind, Kind::Differs | Kind::Regressed) {
            record.function()
        } else {
            &record.contender
        };
        let threads = record.threads.filter(|_| kind.is_slowness());
        Self {
            kind,
            op: record.op.clone(),
            contender: contender.to_owned(),
            device: record.device.clone(),
            threads,
            cause: None,
        }
    }

    /// Of the faults that a record shows, each with its reason.
    pub(super) fn all_in(record: &Record) -> Vec<(Self, String)> {
        if record.status == Status::Failed {
            return vec![(Self::of_failure(record), record.reason.clone().unwrap_or_default())];
        }
        let fragile = record.fragile.iter().map(|Fragility { cause, reason, arguments }| {
            (
                Self {
                    cause: Some(format!("{cause} {arguments:?}")),
                    ..Self::of(Kind::Fragile, record)
                },
                format!("{cause}: {reason}"),
            )
        });
        fragile
            .chain(
                record
                    .output_mismatch()
                    .map(|why| (Self::of(Kind::Differs, record), why.to_owned())),
            )
            .collect()
    }

    fn of_failure(record: &Record) -> Self {
        // Numbers and shapes vary with the config, so only the letters of the first line count.
        let line = record.reason.iter().find_map(|it| it.lines().next()).unwrap_or_default();
        let (kind, cause) = match &record.cause {
            Some(cause) if cause.is_wrong() => (Kind::Wrong, None),
            Some(Cause::Panic(place)) => (Kind::Crash, Some(place.clone())),
            _ => (Kind::Crash, Some(line.replace(|c| !char::is_alphabetic(c), ""))),
        };
        Self { cause, ..Self::of(kind, record) }
    }

    /// `dip` is the parameter along which it is one.
    pub(super) fn as_cliff(&self, dip: Option<&str>) -> Self {
        Self { kind: Kind::Cliff, cause: dip.map(str::to_owned), ..self.clone() }
    }
}

pub(super) struct Found {
    pub(super) cluster: Cluster,
    pub(super) finding: Finding,
    /// How many times slower than it should be; 0 for a failure.
    pub(super) severity: f64,
    pub(super) config: Config,
    /// The cases that show it, its own first.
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

    /// Puts a failure in the place of the one that it was shrunk from.
    pub(super) fn replace(&mut self, mut new: Found) {
        new.finding.alike = self.0[&new.cluster].finding.alike;
        self.0.insert(new.cluster.clone(), new);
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
    /// `replay` gives a finding's command.
    pub(super) fn ranked(&self, replay: &dyn Fn(&Found) -> String) -> (Vec<Finding>, Vec<Record>) {
        let mut all = Vec::from_iter(self.0.values());
        let is_step = |it: &Cluster| it.kind == Kind::Cliff && it.cause.is_none();
        let rank = |it: &Found| (it.cluster.kind, is_step(&it.cluster));
        sort_by(&mut all, |a, b| rank(a).cmp(&rank(b)).then(b.severity.total_cmp(&a.severity)));
        let mut records = IndexMap::new();
        for record in all.iter().flat_map(|found| found.records.iter().rev()) {
            records.entry(&record.id).or_insert_with(|| record.clone());
        }
        let mut records = Vec::from_iter(records.into_values());
        sort_by(&mut records, |a, b| a.op.cmp(&b.op));
        (
            all.into_iter()
                .map(|found| Finding { replay: replay(found), ..found.finding.clone() })
                .collect(),
            records,
        )
    }
}
