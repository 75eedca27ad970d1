//! Comparing the cases of a study with the other side: first their answers, and then their times in turn.

use std::slice;

use opbench_runtime::measure::{CodePlacement, Comparison, Verdict};
use opbench_runtime::plan::{CaseKey, Feed};
use opbench_runtime::protocol::{AnswerChange, Note, WhyStored};

use super::baseline::check_inputs;
use super::design::{Arm, BuildId, Experiment, Method, Pair, Renewal};
use super::dossier::Change;
use super::launcher::Mishap;
use super::other::{Counterpart, Other, runs};
use super::recording::records;
use super::rig::{Rig, method_for};
use super::stopping::StopRule;
use super::study::Study;
use crate::base::{Cause, Failure};
use crate::program::CYCLE;
use crate::results::{Gap, Rank, Record, Status, TimingMethod, Uncompared};

/// The time for a comparison, as a multiple of `--max-time`.
const BUDGETS: f64 = 6.5;
/// A change that is suspected and not yet clear gets this much more, as a multiple of that time.
const GRACE: f64 = 2.0;
const QUICK_SHARE: f64 = 0.55;
/// The launches that a quick case's time is divided among.
const PLANNED_LAUNCHES: f64 = 64.0;
/// No load explains why a kept program's least time should differ from its stored one by more than this factor.
const MOST_DRIFT: f64 = 3.0;
/// A case that took this many times as long in its examination as in brief launches slows down as it runs.
const SLOWS_DOWN: f64 = 2.5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Rigor {
    Verdict,
    /// A verdict in less time, for someone who waits after each edit.
    QuickVerdict,
    /// One launch, which gives a ratio and no verdict.
    Glance,
}

struct Comparer<'a> {
    study: &'a mut Study,
    rig: &'a mut Rig,
    other: &'a mut Other,
    rigor: Rigor,
    /// The position of the case, and what has been found.
    at: usize,
    change: Change,
}

/// One pair's change in time.
struct Timing {
    comparison: Comparison,
    /// Ours and theirs.
    arms: [Arm; 2],
    their_least_ns: f64,
    notes: Vec<Note>,
}

pub(crate) fn compare(study: &mut Study, other: &mut Other, rigor: Rigor, rig: &mut Rig) {
    let all = records(study, false, &|_, _| String::new());
    for (at, ours) in study.positions(|_| true).into_iter().zip(&all) {
        let mut comparer = Comparer { study, rig, other, rigor, at, change: Change::default() };
        let outcome = if is_compared(ours, &all) { comparer.run(ours) } else { Ok(()) };
        study.dossiers[at].change = Some(settled(comparer.change, outcome, ours));
    }
}

/// For the records of a merge, which only stored times can be set against.
pub(crate) fn compare_stored(all: &[Record], other: &mut Other) -> Vec<Record> {
    let mut compared = |ours: &Record, group: &[Record]| {
        let mut change = Change::default();
        let mut run = || {
            let Counterpart { stored, .. } = other.counterpart(ours, None)?;
            let baseline = other.baseline().expect("a merge has no other build");
            match stored_rival(ours, &stored) {
                _ if ours.status == Status::Skipped => Err(skipped(ours)),
                Some(theirs) => baseline.coarse(ours, theirs, WhyStored::Merged, &mut change),
                None => Ok(()),
            }
        };
        let outcome = if is_compared(ours, group) { run() } else { Ok(()) };
        let Change { time, gap, notes, .. } = settled(change, outcome, ours);
        Record {
            change: time,
            output_change: None,
            uncompared: gap,
            notes: [ours.notes.clone(), notes].concat(),
            ..ours.clone()
        }
    };
    let groups = all.chunk_by(|a, b| a.id.group() == b.id.group());
    groups
        .flat_map(|group| Vec::from_iter(group.iter().map(|ours| compared(ours, group))))
        .collect()
}

/// A function counts as skipped, once, if all its variants are.
fn is_compared(ours: &Record, group: &[Record]) -> bool {
    let mut variants = group.iter().filter(|it| it.function() == ours.function());
    match ours.status {
        Status::Ok => ours.rank() != Some(Rank::Dropped),
        Status::Skipped => {
            !ours.peer
                && variants.clone().all(|it| it.status == Status::Skipped)
                && variants.next() == Some(ours)
        }
        Status::Failed => false,
    }
}

