//! `--merge`: reports on cases that ran elsewhere, as a sweep does on its own.

use std::collections::HashSet;

use opbench_runtime::plan::{Options, Plan, Selection};

use super::conclusion::conclude;
use crate::base::{Result, invalid, say, warn};
use crate::cli::{Args, Console, Exit, Outputs};
use crate::experiment::{Baseline, Other, compare_stored};
use crate::program::Target;
use crate::report::findings_text;
use crate::results::{Record, Results, Store, add_totals, merge_files, row_key};

pub(super) fn merge(args: &Args, target: &Target) -> Result<Exit> {
    let (mut results, warnings) = merge_files(&args.merge, &target.label())?;
    let outputs = Outputs::new(args, target, &Plan::default(), true)?;
    keep_selected(&mut results, &args.selection);
    results.waived.extend(args.waive.iter().cloned());
    if let Some(name) = &args.baseline {
        let stored = Store::of(target).baselines().load(name)?;
        let baseline = Baseline::new(stored, &results, args.change_threshold(), &mut |_| {
            Err(invalid!("a merge runs no program"))
        });
        let mut other = Other::stored(
            baseline,
            sweep_behind(&results, &args.selection),
            args.change_threshold(),
        );
        results.missing = other.missing(
            &Vec::from_iter(results.cases.iter().map(Record::case)),
            &results.model_ops(),
            &Options::default(),
            None,
        );
        results.cases = compare_stored(&results.cases, &mut other);
        results.compared_with = Some(format!("baseline {name}"));
    }
    add_totals(&mut results, args.change_threshold());
    Console::start(args, &results, 0).finish(&results);
    say(findings_text(&results, &args.style()));
    warnings.iter().for_each(warn);
    conclude(&results, outputs, None, false, args, target)
}

/// A row of a workload goes with its op or its phase. One whose cases are left out stays, and has no total.
fn keep_selected(results: &mut Results, selection: &Selection) {
    let had_cases = !results.cases.is_empty();
    let mut of_cases = selection.clone();
    if let Some(work) = &mut results.workload {
        work.rows.retain(|row| selection.wants(&row.op, row.phase.as_deref().as_slice()));
        (of_cases.tag, of_cases.skip_tag) = Default::default();
    }
    let rows =
        results.workload.as_ref().map(|work| {
            HashSet::<_>::from_iter(work.rows.iter().filter_map(|row| {
                Some(row_key(&row.op, row.params.as_ref()?, &Default::default()))
            }))
        });
    let has_row = |case: &Record| {
        rows.as_ref().is_none_or(|rows| {
            case.params.is_empty() || rows.contains(&row_key(&case.op, &case.params, &case.label()))
        })
    };
    let before = std::mem::take(&mut results.cases);
    let (kept, left_out): (Vec<_>, Vec<_>) =
        before.into_iter().partition(|case| of_cases.selects_stored(&case.info()) && has_row(case));
    results.cases = kept;
    results.missing.retain(|id| selection.wants_key(id));
    results
        .findings
        .iter_mut()
        .for_each(|all| all.retain(|it| left_out.iter().all(|case| case.id != it.id)));
    if had_cases && results.cases.is_empty() {
        warn("no case of the merged files matches the selection");
    }
}

/// The files do not say which flags made them. Unless flags do, it is taken to be the tags that all cases share.
fn sweep_behind(results: &Results, selection: &Selection) -> Selection {
    let mut selection = Selection {
        workload: results.workload.as_ref().map(|it| it.file.clone().into()),
        ..selection.clone()
    };
    if selection.names_nothing() {
        let is_shared = |tag: &&String| results.cases.iter().all(|case| case.tags.contains(tag));
        selection.tag = results
            .cases
            .iter()
            .take(1)
            .flat_map(|case| &case.tags)
            .filter(is_shared)
            .cloned()
            .collect();
    }
    selection.shard = selection.shard.or(results.shard);
    selection
}
