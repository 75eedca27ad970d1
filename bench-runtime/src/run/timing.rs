//! Timing and auditing a group's members, and putting the outcome in their records.

use std::cell::Cell;
use std::rc::Rc;

use super::audit::Audited;
use super::duty::Oracle;
use super::member::Member;
use super::resources::record_usage;
use super::tuning::Variants;
use crate::base::{Attempt, Cause, sort_by};
use crate::contender::{FunctionContender, Usage};
use crate::input::Sharing;
use crate::measure::{Estimate, Series, Subject, measure, wall_clock};
use crate::plan::{Case, Options};
use crate::results::{Paired, Record, Versus};

/// A series whose ends differ by more than this gets a note.
const NOTABLE_DRIFT: f64 = 1.25;
/// The share of `--max-time` for each of the two audits after the last sample.
const AUDIT_SHARE: f64 = 0.04;
const FULL_AUDIT_SHARE: f64 = 0.25;

/// How one member came out of its timing and its audits.
struct Timed {
    at: usize,
    /// With no series if cases are only checked.
    outcome: Attempt<Option<Series>>,
    notes: Vec<String>,
    usage: Usage,
}

impl Timed {
    fn new(at: usize, outcome: Attempt<Option<Series>>) -> Self {
        Self { at, outcome, notes: Vec::new(), usage: Usage::default() }
    }

    fn series(&self) -> Option<&Series> {
        self.outcome.as_ref().ok()?.as_ref()
    }

    fn fail_unless(&mut self, audit: Attempt<()>) {
        if let Err(failure) = audit {
            self.outcome = Err(failure);
            self.notes.clear();
        }
    }

    fn has_stray_write(&self) -> bool {
        self.outcome.as_ref().is_err_and(|failure| failure.cause == Cause::StrayWrite)
    }
}

