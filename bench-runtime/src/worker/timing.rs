//! Timing and auditing a group's members.

use std::cell::Cell;

use super::audit::Audited;
use super::duty::Oracle;
use super::freshness::{add_declared, add_needed, has_outrun_its_trial};
use super::member::Member;
use super::profiling::{Glance, keep_calling};
use super::resources::{footprint, note_usage};
use super::sharing::{Outcomes, on_clean_memory};
use super::tuning::{hold_races, needs_another_race};
use crate::base::{Attempt, Cause};
use crate::check::Tolerance;
use crate::contender::{Usage, let_threads_rest};
use crate::input::Sharing;
use crate::measure::{Budget, Profile, Series, Subject, measure, profiled, wall_clock};
use crate::plan::{Feed, Options};
use crate::protocol::Note;

/// The share of `--max-time` for each of the audits after the last sample.
const AUDIT_SHARE: f64 = 0.04;
const FULL_AUDIT_SHARE: f64 = 0.25;
/// The trial of fresh values counts towards `--max-time`, up to this share of it.
const MOST_TRIAL_SHARE: f64 = 0.2;
const MOST_RETRIALS: usize = 2;

/// How one member came out of its timing and its audits.
#[derive(Default)]
struct Timed {
    /// `None` if cases are only checked.
    series: Option<Series>,
    notes: Vec<Note>,
    usage: Usage,
    /// Whether its answer has been seen to change with its inputs.
    follows_inputs: bool,
    audited_calls: usize,
    glance: Option<Profile>,
}

