//! criterion as a second engine, for its plots, baselines and tools.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use opbench_runtime::measure::{Series, Subject};
use opbench_runtime::plan::{Case, Feed, Options, Plan};
use opbench_runtime::protocol::Observation;
use opbench_runtime::worker::call_alone;

use super::header::{header, unlisted};
use super::setup::Setup;
use super::sweep::describe_dumps;
use crate::base::{Attempt, Result, Seed, guarded, say, tell};
use crate::cli::{Args, Exit, Outputs, parse_args, replay_of_fault};
use crate::experiment::{Study, examine, records};
use crate::process::Peers;
use crate::program::Target;
use crate::report;
use crate::results::{Record, Status};

/// criterion cuts each part of an id to 64 bytes, and numbers collisions in the order that they arrive.
const LONGEST_ID_PART: usize = 64;
const SAMPLES: usize = 100;

/// Adds registered cases to a `Criterion` of your own.
///
/// The filters are those of the command line, such as `"tag:long"` or `"dot/"`, and the `OPBENCH_*`
/// variables apply too. With no selection, the cases tagged `short` are added. Each is checked first.
///
/// # Panics
/// If the selection is invalid, or, after all the other cases have run, if one failed.
pub fn add_to_criterion(criterion: &mut Criterion, filters: &[&str]) {
    let args = parse_args(vec!["--bench".into()]).unwrap_or_else(|error| panic!("{error}"));
    let mut args = args.expect("no help was asked for");
    args.selection.filter.extend(filters.iter().map(|&filter| filter.to_owned()));
    args.selection = args.selection.normalized().or_default_tag();
    let plan = Plan::new(&args.selection).unwrap_or_else(|error| panic!("{error}"));
    let options = Options { times: false, ..args.options() };
    let mut runner = Peers::new(options.timeout).runner();
    runner.configure(options.clone());
    let mut all = unlisted(&plan);
    for group in &plan.groups {
        let cases = Vec::from_iter(group.iter().map(Case::entry));
        let mut study = Study::new(cases.clone(), options.clone(), false);
        runner
            .examine(&cases, &[], Feed::default())
            .observations
            .into_iter()
            .for_each(|seen| study.add_unpaired(seen));
        time_group(criterion, group, &mut study, &args);
        all.extend(records(&study, false, &|_, _| String::new()));
    }
    for Record { id, status, reason, .. } in all.iter().filter(|it| it.status != Status::Ok) {
        tell(format_args!("{id}: {status}: {}", reason.as_deref().unwrap_or_default()));
    }
    let failed = all.iter().filter(|record| record.has_failed(args.strict)).count();
    assert!(failed == 0, "{failed} opbench cases failed");
}

/// `--criterion`. Cases are checked in a worker, and timed in this process.
pub(super) fn sweep_with_criterion(plan: &Plan, args: &Args, target: &Target) -> Result<Exit> {
    let outputs = Outputs::new(args, target, plan, !plan.groups.is_empty())?;
    let options = Options { times: false, ..args.options() };
    let mut results = header(plan, args, target)?;
    let mut setup = Setup::new(plan, options.clone(), false, &mut results, args, target)?;
    options.apply();
    // `configure_from_args` would reject our flags.
    let folder = target.folder().with_file_name("criterion");
    let mut criterion = Criterion::default().sample_size(SAMPLES).output_directory(&folder);
    if let Some(seconds) = args.max_time.map(Duration::from_secs_f64) {
        // The default bootstrap alone would outlast a short cap. It is meant for 5 s of measuring.
        criterion = criterion.nresamples((seconds.as_millis() as usize * 20).clamp(5_000, 100_000));
        criterion = criterion.warm_up_time(seconds / 4).measurement_time(seconds * 3 / 4);
    }
    if let Some(name) = &args.baseline {
        criterion = criterion.retain_baseline(name.clone(), false);
    } else if let Some(name) = &args.save_baseline {
        criterion = criterion.save_baseline(name.clone());
    }
    // All checks come first: once this process has opened a GPU, that may admit no worker.
    let checked = Vec::from_iter(plan.groups.iter().map(|group| {
        let mut study = Study::new(group.iter().map(Case::entry).collect(), options.clone(), false);
        examine(&mut study, &mut setup.rig);
        study
    }));
    setup.rig.retire();
    for (group, mut study) in plan.groups.iter().zip(checked) {
        time_group(&mut criterion, group, &mut study, args);
        results.cases.extend(records(&study, false, &|id, is_fragile| {
            replay_of_fault(id, is_fragile, args, target)
        }));
    }
    describe_dumps(&results.cases, args);
    results.cases.extend(unlisted(plan));
    criterion.final_summary();
    let report =
        report::table(&results.cases, &args.style()) + &report::summary(&results, &args.style());
    say(if results.cases.is_empty() { args.selection.no_match_message() } else { report });
    outputs.finish(&results)?;
    Ok(Exit::Fine.unless_failed(&results.cases, args.strict))
}

