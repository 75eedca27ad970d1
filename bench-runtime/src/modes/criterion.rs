//! criterion as a second engine, for its plots, baselines and tools.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};

use super::header::header;
use crate::base::{Attempt, Result, Seed, gpu, guarded};
use crate::cli::{Args, Exit, Outputs, Target, parse_args, say, tell};
use crate::contender::FunctionContender;
use crate::measure::{Series, Subject};
use crate::params::Device;
use crate::plan::{Case, Options, Plan};
use crate::report;
use crate::results::{Record, Status};
use crate::run::{Runner, Supervisor};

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
    let args = parse_args(Vec::new()).unwrap_or_else(|error| panic!("{error}"));
    let mut args = args.expect("no help was asked for");
    args.selection.filter.extend(filters.iter().map(|&filter| filter.to_owned()));
    args.selection = args.selection.normalized();
    let plan = Plan::new(&args.selection).unwrap_or_else(|error| panic!("{error}"));
    let mut runner = Runner::default();
    runner.configure(Options { times: false, ..args.options() });
    let mut records = plan.failures.clone();
    for group in &plan.groups {
        let checked = runner.run(group, &[]).into_records();
        records.extend(time_group(criterion, group, checked, &args));
    }
    for Record { id, status, reason, .. } in records.iter().filter(|it| it.status != Status::Ok) {
        tell(format_args!("{id}: {status}: {}", reason.as_deref().unwrap_or_default()));
    }
    let failed = records.iter().filter(|record| record.has_failed(args.strict)).count();
    assert!(failed == 0, "{failed} opbench cases failed");
}

/// `--criterion`. Cases are checked in a worker, and timed in this process.
pub(super) fn sweep_with_criterion(plan: &Plan, args: &Args, target: &Target) -> Result<Exit> {
    let outputs = Outputs::new(args, target, plan, !plan.groups.is_empty())?;
    let options = Options { times: false, ..args.options() };
    let mut supervisor = Supervisor::new(options.clone(), args.in_process);
    let mut results = header(plan, args, target)?;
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
    let checked = Vec::from_iter(plan.groups.iter().map(|group| supervisor.run(group)));
    drop(supervisor);
    for (group, records) in plan.groups.iter().zip(checked) {
        let mut records = time_group(&mut criterion, group, records, args);
        target.add_replays(&mut records, group, args);
        results.cases.extend(records);
    }
    results.cases.extend(plan.failures.iter().cloned());
    criterion.final_summary();
    let report =
        report::table(&results.cases, &args.style()) + &report::summary(&results, &args.style());
    say(if results.cases.is_empty() { args.selection.no_match_message() } else { report });
    outputs.finish(&results)?;
    Ok(Exit::Fine.unless_failed(&results.cases, args.strict))
}

/// Times the cases that passed their check.
fn time_group(
    criterion: &mut Criterion,
    group: &[Case],
    mut records: Vec<Record>,
    args: &Args,
) -> Vec<Record> {
    let options = Options { times: true, ..args.options() };
    for record in records.iter_mut().filter(|record| record.status == Status::Ok) {
        let Some(case) = group.iter().find(|case| case.id == record.id) else { continue };
        let function = FunctionContender::alone(case, &options);
        let outcome = function.and_then(|it| time(criterion, &mut it.subject()?, record));
        outcome.unwrap_or_else(|failure| record.stop(failure));
        if case.device == Device::Cuda {
            record.set_limit(gpu::peak_gbps);
        }
    }
    records
}

fn time(criterion: &mut Criterion, subject: &mut dyn Subject, record: &mut Record) -> Attempt<()> {
    let mut samples = Vec::new();
    let mut failure = None;
    let mut group = criterion.benchmark_group(id_part(&record.op));
    if let Some(bytes) = record.bytes.filter(|&bytes| bytes > 0) {
        group.throughput(Throughput::BytesDecimal(bytes));
    }
    let config = Some(record.config()).filter(|config| !config.is_empty()).unwrap_or("-");
    let id = BenchmarkId::new(id_part(&record.contender), id_part(config));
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
    // There are no samples if criterion's own filter leaves the case out.
    if !samples.is_empty() {
        // The calls before these were the warm-up.
        let series = Series::unpaired(samples.split_off(samples.len().saturating_sub(SAMPLES)));
        series.write_to(record);
        record.notes.extend(subject.notes(series.time().median));
    }
    Ok(())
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
