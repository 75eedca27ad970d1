//! All evidence about one group in one form and at one thread count, and the standings that follow from it.
//!
//! No standing is stored, so a fault that is found late changes them all.

use std::collections::HashMap;

use opbench_runtime::measure::{Comparison, Roofs, Tier, Verdict};
use opbench_runtime::plan::{CaseInfo, CaseKey, Entry, Feed, InModel, Involvement, Options};
use opbench_runtime::protocol::{Named, Note, Observation};

use super::bounds::Bounds;
use super::design::{Arm, BuildId, Form, Setting};
use super::dossier::Dossier;
use crate::base::sort_by;
use crate::results::Label;

pub(crate) struct Study {
    pub(super) cases: Vec<Entry>,
    pub(super) options: Options,
    /// What its cases are timed on. It only grows.
    pub(super) feed: Feed,
    /// Its label has the thread count too, if that is part of the ids.
    pub(super) form: Form,
    /// One for each case, in their order, and then those of peers.
    pub(super) dossiers: Vec<Dossier>,
    /// By the positions of two dossiers.
    pub(super) tested: HashMap<[usize; 2], Tested>,
    pub(super) examinations: usize,
}

/// What came of comparing two cases in other processes.
pub(super) struct Tested {
    pub(super) comparison: Option<Comparison>,
    pub(super) note: Option<Note>,
}

impl Study {
    /// `is_labelled` says that the run has other thread counts.
    pub(crate) fn new(cases: Vec<Entry>, options: Options, is_labelled: bool) -> Self {
        Self::in_form(cases, options, is_labelled, Form::default())
    }

    pub(crate) fn in_form(
        cases: Vec<Entry>,
        options: Options,
        is_labelled: bool,
        mut form: Form,
    ) -> Self {
        let setting = form.setting(&options);
        let dossier = |entry: &Entry| {
            let case = Named { id: entry.info.id.clone(), peer: None, feed: Feed::default() };
            let arm = Arm { case, setting, is_on_gpu: entry.info.is_on_gpu() };
            let info = CaseInfo { cache: options.cache, ..entry.info.clone() };
            Dossier::new(arm, Observation::of(info), entry.part == Involvement::Selected)
        };
        let dossiers = cases.iter().map(dossier).collect();
        form.label.threads = is_labelled.then_some(options.threads);
        Self {
            cases,
            options,
            feed: Feed::default(),
            form,
            dossiers,
            tested: HashMap::new(),
            examinations: 0,
        }
    }

    /// Has its cases timed as they are called in a model.
    pub(crate) fn put_in_model(&mut self, model: Option<InModel>) {
        self.feed.model = model;
    }

    /// Takes over what the group has needed in another examination.
    pub(crate) fn include(&mut self, feed: &Feed) {
        self.feed.include(feed);
        let setting = self.setting();
        for dossier in &mut self.dossiers {
            dossier.arm = Arm { setting, ..dossier.arm.fed(&self.feed) };
        }
    }

    pub(super) fn setting(&self) -> Setting {
        self.form.setting(&self.options)
    }

    pub(crate) fn label(&self) -> &Label {
        &self.form.label
    }

    /// Equal for the studies that can be replayed in one process.
    pub(crate) fn form_and_threads(&self) -> (BuildId, Tier, usize) {
        (self.form.build, self.form.tier, self.threads())
    }

    /// Whether the two differ in no more than their thread counts.
    pub(crate) fn has_form_of(&self, other: &Self) -> bool {
        (self.form.build, self.form.tier) == (other.form.build, other.form.tier)
    }

    /// The positions of the functions of ours that have a sound time. A tuned one has its best variant.
    pub(super) fn timed_functions(&self) -> Vec<usize> {
        let mut all = self.positions(|it| it.is_sound() && !it.seen().case.peer);
        all.retain(|&at| {
            self.best_variant(self.dossiers[at].function()).is_none_or(|best| best == at)
        });
        all
    }

    /// Whether every selected case has run, and has passed every check and probe.
    pub(crate) fn is_spotless(&self) -> bool {
        let is_oracle =
            |at: usize| self.cases.get(at).is_some_and(|it| it.part != Involvement::Selected);
        self.dossiers.iter().map(Dossier::seen).enumerate().all(|(at, seen)| {
            let has_passed =
                seen.failure.is_none() && seen.fragile.is_empty() && seen.unprobed.is_empty();
            has_passed || is_oracle(at)
        })
    }

    pub(crate) fn threads(&self) -> usize {
        self.options.threads
    }

    pub(crate) fn feed(&self) -> &Feed {
        &self.feed
    }

    /// Takes what the latest examination has seen of a case.
    pub(super) fn add(&mut self, seen: Observation, roofs: &mut Roofs) {
        let examination = self.examinations;
        let dossier = self.dossier_for(&seen.case);
        (dossier.examination, dossier.bounds) =
            (examination, Bounds::of(&seen, seen.series.as_ref(), roofs));
        dossier.add(seen);
    }

    /// Takes what was seen of a case on its own.
    #[cfg(feature = "criterion")]
    pub(crate) fn add_unpaired(&mut self, seen: Observation) {
        self.examinations += 1;
        self.add(seen, &mut Roofs::default());
    }