fn skipped(ours: &Record) -> Uncompared {
    Gap::Skipped
        .because(format!("this build skips it: {}", ours.reason.as_deref().unwrap_or_default()))
}

/// The best variant meets the best, and another meets its namesake.
fn stored_rival<'a>(ours: &Record, stored: &'a [Record]) -> Option<&'a Record> {
    if ours.stands_for_its_function() {
        stored.first()
    } else {
        stored.iter().find(|it| it.contender == ours.contender)
    }
}

/// Only a case that stands for a function of this build can be unmeasured.
fn settled(mut change: Change, mut outcome: Result<(), Uncompared>, ours: &Record) -> Change {
    if change.time.take_if(|it| ours.impossible && it.verdict == Verdict::Faster).is_some() {
        outcome = Err(Gap::Impossible.because("its time has fallen to one that is impossible"));
    }
    let Err(gap) = outcome else { return change };
    if gap.cause != Gap::Added && ours.status == Status::Ok {
        change.notes.push(Note::NotCompared(gap.reason.clone()));
    }
    let counts = ours.stands_for_its_function()
        && !ours.peer
        && (ours.status == Status::Ok || gap.cause == Gap::Skipped);
    Change { gap: counts.then_some(gap), ..change }
}

impl Comparer<'_> {
    fn run(&mut self, ours: &Record) -> Result<(), Uncompared> {
        if ours.peer && self.other.baseline().is_none() {
            return Ok(());
        }
        let theirs = self.other.counterpart(ours, Some(&mut *self.rig.launcher))?;
        if ours.status == Status::Skipped {
            let mut arms =
                theirs.build.iter().flat_map(|&build| theirs.ids.iter().map(move |id| (build, id)));
            let is_timed = !theirs.stored.is_empty()
                || arms.any(|(build, id)| runs(&self.arm(build, id), &mut *self.rig.launcher));
            return if is_timed { Err(skipped(ours)) } else { Ok(()) };
        }
        if !ours.stands_for_its_function() && !theirs.ids.contains(&ours.case()) {
            return Ok(());
        }
        let stored = stored_rival(ours, &theirs.stored);
        stored.map_or(Ok(()), |stored| check_inputs(ours, stored))?;
        let outcome = match &theirs.build {
            Ok(build) => self.compare_with_program(ours, *build, &theirs),
            Err(why) => Ok(Some(why.clone())),
        };
        let Some((baseline, stored)) = self.other.baseline().zip(stored) else {
            return outcome.map(drop);
        };
        match outcome {
            Ok(None) => Ok(()),
            Ok(Some(why)) => baseline.coarse(ours, stored, why, &mut self.change),
            // Its program skips it now, but has timed it before.
            Err(Uncompared { cause: Gap::Added, reason }) => Err(Gap::Failed.because(reason)),
            Err(gap) => Err(gap),
        }
    }

    /// Returns why the stored time must serve instead, if it must.
    fn compare_with_program(
        &mut self,
        ours: &Record,
        build: BuildId,
        theirs: &Counterpart,
    ) -> Result<Option<WhyStored>, Uncompared> {
        let rival = self.rival(ours, build, theirs)?;
        self.compare_answers(&rival, ours.time_ns.is_some())?;
        if ours.time_ns.is_none() {
            return Ok(None);
        }
        let rival = rival.fed(&self.common_feed(&rival));
        let method = TimingMethod::of(&rival.case.feed, rival.setting.has_one_arena);
        let timing = self.time(self.at, &rival)?;
        let stored = theirs.stored.iter().find(|it| it.case() == rival.case.id);
        let stored = stored.filter(|it| {
            self.other.baseline().is_some_and(|all| all.check_conditions(ours, it).is_ok())
                && method.contrast(it.method.as_ref()).is_none()
        });
        if let Some(time) = stored
            .and_then(|it| it.time_ns)
            .filter(|it| (timing.their_least_ns / it.min).ln().abs() > MOST_DRIFT.ln())
        {
            return Ok(Some(WhyStored::OtherTime {
                stored_ns: time.min,
                now_ns: timing.their_least_ns,
            }));
        }
        let Timing { comparison, notes, arms, .. } = self.without_luck(timing, &rival, theirs);
        self.change.arms = Some(arms);
        self.change.time = Some(comparison);
        self.change.notes.extend(notes);
        Ok(None)
    }

    /// Both builds are timed by one method, which both have, and on fresh values if either gains from repeated ones.
    fn common_feed(&mut self, rival: &Arm) -> Feed {
        let (ours, launcher) = (&self.study.feed, &mut self.rig.launcher);
        if !launcher.takes_feeds(rival.setting.build) {
            self.change.notes.extend((!ours.is_plain()).then_some(Note::ComparedOnOneInput));
            return Feed::default();
        }
        // If the other build fails here, it will do so again when it is timed.
        let needed =
            (self.rigor != Rigor::Glance).then(|| launcher.needed_feed(rival).ok()).flatten();
        let feed = needed.unwrap_or_else(|| ours.clone());
        self.change.notes.extend(
            feed.gain.clone().filter(|_| feed.gain != ours.gain).map(Note::ComparedOnFreshValues),
        );
        feed
    }

    fn arm(&self, build: BuildId, id: &CaseKey) -> Arm {
        self.study.dossiers[self.at].arm.in_build(build, id)
    }

    /// A tuned function is judged by its best variant in each build.
    fn rival(
        &mut self,
        ours: &Record,
        build: BuildId,
        Counterpart { ids, stored, .. }: &Counterpart,
    ) -> Result<Arm, Uncompared> {
        let needs_the_best = ours.time_ns.is_some() && ours.stands_for_its_function();
        let id = match &ids[..] {
            [_, _, ..] if needs_the_best && stored.len() < ids.len() => {
                let variants = Vec::from_iter(ids.iter().map(|id| self.arm(build, id)));
                self.rig
                    .launcher
                    .best_variant(&variants, &self.study.options)
                    .map_err(|failure| gap_of(Mishap::of(1, failure)))?
            }
            _ if !needs_the_best && ids.contains(&ours.case()) => ours.case(),
            _ => ids[0].clone(),
        };
        Ok(self.arm(build, &id))
    }

    fn compare_answers(&mut self, rival: &Arm, has_time: bool) -> Result<(), Uncompared> {
        let why = match self
            .rig
            .compare_answers(&mut self.study.dossiers[self.at], rival)
            .map_err(gap_of)
        {
            Ok(AnswerChange::Compared(output)) => {
                self.change.output = Some(output);
                return Ok(());
            }
            Ok(AnswerChange::Incomparable) => return Ok(()),
            Ok(AnswerChange::Unrepeatable) => {
                self.change
                    .notes
                    .push(Note::OutputsNotCompared("they differ from call to call".into()));
                return Ok(());
            }
            Ok(AnswerChange::OtherInput(name)) => {
                return Err(Gap::OtherInputs
                    .because(format!("the other build has different inputs: `{name}`")));
            }
            Ok(AnswerChange::Unreadable(why)) => why,
            Err(gap) if gap.cause == Gap::Failed && self.study.dossiers[self.at].is_alive() => {
                gap.reason
            }
            Err(gap) => return Err(gap),
        };
        if !has_time {
            return Err(Gap::Failed.because(why));
        }
        self.change.notes.push(Note::OutputsNotCompared(why));
        Ok(())
    }

    /// The time of our case at this position over the rival's.
    fn time(&mut self, at: usize, rival: &Arm) -> Result<Timing, Uncompared> {
        let (ours, options) = (&self.study.dossiers[at], &self.study.options);
        let ns = BUDGETS * options.budget().ns;
        let method = method_for(&[ours], BUDGETS / PLANNED_LAUNCHES / 2.0, options);
        let until = StopRule {
            fewest_launches: 2 * CYCLE,
            ns,
            grace_ns: GRACE * ns,
            threshold: self.other.threshold,
        };
        let (method, until) = match self.rigor {
            Rigor::Verdict => (method, until),
            Rigor::QuickVerdict => (
                method,
                StopRule { ns: QUICK_SHARE * ns, grace_ns: QUICK_SHARE * ns / 2.0, ..until },
            ),
            Rigor::Glance => (
                Method { renewal: Renewal::Reopening, sample_ns: options.budget().ns, ..method },
                StopRule { fewest_launches: 1, ..until },
            ),
        };
        let pairs = vec![Pair { arms: [0, 1], as_linked: None }];
        let mut experiment = Experiment {
            arms: vec![ours.arm.fed(&rival.case.feed), rival.clone()],
            pairs,
            method,
            until,
        };
        let examined_ns = ours
            .series()
            .filter(|_| ours.arm.case.feed.is_plain() || !rival.case.feed.is_plain())
            .map_or(0.0, |it| it.time().median);
        let full_ns = options.budget().ns;
        let mut evidence = self.rig.conduct(&experiment, slice::from_mut(self.study));
        if examined_ns > SLOWS_DOWN * evidence.least_ns[0]
            && method.sample_ns < full_ns
            && evidence.stops.is_empty()
        {
            experiment.method.sample_ns = full_ns;
            evidence = self.rig.conduct(&experiment, slice::from_mut(self.study));
        }
        let mut comparison = evidence.comparisons.remove(0).map_err(gap_of)?;
        let mut notes = Vec::from_iter(evidence.as_linked_note(comparison));
        if comparison.placement == Some(CodePlacement::Varied)
            && self.rig.launcher.have_same_code([&experiment.arms[0], rival])
        {
            comparison = of_same_code(comparison);
            notes.extend(comparison.differs().then_some(Note::SameCode));
        }
        let is_another =
            rival.case.id.contender != self.study.dossiers[self.at].arm.case.id.contender;
        notes.extend(is_another.then(|| Note::OtherBestVariant(rival.case.id.contender.clone())));
        let arms = [experiment.arms[0].clone(), rival.clone()];
        Ok(Timing { comparison, arms, their_least_ns: evidence.least_ns[1], notes })
    }

    /// Each build has chosen its best variant with some luck. So a change counts only as far as it remains
    /// when the side that lost may take the other's choice.
    fn without_luck(&mut self, first: Timing, rival: &Arm, theirs: &Counterpart) -> Timing {
        let our_best = self.study.dossiers[self.at].arm.case.id.clone();
        let their_choice = self
            .study
            .position(&rival.case.id)
            .filter(|&at| at != self.at && self.study.dossiers[at].is_alive());
        let second = match (first.comparison.verdict, their_choice) {
            (Verdict::Slower, Some(at)) => self.time(at, rival),
            (Verdict::Faster, _) if our_best != rival.case.id && theirs.ids.contains(&our_best) => {
                self.time(self.at, &rival.in_build(rival.setting.build, &our_best))
            }
            _ => return first,
        };
        let is_milder = |it: &Timing| {
            (it.comparison.ratio < first.comparison.ratio)
                == (first.comparison.verdict == Verdict::Slower)
        };
        second.ok().filter(is_milder).unwrap_or(first)
    }
}

