//! `--baseline`. A stored run cannot be paired with this one, so its verdicts allow for drift.

use indexmap::IndexMap;

use crate::base::{Attempt, bail, ensure};
use crate::cli::warn;
use crate::measure::Interval;
use crate::plan::Selection;
use crate::results::{Cache, Comparison, Record, Results, inputs_identity};
use crate::run::mark_as_linked;

/// How far the best time of unchanged code moves between runs on a shared machine.
const DRIFT: f64 = 1.33;

pub(crate) struct StoredRun {
    records: IndexMap<String, Record>,
    /// What makes all its times incomparable with ours. Usually it is empty.
    differences: String,
    has_other_allocator: bool,
    /// Whether its times on a GPU include the events' own cost. Such a run does not name its NVRTC.
    includes_events: bool,
    threshold: f64,
}

impl StoredRun {
    pub(super) fn new(mut stored: Results, ours: &Results, threshold: f64) -> Self {
        let choices = (ours.seed, ours.machine.threads, &ours.machine.profile[..]);
        let is_alike =
            |case: &Record| case.saved.as_ref().is_some_and(|it| it.choices() == choices);
        if let Some(saved) =
            stored.cases.iter().rfind(|it| is_alike(it)).and_then(|it| it.saved.clone())
        {
            (stored.seed, stored.machine) = (saved.seed, saved.machine);
            stored.cases.retain(is_alike);
        }
        // A run that selects no CUDA case does not look for a card.
        if stored.machine.gpu.is_none() || ours.machine.gpu.is_none() {
            stored.machine.gpu.clone_from(&ours.machine.gpu);
        }
        let differences = ours.differences(&stored);
        if !differences.is_empty() {
            warn(format!(
                "this run and the baseline differ ({differences}), so no case is compared"
            ));
        }
        let has_other_allocator = stored.machine.allocator != ours.machine.allocator;
        let includes_events = stored.machine.nvrtc.is_none();
        let records = stored.cases.into_iter().map(|record| (record.id.clone(), record)).collect();
        Self { records, differences, has_other_allocator, includes_events, threshold }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        self.records.keys().map(String::as_str)
    }

    /// The stored cases that this selection would have run.
    pub(super) fn selected(&self, selection: &Selection) -> impl Iterator<Item = &str> {
        let timed = self.records.values().filter(|record| record.time_ns.is_some());
        timed.filter(|record| selection.selects_record(record)).map(|record| &record.id[..])
    }

    pub(super) fn change(&self, ours: &mut Record) -> Attempt<Option<Comparison>> {
        let Some(theirs) = self.records.get(&ours.id) else { return Ok(None) };
        ensure!(self.differences.is_empty(), "the baseline differs ({})", self.differences);
        ensure!(ours.cache == theirs.cache, "the baseline's cache was {}", theirs.cache);
        ensure!(
            !(self.includes_events && ours.device == "cuda" && ours.cache == Cache::Cold),
            "the baseline's cold times on a GPU include the events' own cost; save it again"
        );
        let [our_inputs, their_inputs] = [&*ours, theirs].map(|record| {
            inputs_identity(record.inputs.iter().map(|(name, info)| (&name[..], info)))
        });
        ensure!(our_inputs == their_inputs, "the baseline had different inputs");
        let times = ours.time_ns.zip(theirs.time_ns.filter(|time| time.min > 0.0));
        let Some((new, old)) = times else { bail!("the baseline has no time for it") };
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
        let mut change = interval.comparison(self.threshold);
        if ours.mean_call_ns.or(theirs.mean_call_ns).is_some() {
            // The best times hide spikes.
            let means =
                ours.mean_call_ns.unwrap_or(new.median) / theirs.mean_call_ns.unwrap_or(old.median);
            let [estimate, low, high] =
                [means, means / DRIFT.powi(2), means * DRIFT.powi(2)].map(f64::ln);
            let by_means = Interval { estimate, low, high }.comparison(self.threshold);
            change = Comparison { median_ratio: Some(new.median / old.median), ..by_means };
        }
        if ours.device == "cpu" {
            ours.notes.extend(mark_as_linked(&mut change, "a stored run cannot be measured again"));
        }
        if self.has_other_allocator && ours.allocations.is_some_and(|it| it.count > 0) {
            ours.note("it allocates, and the baseline's allocator was in another state".to_owned());
        }
        Ok(Some(change))
    }
}
