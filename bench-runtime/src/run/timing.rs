//! Timing a group's members, and putting the outcome in their records.

use super::member::Member;
use crate::base::{Attempt, gpu};
use crate::contender::{ArgumentBuilder, FunctionContender};
use crate::measure::{Subject, bandwidth, measure, wall_clock};
use crate::params::Device;
use crate::plan::{Case, Options};
use crate::results::{Cache, Paired, Record, Versus};

/// A series whose ends differ by more than this gets a note.
const NOTABLE_DRIFT: f64 = 1.25;
/// A call on less than a page measures latency, and says nothing of bandwidth.
const LEAST_BYTES_FOR_LIMIT: u64 = 4096;

pub(super) fn time_group(members: &mut [Member<'_>], options: &Options) {
    let mut records = Vec::new();
    let mut subjects = Vec::new();
    for member in members.iter_mut().filter(|member| member.is_alive() && member.is_selected) {
        match member.contender.lend_subject() {
            Ok(subject) => {
                records.push(&mut member.record);
                subjects.push(subject);
            }
            Err(failure) => member.record.stop(failure),
        }
    }
    sample(records, subjects, options);
    for Member { contender, record, .. } in members.iter_mut().filter(|_| options.measures_limit) {
        record.set_limit(|| device_gbps(contender.arguments(), options.cache));
    }
}

fn sample(records: Vec<&mut Record>, mut subjects: Vec<Box<dyn Subject + '_>>, options: &Options) {
    let mut lent = Vec::from_iter(subjects.iter_mut().map(|it| &mut **it as &mut dyn Subject));
    let all = measure(&mut lent, options.budget(), &wall_clock);
    let baseline = records.first().filter(|first| first.baseline).map(|first| first.id.clone());
    for ((record, series), subject) in records.into_iter().zip(&all).zip(&subjects) {
        let Ok(series) = series.as_ref().inspect_err(|&it| record.stop(it.clone())) else {
            continue;
        };
        series.write_to(record);
        if let (Some(id), Ok(theirs), false) = (&baseline, &all[0], record.baseline) {
            let comparison = series.over(theirs).comparison(options.threshold);
            record.versus = Some(Versus { id: id.clone(), comparison });
        }
        if series.drift().is_some_and(|drift| drift.max(1.0 / drift) > NOTABLE_DRIFT) {
            let note = "the time drifted by over 25% while it was measured; paired speed-ups are not affected";
            record.notes.push(note.into());
        }
        record.notes.extend(subject.notes(series.time().median));
    }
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
    let mut first = FunctionContender::alone(&cases[0], options)?;
    let mut second = FunctionContender::alone(&cases[1], options)?;
    let subjects: &mut [&mut dyn Subject] = &mut [&mut first.subject()?, &mut second.subject()?];
    let series = measure(subjects, options.budget(), &wall_clock);
    let series = series.into_iter().collect::<Result<Vec<_>, _>>()?;
    let record = |case: &Case| Record { cache: options.cache, ..case.record() };
    let mut records = Vec::from_iter(cases.iter().map(record));
    series.iter().zip(&mut records).for_each(|(series, record)| series.write_to(record));
    Ok(Paired { records, comparison: series[0].over(&series[1]).comparison(options.threshold) })
}