/// Our arm is the first. A case that the other build skips was not timed there.
fn gap_of(mishap: Mishap) -> Uncompared {
    match &mishap {
        Mishap::OtherInputs => Gap::OtherInputs.because(mishap.reason()),
        Mishap::Unstarted(_) => Gap::Failed.because(mishap.reason()),
        Mishap::Stopped(stops) => match &stops[0] {
            (0, Failure { cause: Cause::Skip, reason }) => {
                Gap::Skipped.because(format!("this build skips it: {reason}"))
            }
            (0, Failure { reason, .. }) => Gap::Failed.because(format!("this build: {reason}")),
            (_, Failure { cause: Cause::Skip, reason }) => {
                Gap::Added.because(format!("the other build skips it: {reason}"))
            }
            (_, Failure { reason, .. }) => {
                Gap::Failed.because(format!("the other build: {reason}"))
            }
        },
    }
}

/// Code that has not changed is `same`, unless its time shows a difference.
fn of_same_code(change: Comparison) -> Comparison {
    let shows_none =
        change.verdict == Verdict::Unclear && (change.low..=change.high).contains(&1.0);
    Comparison {
        verdict: if shows_none { Verdict::Same } else { change.verdict },
        placement: Some(CodePlacement::SameCode),
        ..change
    }
}
