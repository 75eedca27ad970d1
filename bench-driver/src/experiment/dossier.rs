//! The evidence about one case. A fault that enters it stays.

use opbench_runtime::measure::{Comparison, Series};
use opbench_runtime::protocol::{Leftover, Note, Observation, OutputChange};

use super::bounds::Bounds;
use super::design::Arm;
use crate::base::{Cause, Failure};
use crate::results::{Best, Explanation, Scaling, Uncompared, Versus, Width};

pub(super) struct Dossier {
    pub(super) arm: Arm,
    /// False for a baseline that is there only to check the others against.
    pub(super) is_selected: bool,
    seen: Observation,
    /// Series that have the same number here were sampled in turn.
    pub(super) examination: usize,
    pub(super) bounds: Bounds,
    /// Its time among the other calls of a model. Verdicts rest on its own series, which has more rounds.
    pub(super) replayed: Option<Series>,
    /// `None` until it has been compared with the other build or run.
    pub(super) change: Option<Change>,
    pub(super) scaling: Option<Scaling>,
    /// Against the same case in the run's first form.
    pub(super) relative: Option<Versus>,
    pub(super) width: Option<Width>,
    pub(super) explanation: Option<Explanation>,
    pub(super) notes: Vec<Note>,
}

#[derive(Default)]
pub(super) struct Change {
    pub(super) time: Option<Comparison>,
    /// Ours and theirs, unless their time is a stored one.
    pub(super) arms: Option<[Arm; 2]>,
    pub(super) their_width: Option<Width>,
    pub(super) likeliest_cause: Option<String>,
    pub(super) best: Option<Best>,
    pub(super) output: Option<OutputChange>,
    pub(super) gap: Option<Uncompared>,
    pub(super) notes: Vec<Note>,
}

impl Dossier {
    pub(super) fn new(arm: Arm, seen: Observation, is_selected: bool) -> Self {
        Self {
            arm,
            is_selected,
            seen,
            examination: 0,
            bounds: Bounds::default(),
            replayed: None,
            change: None,
            scaling: None,
            relative: None,
            width: None,
            explanation: None,
            notes: Vec::new(),
        }
    }

    pub(super) fn seen(&self) -> &Observation {
        &self.seen
    }

    /// A later examination replaces all but the faults and the race.
    pub(super) fn add(&mut self, seen: Observation) {
        let earlier = std::mem::replace(&mut self.seen, seen);
        if let Some(mut race) = earlier.race {
            race.is_dropped = self.seen.series.is_none();
            self.seen.race = Some(race);
        }
        self.seen.failure.take_if(|_| earlier.fault().is_some());
        self.add_faults(&earlier);
    }

    /// From an examination that timed nothing.
    pub(super) fn add_checks(&mut self, seen: Observation) {
        self.add_faults(&seen);
        (self.seen.is_checked, self.seen.error) = (seen.is_checked, seen.error);
    }

    /// From an examination that was cut short, or was meant for another case.
    pub(super) fn add_faults(&mut self, seen: &Observation) {
        if seen.fault().is_some() && self.seen.fault().is_none() {
            self.seen = Observation { series: None, ..seen.clone() };
        }
        for fragility in &seen.fragile {
            if self.seen.fragile.iter().all(|known| known.cause != fragility.cause) {
                self.seen.fragile.push(fragility.clone());
            }
        }
    }

    /// Its answer has matched one from another process.
    pub(super) fn pass(&mut self) {
        self.seen.is_checked = true;
    }

    /// The first fault stays. A skip is none.
    pub(super) fn fail(&mut self, failure: Failure) {
        if failure.cause != Cause::Skip && self.seen.fault().is_none() {
            self.seen.failure = Some(failure);
        }
    }

    /// Whether it has neither failed nor been skipped.
    pub(super) fn is_alive(&self) -> bool {
        self.seen.failure.is_none()
    }

    pub(super) fn series(&self) -> Option<&Series> {
        self.seen.series.as_ref().filter(|_| self.is_alive())
    }

    /// What its reported time comes from.
    pub(super) fn reported_series(&self) -> Option<&Series> {
        self.series().map(|own| self.replayed.as_ref().unwrap_or(own))
    }

    /// Whether it has a time that the machine can reach.
    pub(super) fn is_sound(&self) -> bool {
        self.series().is_some() && self.bounds.excess.is_none()
    }

    /// Whether it is a variant that has lost its race.
    pub(super) fn is_dropped(&self) -> bool {
        self.is_alive() && self.seen.race.is_some_and(|it| it.is_dropped)
    }

    pub(super) fn leaves_a_thread(&self) -> bool {
        self.seen.leaves.contains(&Leftover::Thread)
    }

    pub(super) fn function(&self) -> &str {
        self.seen.case.id.function()
    }
}
