//! `--baseline`. A stored run cannot be paired with this one, so its verdicts allow for drift.

use indexmap::IndexMap;

use crate::base::{Failure, bail, ensure};
use crate::cli::warn;
use crate::measure::Interval;
use crate::plan::Selection;
use crate::results::{Comparison, Record, Results, inputs_identity};

/// How far the best time of unchanged code moves between runs on a shared machine.
const DRIFT: f64 = 1.33;

pub(crate) struct StoredRun {
    records: IndexMap<String, Record>,
    /// What makes all its times incomparable with ours.
    differences: Vec<String>,
    threshold: f64,
}

impl StoredRun {
    pub(super) fn new(stored: Results, ours: &Results, threshold: f64) -> Self {
        let mut machine = stored.machine;
        // A run that selects no CUDA case does not look for a card.
        if machine.gpu.is_none() || ours.machine.gpu.is_none() {
            machine.gpu.clone_from(&ours.machine.gpu);
        }
        let mut differences = ours.machine.differences(&machine);
        differences.extend(
            (ours.seed != stored.seed).then(|| format!("seed: {} vs {}", ours.seed, stored.seed)),
        );
        if !differences.is_empty() {
            warn(format_args!(
                "this run and the baseline differ ({}), so no case is compared",
                differences.join("; ")
            ));
        }
        Self {
            records: stored.cases.into_iter().map(|record| (record.id.clone(), record)).collect(),
            differences,
            threshold,
        }
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    /// The stored cases that this selection would have run.
    pub(super) fn selected(&self, selection: &Selection) -> impl Iterator<Item = &str> {
        self.records()
            .filter(|record| record.time_ns.is_some() && selection.selects_record(record))
            .map(|record| &record.id[..])
    }

    pub(super) fn change(&self, ours: &Record) -> Result<Option<Comparison>, Failure> {
        let Some(theirs) = self.records.get(&ours.id) else { return Ok(None) };
        ensure!(
            self.differences.is_empty(),
            "the baseline differs ({})",
            self.differences.join("; ")
        );
        ensure!(ours.cache == theirs.cache, "the baseline's cache was {}", theirs.cache);
        let [our_inputs, their_inputs] = [ours, theirs].map(|record| {
            inputs_identity(record.inputs.iter().map(|(name, info)| (&name[..], info)))
        });
        ensure!(our_inputs == their_inputs, "the baseline had different inputs");
        let (Some(new), Some(old)) = (ours.time_ns, theirs.time_ns.filter(|time| time.min > 0.0))
        else {
            bail!("the baseline has no time for it")
        };
        let (typical, least) = match ours.best_ns.zip(theirs.best_ns.filter(|&ns| ns > 0.0)) {
            Some((new, old)) => (new / old, new / old),
            // Without visits either ratio can be far off, so the interval spans both.
            None => (new.median / old.median, new.min / old.min),
        };
        let interval = Interval {
            estimate: typical.ln(),
            low: (typical.min(least) / DRIFT).ln(),
            high: (typical.max(least) * DRIFT).ln(),
        };
        Ok(Some(interval.comparison(self.threshold)))
    }
}
