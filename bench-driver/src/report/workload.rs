//! A workload's totals, its largest shapes, and what has no kernel.

use indexmap::{IndexMap, IndexSet};
use opbench_runtime::plan::{ModelWork, WorkRow};

use super::grid::{Align, Cell, Grid, GridColumn, Strip};
use super::text::{Style, Tone, counted};
use super::verdicts::change;
use crate::base::{duration, join, sort_by};
use crate::results::{Results, Total, parts};

const MOST_NAMED: usize = 8;

/// Nothing, unless the run has a workload.
pub(super) fn workload(results: &Results, style: &Style) -> String {
    let Some(work) = &results.workload else { return String::new() };
    let calls: f64 = work.rows.iter().map(|row| row.calls).sum();
    let title =
        format!("Workload {}: {}, {calls} calls", work.file, counted(work.rows.len(), "row"));
    let lines = [
        method(results),
        no_total(results),
        largest_shapes(results),
        coverage(work),
        work.notes.clone(),
    ]
    .concat();
    let lines =
        String::from_iter(lines.iter().map(|it| style.wrap(&format!("  {it}"), 6, Tone::Plain)));
    style.wrap(&title, 2, Tone::Strong) + &totals_table(results, work, style) + &lines + "\n"
}

fn scope(total: &Total) -> &str {
    total.phase.as_deref().or(total.op.as_deref()).unwrap_or("all")
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn totals_table(results: &Results, work: &ModelWork, style: &Style) -> String {
    let rows = Vec::from_iter(results.totals.iter().filter_map(|it| Some((it, it.time_ns?))));
    let starts_scope = |at: usize| {
        at == 0
            || (&rows[at].0.phase, &rows[at].0.op) != (&rows[at - 1].0.phase, &rows[at - 1].0.op)
    };
    let column = |title, align, text: &dyn Fn(usize) -> Option<String>| {
        GridColumn::new(
            title,
            [Strip::new(align, (0..rows.len()).map(|at| text(at).map(Cell::plain)))],
        )
    };
    let wholes = Vec::from_iter(rows.iter().filter(|(it, _)| it.is_whole()));
    let parts = parts(&work.rows, |row| row);
    let share = |at: usize| {
        let (total, [ns, ..]) = rows[at];
        let (_, [all, ..]) = wholes
            .iter()
            .find(|(it, _)| it.contender == total.contender && it.label() == total.label())?;
        (!total.is_whole()).then(|| percent(ns / all))
    };
    let in_model = |at: usize| {
        let inside = parts.get(&rows[at].0.part())?.iter().copied();
        starts_scope(at).then(|| measured(inside))?.map(duration)
    };
    let changes = [0, 1, 2].map(|part| {
        Strip::new(
            Align::Left,
            rows.iter().map(|(total, _)| Some(change(total.change?)[part].clone())),
        )
    });
    let columns = [
        column("part", Align::Left, &|at| starts_scope(at).then(|| scope(rows[at].0).to_owned())),
        column("in the model", Align::Point, &in_model),
        column("contender", Align::Left, &|at| Some(rows[at].0.name())),
        column("total", Align::Point, &|at| Some(duration(rows[at].1[0]))),
        column("interval", Align::Left, &|at| {
            Some(format!("[{}]", join(rows[at].1[1..].iter().copied().map(duration), ", ")))
        }),
        column("share", Align::Right, &share),
        GridColumn::new("change", changes),
    ];
    let grid = Grid(columns.iter().flatten().collect());
    let lines = String::from_iter((0..rows.len()).map(|at| grid.row(at, style)));
    if rows.is_empty() { lines } else { grid.titles(style) + &lines }
}

/// The time that the model spent on these rows, if all of them say so.
fn measured<'a>(rows: impl Iterator<Item = &'a WorkRow>) -> Option<f64> {
    rows.map(|row| Some(row.calls * row.measured_ns?)).sum()
}

/// Which inputs were taken as weights. A typed-in table leaves that to a guess.
fn method(results: &Results) -> Vec<String> {
    let in_model = results
        .cases
        .iter()
        .filter_map(|case| Some((&case.op, case.method.as_ref()?.weights.as_ref()?)));
    let mut ops = IndexMap::<_, IndexSet<_>>::new();
    in_model.for_each(|(op, weights)| ops.entry(op).or_default().extend(weights));
    let of_op = |(op, names): (&&String, &IndexSet<&String>)| {
        format!(
            "{op}: {}",
            if names.is_empty() {
                "none".to_owned()
            } else {
                join(names.iter().map(|it| format!("`{it}`")), ", ")
            }
        )
    };
    let weights = join(ops.iter().map(of_op), "; ");
    Vec::from_iter((!ops.is_empty()).then(|| format!("Timed in the model's order, with warm activations. Each layer has weights of its own ({weights})")))
}

fn no_total(results: &Results) -> Vec<String> {
    let lacking = results.totals.iter().filter(|total| total.is_whole() && total.lacks > 0);
    let lacking =
        join(lacking.map(|it| format!("{} ({})", it.name(), counted(it.lacks, "row"))), ", ");
    Vec::from_iter(
        (!lacking.is_empty()).then(|| format!("No total, for lack of a time: {lacking}")),
    )
}

fn largest_shapes(results: &Results) -> Vec<String> {
    let shares = results.cases.iter().filter_map(|case| Some((case, case.weight?.share_of_best?)));
    let mut shares = Vec::from_iter(shares);
    sort_by(&mut shares, |(_, a), (_, b)| b.total_cmp(a));
    let title = shares.first().map(|_| "The largest shares, with the best of each:".to_owned());
    let lines = shares
        .iter()
        .take(MOST_NAMED)
        .map(|(case, share)| format!("{:>7} {}", percent(*share), case.id));
    title.into_iter().chain(lines).collect()
}

fn coverage(work: &ModelWork) -> Vec<String> {
    let mut ops = IndexMap::<_, Vec<_>>::new();
    for row in work.rows.iter().filter(|row| row.params.is_none()) {
        ops.entry(&row.op).or_default().push(row);
    }
    if ops.is_empty() {
        return vec![];
    }
    let all = measured(work.rows.iter()).filter(|all| *all > 0.0);
    let share = |rows: &[&WorkRow]| Some(measured(rows.iter().copied())? / all?);
    let mut ops = Vec::from_iter(ops.iter().map(|(op, rows)| (op, rows.len(), share(rows))));
    sort_by(&mut ops, |a, b| b.2.unwrap_or(0.0).total_cmp(&a.2.unwrap_or(0.0)));
    let rows = counted(ops.iter().map(|(_, rows, _)| rows).sum(), "row");
    let of_time = ops.iter().map(|(.., share)| *share).sum::<Option<f64>>();
    let of_time =
        of_time.map(|it| format!(", {} of the model's time", percent(it))).unwrap_or_default();
    let named = ops.iter().take(MOST_NAMED).map(|(op, _, share)| match share {
        Some(share) => format!("{op} {}", percent(*share)),
        None => op.to_string(),
    });
    let more = (ops.len() > MOST_NAMED).then(|| format!("and {} more", ops.len() - MOST_NAMED));
    vec![format!("No kernel for {rows}{of_time}: {}", join(named.chain(more), ", "))]
}
