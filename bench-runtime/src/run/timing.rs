//! Timing and auditing a group's members, and putting the outcome in their records.

use std::cell::Cell;

use super::audit::Audited;
use super::duty::Oracle;
use super::member::Member;
use crate::base::{Attempt, Cause, gpu};
use crate::contender::{ArgumentBuilder, FunctionContender};
use crate::input::Sharing;
use crate::measure::{Series, Subject, bandwidth, measure, wall_clock};
use crate::params::Device;
use crate::plan::{Case, Options};
use crate::results::{Cache, Paired, Record, Versus};

/// A series whose ends differ by more than this gets a note.
const NOTABLE_DRIFT: f64 = 1.25;
/// A call on less than a page measures latency, and says nothing of bandwidth.
const LEAST_BYTES_FOR_LIMIT: u64 = 4096;
/// The share of `--max-time` for each of the two audits after the last sample.
const AUDIT_SHARE: f64 = 0.04;
const FULL_AUDIT_SHARE: f64 = 0.25;

/// How one member came out of its timing and its audits.
struct Timed {
    at: usize,
    /// With no series if cases are only checked.
    outcome: Attempt<Option<Series>>,
    notes: Vec<String>,
}

impl Timed {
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
    let baseline = all.first().filter(|first| members[first.at].record.baseline);
    let baseline =
        baseline.and_then(|it| Some((members[it.at].record.id.clone(), it.outcome.clone().ok()??)));
    for Timed { at, outcome, notes } in all {
        let Member { contender, record, .. } = &mut members[at];
        record.notes.extend(notes);
        let Ok(Some(series)) = outcome.map_err(|failure| record.stop(failure)) else { continue };
        series.write_to(record);
        if let Some((id, theirs)) = baseline.as_ref().filter(|_| !record.baseline) {
            let comparison = series.over(theirs).comparison(options.threshold);
            record.versus = Some(Versus { id: id.clone(), comparison });
        }
        if options.measures_limit {
            record.set_limit(|| device_gbps(contender.arguments(), options.cache));
        }
    }
}

fn time_and_audit(members: &[Member<'_>], options: &Options, sharing: Sharing) -> Vec<Timed> {
    let audited_ns = Cell::new(0.0);
    let (mut all, mut loaded, mut unloaded) = (Vec::new(), Vec::new(), Vec::new());
    for (at, member) in members.iter().enumerate().filter(|(_, it)| it.is_alive() && it.is_selected)
    {
        match member.contender.load(sharing) {
            Ok(subject) => {
                loaded.push(Audited::new(subject, members, at, &audited_ns));
                all.push(Timed { at, outcome: Ok(None), notes: Vec::new() });
            }
            Err(failure) => unloaded.push(Timed { at, outcome: Err(failure), notes: Vec::new() }),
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
        other != at && !has_failed && members[other].is_alive() && members[other].truth.is_some()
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

/// The bandwidth that the device reaches on as much data as the case has.
fn device_gbps(arguments: &ArgumentBuilder, cache: Cache) -> Option<f64> {
    match arguments.case.device {
        Device::Cuda => gpu::peak_gbps(),
        Device::Cpu if arguments.bytes() < LEAST_BYTES_FOR_LIMIT => None,
        Device::Cpu => Some(bandwidth(arguments.bytes() * arguments.rotate as u64, cache)),
    }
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