/// Times the cases that passed their check.
fn time_group(criterion: &mut Criterion, group: &[Case], study: &mut Study, args: &Args) {
    let options = Options { times: true, ..args.options() };
    let checked = |case: &Case| {
        study.seen_of(&case.key()).filter(|it| case.is_selected() && it.failure.is_none()).cloned()
    };
    let all = Vec::from_iter(group.iter().filter_map(|case| Some((case, checked(case)?))));
    // Rivals get fresh values if any of them needs those. A failure will happen again below.
    let mut feed = Feed::default();
    for (case, _) in all.iter().skip(1) {
        let _ = call_alone(case, &mut feed, &options, &mut |_| Ok(None));
    }
    for (case, checked) in all {
        let seen = match call_alone(case, &mut feed, &options, &mut |subject| {
            time(criterion, subject, &checked)
        }) {
            Ok(Observation { series, notes, footprint, .. }) => Observation {
                series,
                footprint,
                notes: [&checked.notes[..], &notes].concat(),
                ..checked
            },
            Err(failure) => Observation { failure: Some(failure), ..checked },
        };
        study.add_unpaired(seen);
    }
    study.include(&feed);
}

fn time(
    criterion: &mut Criterion,
    subject: &mut dyn Subject,
    Observation { case, .. }: &Observation,
) -> Attempt<Option<Series>> {
    let mut samples = Vec::new();
    let mut failure = None;
    let mut group = criterion.benchmark_group(id_part(&case.op));
    if let Some(bytes) = case.bytes.filter(|&bytes| bytes > 0) {
        group.throughput(Throughput::BytesDecimal(bytes));
    }
    let config = Some(case.id.config()).filter(|config| !config.is_empty());
    let id = BenchmarkId::new(id_part(&case.contender), id_part(config.as_deref().unwrap_or("-")));
    let mut sample = |calls| {
        // criterion has no way to call a benchmark off but unwinding.
        let ns = subject.sample(0, calls).unwrap_or_else(|error| {
            failure = Some(error);
            std::panic::resume_unwind(Box::new(()))
        });
        samples.push(ns / calls as f64);
        Duration::from_nanos((ns as u64).max(1))
    };
    let outcome =
        guarded(|| Attempt::Ok(group.bench_function(id, |it| it.iter_custom(&mut sample))));
    let outcome = outcome.map(drop);
    group.finish();
    failure.map_or(outcome, Err)?;
    // The calls before these were the warm-up. There are none if criterion's own filter leaves the case out.
    let samples = samples.split_off(samples.len().saturating_sub(SAMPLES));
    Ok((!samples.is_empty()).then(|| Series::unpaired(samples)))
}

/// A part of an id that criterion neither cuts nor confuses with another when it makes a folder's name of it.
fn id_part(text: &str) -> String {
    let is_reserved = |character| "?\"/\\*<>:|^".contains(character);
    if text.len() <= LONGEST_ID_PART && !text.contains(is_reserved) {
        return text.to_owned();
    }
    let kept = (0..=LONGEST_ID_PART - 13).rev().find_map(|end| text.get(..end)).unwrap_or_default();
    format!("{kept}#{:012x}", Seed(0).with_text(text).0 >> 16)
}