    #[cfg(feature = "criterion")]
    pub(crate) fn seen_of(&self, id: &CaseKey) -> Option<&Observation> {
        Some(self.dossiers[self.position(id)?].seen())
    }

    /// A peer gets one when it is first seen.
    pub(super) fn dossier_for(&mut self, case: &CaseInfo) -> &mut Dossier {
        let at = self.position(&case.id).unwrap_or(self.dossiers.len());
        if at == self.dossiers.len() {
            // It runs on the inputs of the first selected case, if possible one that has the types that it takes.
            let takes_blocks =
                case.inputs.values().chain(case.outputs.values()).any(|it| it.packed.is_some());
            let unfit = |&at: &usize| {
                let Entry { drawn_as, takes_blocks: has_blocks, .. } = &self.cases[at];
                let has_other_inputs =
                    if takes_blocks { !has_blocks } else { !drawn_as.is_empty() };
                (!self.dossiers[at].is_selected, !self.dossiers[at].is_alive(), has_other_inputs)
            };
            let mut arm =
                self.dossiers[(0..self.cases.len()).min_by_key(unfit).unwrap_or(0)].arm.clone();
            arm.case.peer = Some(case.contender.clone());
            self.dossiers.push(Dossier::new(arm, Observation::of(case.clone()), true));
        }
        &mut self.dossiers[at]
    }

    pub(super) fn position(&self, id: &CaseKey) -> Option<usize> {
        self.dossiers.iter().position(|it| it.seen().case.id.contender == id.contender)
    }

    pub(super) fn positions(&self, test: impl Fn(&Dossier) -> bool) -> Vec<usize> {
        (0..self.dossiers.len())
            .filter(|&at| self.dossiers[at].is_selected && test(&self.dossiers[at]))
            .collect()
    }

    /// Whether a variant has lost its race, and so may be recalled.
    pub(crate) fn has_dropped_variants(&self) -> bool {
        self.dossiers.iter().any(Dossier::is_dropped)
    }

    /// The first one's time over the second's, if they were sampled in turn.
    pub(super) fn as_linked(&self, pair: [usize; 2]) -> Option<Comparison> {
        let [ours, theirs] = pair.map(|at| &self.dossiers[at]);
        let ratio = (ours.examination == theirs.examination)
            .then_some([ours.series()?, theirs.series()?])?;
        Some(ratio[0].over(ratio[1]).comparison(self.options.threshold))
    }

    pub(super) fn test_of(&self, [ours, theirs]: [usize; 2]) -> Option<&Tested> {
        self.tested.get(&[ours, theirs]).or(self.tested.get(&[theirs, ours]))
    }

    /// The first one's time over the second's, from the best evidence that there is.
    pub(super) fn comparison(&self, [ours, theirs]: [usize; 2]) -> Option<Comparison> {
        let tested = |pair| self.tested.get(&pair)?.comparison;
        tested([ours, theirs])
            .or(tested([theirs, ours]).map(Comparison::reversed))
            .or_else(|| self.as_linked([ours, theirs]))
    }

    /// For two that have times. Between close rivals, a comparison is a better judge than the times.
    pub(super) fn ratio(&self, pair: [usize; 2]) -> f64 {
        self.comparison(pair)
            .map_or_else(|| self.expected_ns(pair[0]) / self.expected_ns(pair[1]), |it| it.ratio)
    }

    pub(super) fn expected_ns(&self, at: usize) -> f64 {
        self.dossiers[at].series().map_or(f64::INFINITY, |it| it.expected_ns())
    }

    /// The case that speed-ups are over.
    pub(super) fn baseline(&self) -> Option<usize> {
        self.positions(|it| it.is_sound() && it.seen().case.baseline).first().copied()
    }

    /// The fastest and the second fastest, unless one of them is the baseline.
    pub(super) fn leaders(&self) -> Option<[usize; 2]> {
        let mut all = self.positions(Dossier::is_sound);
        sort_by(&mut all, |&a, &b| self.expected_ns(a).total_cmp(&self.expected_ns(b)));
        let [first, second, ..] = all[..] else { return None };
        let pair = if self.comparison([first, second])?.ratio <= 1.0 {
            [first, second]
        } else {
            [second, first]
        };
        self.baseline().is_none_or(|it| !pair.contains(&it)).then_some(pair)
    }

    /// The best variant of a tuned function. One with an impossible time is that only if all have one.
    pub(super) fn best_variant(&self, function: &str) -> Option<usize> {
        let mut all = self.positions(|it| {
            it.series().is_some() && it.seen().case.axes.is_some() && it.function() == function
        });
        if all.iter().any(|&at| self.dossiers[at].is_sound()) {
            all.retain(|&at| self.dossiers[at].is_sound());
        }
        let fastest = all
            .iter()
            .copied()
            .reduce(|best, next| if self.ratio([next, best]) < 1.0 { next } else { best })?;
        // The fastest of several is likely the luckiest too. So the winner of the race, whose time here played
        // no part in choosing it, gives way only to a clear verdict.
        let holds = |&at: &usize| {
            self.dossiers[at].seen().race.is_some_and(|it| it.has_won)
                && self.comparison([fastest, at]).is_some_and(|it| it.verdict != Verdict::Faster)
        };
        all.into_iter().find(holds).or(Some(fastest))
    }
}