pub(super) fn time_group(members: &mut [Member<'_>], options: &Options) {
    let (tuned, all) = loop {
        let tuned = Variants::shortlisted(members, options);
        let all = time_apart_if_needed(members, options);
        for Timed { at, outcome, .. } in &all {
            outcome.as_ref().err().into_iter().for_each(|it| members[*at].record.stop(it.clone()));
        }
        if !tuned.iter().any(|variants| variants.needs_another_race(members)) {
            break (tuned, all);
        }
    };
    let timed = Vec::from_iter(all.iter().filter_map(|it| Some((it.at, it.series()?))));
    tuned.iter().for_each(|variants| variants.rank(members, &timed, options.threshold));
    add_comparisons(members, timed, options.threshold);
    for Timed { at, outcome, notes, usage } in all {
        members[at].record.notes.extend(notes);
        let Ok(Some(series)) = outcome else { continue };
        series.write_to(&mut members[at].record);
        if options.measures_resources {
            record_usage(members, at, usage);
        }
    }
}

fn time_apart_if_needed(members: &[Member<'_>], options: &Options) -> Vec<Timed> {
    let mut all = time_and_audit(members, options, Sharing::Rivals);
    if all.len() > 1 && all.iter().any(Timed::has_stray_write) {
        // In shared memory, any of them could have made the write, and all have had spoilt data.
        let first = std::mem::replace(&mut all, time_and_audit(members, options, Sharing::Itself));
        let seen = first.into_iter().find(Timed::has_stray_write).and_then(|it| it.outcome.err());
        if let Some(seen) = seen.filter(|_| !all.iter().any(Timed::has_stray_write)) {
            let note = format!(
                "one of this group made a stray write that did not happen again: {}",
                seen.reason
            );
            all.iter_mut().for_each(|timed| timed.notes.push(note.clone()));
        }
    }
    all
}

/// Compares each member with the baseline, and the fastest with the second fastest.
fn add_comparisons(members: &mut [Member<'_>], mut timed: Vec<(usize, &Series)>, threshold: f64) {
    let versus = |members: &[Member<'_>], ours: &Series, (at, theirs): (usize, &Series)| {
        let comparison = ours.over(theirs).comparison(threshold);
        Some(Versus { id: members[at].record.id.clone(), comparison })
    };
    let baseline = timed.first().copied().filter(|&(at, _)| members[at].record.baseline);
    for &(at, series) in timed.iter().skip(1) {
        members[at].record.versus = baseline.and_then(|it| versus(members, series, it));
    }
    sort_by(&mut timed, |(_, a), (_, b)| a.expected_ns().total_cmp(&b.expected_ns()));
    let [first, second, ..] = timed[..] else { return };
    // Between two close rivals, their paired ratio is a better judge than their times.
    let is_first_faster = first.1.over(second.1).comparison(threshold).ratio <= 1.0;
    let (fastest, next) = if is_first_faster { (first, second) } else { (second, first) };
    if baseline.is_none_or(|(at, _)| at != fastest.0 && at != next.0) {
        members[fastest.0].record.lead = versus(members, fastest.1, next);
    }
}

fn time_and_audit(members: &[Member<'_>], options: &Options, sharing: Sharing) -> Vec<Timed> {
    let audited_ns = Cell::new(0.0);
    let (mut all, mut loaded, mut unloaded) = (Vec::new(), Vec::new(), Vec::new());
    let is_timed = |it: &Member<'_>| it.is_alive() && it.is_selected && !it.is_dropped();
    for (at, member) in members.iter().enumerate().filter(|(_, it)| is_timed(it)) {
        match member.contender.load(sharing) {
            Ok(subject) => {
                loaded.push(Audited::new(subject, members, at, &audited_ns));
                all.push(Timed::new(at, Ok(None)));
            }
            Err(failure) => unloaded.push(Timed::new(at, Err(failure))),
        }
    }
    if options.times {
        let mut subjects = Vec::from_iter(loaded.iter_mut().map(|it| it as &mut dyn Subject));
        let series = measure(&mut subjects, options.budget(), &|| wall_clock() - audited_ns.get());
        for ((timed, series), subject) in all.iter_mut().zip(series).zip(&loaded) {
            timed.notes = series.as_ref().map(|series| notes(series, subject)).unwrap_or_default();
            timed.outcome = series.map(Some);
        }
    }
    let ns =
        options.budget().ns * if options.probes_fully { FULL_AUDIT_SHARE } else { AUDIT_SHARE };
    for (timed, audited) in all.iter_mut().zip(&mut loaded) {
        let audit = match timed.outcome {
            Ok(_) => audited.audit_calls_in_a_row(ns, options),
            // A rival's write into their shared input may be why it failed.
            Err(_) => audited
                .subject
                .check_memory()
                .or_else(|it| if it.cause == Cause::StrayWrite { Err(it) } else { Ok(()) }),
        };
        timed.fail_unless(audit);
        if timed.series().is_some() && options.measures_resources {
            let usage = audited.subject.usage().map(|usage| timed.usage = usage);
            timed.fail_unless(usage);
        }
        if timed.outcome.is_ok() {
            let written = audited.audit_set_up(ns).map(|outputs| {
                let note = |name| format!("its set-up writes to `{name}`, and that is not timed");
                timed.notes.extend(outputs.into_iter().map(note));
            });
            timed.fail_unless(written);
        }
        audited.subject.release();
    }
    for (index, audited) in loaded.iter_mut().enumerate() {
        if let Some(oracle) =
            oracle_for_edits(members, &all, audited.at).filter(|_| all[index].outcome.is_ok())
        {
            all[index].fail_unless(audited.audit_edited_inputs(oracle, ns));
        }
    }
    all.extend(unloaded);
    all
}

/// A member's oracle, unless that has failed since or is the member itself. Then a rival that passed serves.
fn oracle_for_edits(members: &[Member<'_>], all: &[Timed], at: usize) -> Option<Oracle> {
    let oracle = members[at].truth.as_ref()?.oracle;
    let Oracle::AnswerOf(usual) = oracle else { return Some(oracle) };
    let is_sound = |&other: &usize| {
        let has_failed = all.iter().any(|timed| timed.at == other && timed.outcome.is_err());
        let is_rounded = members[other].standing(false).is_rounded;
        other != at
            && !has_failed
            && !is_rounded
            && members[other].is_alive()
            && members[other].truth.is_some()
    };
    Some(Oracle::AnswerOf([usual].into_iter().chain(0..members.len()).find(is_sound).unwrap_or(at)))
}

fn notes(series: &Series, subject: &dyn Subject) -> Vec<String> {
    let has_drifted = series.drift().is_some_and(|drift| drift.max(1.0 / drift) > NOTABLE_DRIFT);
    let note =
        "the time drifted by over 25% while it was measured; paired speed-ups are not affected";
    has_drifted
        .then(|| note.to_owned())
        .into_iter()
        .chain(subject.notes(series.time().median))
        .collect()
}

/// Samples two cases of different groups in alternation, and checks neither.
pub(super) fn time_pair(cases: &[Case], options: &Options) -> Attempt<Paired> {
    let first = FunctionContender::alone(&cases[0], options)?;
    let second = FunctionContender::alone(&cases[1], options)?;
    let subjects: &mut [&mut dyn Subject] = &mut [&mut first.subject()?, &mut second.subject()?];
    let series = measure(subjects, options.budget(), &wall_clock);
    let series = series.into_iter().collect::<Result<Vec<_>, _>>()?;
    let record = |case: &Case| Record { cache: options.cache, ..case.record() };
    let mut records = Vec::from_iter(cases.iter().map(record));
    series.iter().zip(&mut records).for_each(|(series, record)| series.write_to(record));
    Ok(Paired { records, comparison: series[0].over(&series[1]).comparison(options.threshold) })
}

/// Samples cases of one group briefly, on the same memory, and checks none.
pub(super) fn estimate_pairs(
    cases: &[Case],
    pairs: &[[usize; 2]],
    options: &Options,
    ns: f64,
) -> Attempt<Vec<Estimate>> {
    let cache = Rc::default();
    let functions =
        cases.iter().map(|it| FunctionContender::sharing(it, options, Rc::clone(&cache)));
    let functions = functions.collect::<Attempt<Vec<_>>>()?;
    let mut subjects = functions.iter().map(|it| it.subject()).collect::<Attempt<Vec<_>>>()?;
    let mut subjects = Vec::from_iter(subjects.iter_mut().map(|it| it as &mut dyn Subject));
    let series = measure(&mut subjects, options.brief_budget(ns), &wall_clock);
    let series = series.into_iter().collect::<Attempt<Vec<_>>>()?;
    Ok(pairs.iter().map(|&[ours, theirs]| Estimate::new(&series[ours], &series[theirs])).collect())
}