/// `feed` gains what the members turn out to need.
pub(super) fn time_group(members: &mut [Member<'_>], feed: &mut Feed, options: &Options) {
    let mut budget = options.budget();
    if options.times {
        add_declared(feed, members);
        let_threads_rest();
    }
    let mut is_tried = !options.times;
    let mut retrials = 0;
    let all = loop {
        hold_races(members, feed, options);
        if !std::mem::replace(&mut is_tried, true) {
            let start = wall_clock();
            let has_grown = add_needed(feed, members, options);
            let timed = members.iter().filter(|it| it.is_timed()).count().max(1);
            budget.ns -= ((wall_clock() - start) / timed as f64).min(MOST_TRIAL_SHARE * budget.ns);
            // On fresh values, another variant may be the best.
            if has_grown && members.iter().any(Member::is_dropped) {
                continue;
            }
        }
        let all = on_clean_memory(members, &mut |members, sharing| {
            time_and_audit(members, feed, budget, options, sharing)
        });
        let has_outrun = |(at, timed): &(usize, Timed)| {
            let series = timed.series.as_ref();
            series.is_some_and(|it| has_outrun_its_trial(&members[*at], it.time().median))
        };
        if retrials < MOST_RETRIALS && feed.gain.is_none() && all.iter().any(has_outrun) {
            is_tried = false;
            retrials += 1;
        } else if !needs_another_race(members) {
            break all;
        }
    };
    for (at, Timed { series, notes, usage, follows_inputs, audited_calls, glance }) in all {
        members[at].seen.glance = glance;
        members[at].seen.audited_calls = audited_calls;
        members[at].seen.notes.extend(notes);
        if let Some(series) = series.as_ref().filter(|_| options.measures_resources) {
            let footprint = footprint(members, at, feed, follows_inputs, series.time().median);
            note_usage(&mut members[at].seen, usage, footprint);
        }
        members[at].seen.series = series;
    }
}

fn time_and_audit(
    members: &[Member<'_>],
    feed: &Feed,
    budget: Budget,
    options: &Options,
    sharing: Sharing,
) -> Outcomes<Timed> {
    let audited_ns = Cell::new(0.0);
    let (mut all, mut loaded, mut unloaded) = (Vec::new(), Vec::new(), Vec::new());
    for (at, member) in members.iter().enumerate().filter(|(_, it)| it.is_timed()) {
        match member.contender.load(feed, sharing) {
            Ok(subject) => {
                loaded.push(Audited::new(subject, members, at, &audited_ns));
                all.push((at, Ok(Timed::default())));
            }
            Err(failure) => unloaded.push((at, Err(failure))),
        }
    }
    if options.times {
        let mut subjects = Vec::from_iter(loaded.iter_mut().map(|it| it as &mut dyn Subject));
        let series = measure(&mut subjects, budget, &|| wall_clock() - audited_ns.get());
        for (((_, outcome), series), audited) in all.iter_mut().zip(series).zip(&loaded) {
            *outcome = series.map(|series| Timed {
                notes: audited.subject.notes(series.time().median),
                series: Some(series),
                ..Timed::default()
            });
        }
    }
    let ns =
        options.budget().ns * if options.probes_fully { FULL_AUDIT_SHARE } else { AUDIT_SHARE };
    for ((_, outcome), audited) in all.iter_mut().zip(&mut loaded) {
        let audit = match outcome {
            Ok(timed) => audit_after_timing(audited, timed, options, ns),
            Err(failure) => Err(failure.clone()),
        };
        audited.subject.release();
        if let Err(failure) = audit {
            // A rival's write into their shared input may be why it failed.
            let stray =
                audited.subject.check_memory().err().filter(|it| it.cause == Cause::StrayWrite);
            *outcome = Err(stray.unwrap_or(failure));
        }
    }
    for (index, audited) in loaded.iter_mut().enumerate() {
        if let Some(oracle) =
            oracle_for_edits(members, &all, audited.at).filter(|_| all[index].1.is_ok())
            && let Err(failure) = audited.audit_edited_inputs(oracle, ns)
        {
            all[index].1 = Err(failure);
        }
        if let Ok(timed) = &mut all[index].1 {
            (timed.follows_inputs, timed.audited_calls) = (audited.follows_inputs, audited.calls);
        }
        audited.subject.release();
    }
    all.extend(unloaded);
    all
}

fn audit_after_timing(
    audited: &mut Audited<'_>,
    timed: &mut Timed,
    options: &Options,
    ns: f64,
) -> Attempt<()> {
    let case = &audited.members[audited.at].seen.case;
    // A hunt has no time for more, and an answer from a peer or a GPU takes long to fetch.
    let is_near = options.measures_resources && !case.peer && !case.is_on_gpu();
    let call_ns = timed.series.as_ref().filter(|_| is_near).map(|it| it.time().median);
    let glance = Glance::new(call_ns, options);
    // The audits follow, as the last of them needs the call before it to be on the checked values.
    if let Glance::Apart(ns) = glance {
        let (outcome, profile) =
            profiled(Glance::sampling(ns), || keep_calling(&mut *audited.subject, ns));
        timed.glance = Some(outcome.map(|()| profile)?);
    }
    if let Glance::InAudit(sampling) = glance {
        let (outcome, profile) =
            profiled(sampling, || audited.audit_calls_in_a_row(ns, call_ns, options));
        timed.glance = Some(outcome.map(|()| profile)?);
    } else {
        audited.audit_calls_in_a_row(ns, call_ns, options)?;
    }
    if timed.series.is_some() && options.measures_resources {
        timed.usage = audited.subject.usage()?;
    }
    let written = audited.audit_set_up(ns)?;
    timed.notes.extend(written.into_iter().map(|name| Note::SetUpWrites(name.to_owned())));
    audited.subject.check_memory()
}

/// A member's oracle, unless that has failed since or is the member itself. Then a rival that passed serves.
fn oracle_for_edits(members: &[Member<'_>], all: &Outcomes<Timed>, at: usize) -> Option<Oracle> {
    let oracle = members[at].truth.as_ref()?.oracle;
    let Oracle::AnswerOf(usual) = oracle else { return Some(oracle) };
    let is_sound = |&other: &usize| {
        let has_failed = all.iter().any(|(at, outcome)| *at == other && outcome.is_err());
        // A rival with a tolerance of its own may be further off than this member is allowed to be.
        let [ours, theirs] =
            [at, other].map(|it| members[it].contender.arguments().case.function.tolerance);
        let is_rougher = other != usual && theirs != ours && theirs != Tolerance::DEFAULT;
        let is_rounded = is_rougher
            || !members[other].standing(false).can_judge(members[at].standing(false).conversions);
        other != at
            && !has_failed
            && !is_rounded
            && members[other].is_alive()
            && members[other].truth.is_some()
    };
    Some(Oracle::AnswerOf([usual].into_iter().chain(0..members.len()).find(is_sound).unwrap_or(at)))
}
