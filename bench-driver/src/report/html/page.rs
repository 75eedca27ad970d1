//! Users' text enters the page only as JSON, and the scripts show it only through text nodes.

use std::collections::HashMap;

use opbench_runtime::measure::Comparison;
use opbench_runtime::plan::{Cache, CaseKey};
use serde::Serialize;
use serde_json::Value;

use crate::report::cells::share;
use crate::report::explanation::explanation;
use crate::report::grid::GridColumn;
use crate::report::metrics::columns;
use crate::report::summary::{counts, heading};
use crate::report::text::{Style, Tone};
use crate::report::troubles::Trouble;
use crate::report::tuning::all_best_variants;
use crate::report::uncompared::uncompared;
use crate::report::verdicts::verdict_text;
use crate::report::winners::conclusion;
use crate::report::workload::workload;
use crate::results::{Contestant, Finish, Place, Rank, Record, Results, Roof, Scaling, Status};

const SCRIPTS: [&str; 12] = [
    include_str!("common.js"),
    include_str!("view.js"),
    include_str!("filter.js"),
    include_str!("scales.js"),
    include_str!("charts.js"),
    include_str!("intervals.js"),
    include_str!("roofline.js"),
    include_str!("table.js"),
    include_str!("answers.js"),
    include_str!("map.js"),
    include_str!("plots.js"),
    include_str!("page.js"),
];

#[derive(Serialize)]
struct Page<'a> {
    target: &'a str,
    machine: String,
    counts: String,
    workload: String,
    uncompared: String,
    compared_with: Option<&'a str>,
    /// An op, and the lines on one of its tuned functions.
    tuning: Vec<(&'a str, String)>,
    troubles: Vec<PageTrouble<'a>>,
    winners: Vec<PageWinner<'a>>,
    columns: Vec<PageColumn>,
    cases: Vec<PageRow<'a>>,
}

/// A metric, with an item for each case.
#[derive(Serialize)]
struct PageColumn {
    title: &'static str,
    is_numeric: bool,
    keys: Vec<Value>,
    cells: Vec<Vec<(String, Tone)>>,
}

fn page_columns(results: &Results) -> Vec<PageColumn> {
    let rows = Vec::from_iter(&results.cases);
    let mut all = Vec::new();
    for (metric, column) in columns() {
        let Some(grid) = GridColumn::new(column.title, (column.strips)(&rows)) else { continue };
        let cells = |row| grid.cells(row).map(|cell| (cell.text.clone(), cell.tone)).collect();
        let keys = rows.iter().map(|record| (metric.value)(record, results)).collect();
        all.push(PageColumn {
            title: column.title,
            is_numeric: grid.is_numeric(),
            keys,
            cells: (0..rows.len()).map(cells).collect(),
        });
    }
    all
}

#[derive(Serialize)]
struct PageTrouble<'a> {
    title: &'static str,
    tone: Tone,
    why: String,
    /// Positions among the page's cases.
    rows: Vec<usize>,
    replay: Option<&'a str>,
}

fn page_troubles(records: &[Record]) -> Vec<PageTrouble<'_>> {
    let rows: HashMap<_, _> = records.iter().map(std::ptr::from_ref).zip(0..).collect();
    let troubles = Trouble::each(records).into_iter();
    Vec::from_iter(troubles.map(|Trouble { title, tone, why, cases }| PageTrouble {
        title,
        tone,
        why,
        rows: cases.iter().map(|&case| rows[&std::ptr::from_ref(case)]).collect(),
        replay: cases[0].replay.as_deref(),
    }))
}

#[derive(Serialize)]
struct PageWinner<'a> {
    op: &'a str,
    conclusion: String,
    /// Each function that loses somewhere, and how often.
    losers: Vec<(&'a str, usize)>,
}

impl<'a> PageWinner<'a> {
    fn of(op: &'a str, standings: &[Contestant<'a>]) -> Self {
        let losses = standings.iter().map(|it| (it.function, it.count(Finish::Lost)));
        Self {
            op,
            conclusion: conclusion(standings),
            losers: losses.filter(|it| it.1 > 0).collect(),
        }
    }
}

/// What the filters and the charts need of a record.
#[derive(Serialize)]
struct PageRow<'a> {
    id: &'a CaseKey,
    op: &'a str,
    contender: &'a str,
    function: &'a str,
    device: &'a str,
    place: Option<&'a Place<'a>>,
    tags: &'a [String],
    params: &'a [(String, String)],
    rank: Option<Rank>,
    status: Status,
    cache: Cache,
    time: Option<[f64; 3]>,
    bytes: Option<u64>,
    /// Stored entries of all sparse inputs.
    nnz: Option<usize>,
    gbps: Option<f64>,
    gflops: Option<f64>,
    share: Option<f64>,
    roof: Option<&'a Roof>,
    versus: Option<Judged>,
    /// The contender that `versus` is against.
    baseline: Option<&'a str>,
    scaling: Option<Scaling>,
    change: Option<Judged>,
    differs: bool,
    is_fragile: bool,
    reason: Option<&'a str>,
    cause: Option<&'a str>,
    explanation: Option<String>,
    notes: Vec<String>,
}

/// A comparison, and its verdict in words.
#[derive(Serialize)]
struct Judged {
    #[serde(flatten)]
    comparison: Comparison,
    text: String,
}

impl From<Comparison> for Judged {
    fn from(comparison: Comparison) -> Self {
        Self { comparison, text: verdict_text(comparison) }
    }
}

impl<'a> PageRow<'a> {
    fn of(record: &'a Record, place: Option<&'a Place<'a>>) -> Self {
        let sparse = record.inputs.values().filter_map(|input| input.sparse.as_ref());
        Self {
            id: &record.id,
            op: &record.op,
            contender: &record.contender,
            function: record.function(),
            device: &record.device,
            place,
            tags: &record.tags,
            params: &record.id.params,
            rank: record.rank(),
            status: record.status,
            cache: record.cache,
            time: record.sound_time().map(|time| [time.median, time.low, time.high]),
            bytes: record.bytes,
            nnz: sparse.map(|input| input.nnz).reduce(usize::saturating_add),
            gbps: record.gbps(),
            gflops: record.gflops(),
            share: share(record),
            roof: record.roof.as_ref(),
            versus: record.versus.as_ref().map(|versus| versus.comparison.into()),
            baseline: record.versus.as_ref().map(|versus| &versus.id.contender[..]),
            scaling: record.scaling,
            change: record.judged_change().map(Judged::from),
            differs: record.output_mismatch().is_some(),
            is_fragile: !record.fragile.is_empty(),
            reason: record.reason.as_deref(),
            cause: record.likeliest_cause.as_deref(),
            explanation: record.explanation.as_ref().map(|it| explanation(it, &Style::FILE)),
            notes: record.notes.iter().map(ToString::to_string).collect(),
        }
    }
}

pub(crate) fn html(results: &Results) -> String {
    let standings = Contestant::by_op(&results.cases);
    let places = standings.values().flatten().flat_map(|standing| &standing.places);
    let places: HashMap<_, _> =
        places.map(|place| (std::ptr::from_ref(place.record), place)).collect();
    let row = |record| PageRow::of(record, places.get(&std::ptr::from_ref(record)).copied());
    let page = Page {
        target: &results.target,
        machine: heading(results),
        counts: counts(results, &Style::FILE),
        workload: workload(results, &Style::FILE),
        uncompared: uncompared(results, &Style::FILE),
        columns: page_columns(results),
        compared_with: results.compared_with.as_deref(),
        tuning: all_best_variants(results),
        troubles: page_troubles(&results.cases),
        winners: standings.iter().map(|(op, all)| PageWinner::of(op, all)).collect(),
        cases: results.cases.iter().map(row).collect(),
    };
    // Without `<`, nothing in the data can end its element.
    let data = serde_json::to_string(&page).expect("it is plain data").replace('<', "\\u003c");
    let style = include_str!("page.css");
    format!(include_str!("page.html"), style = style, data = data, script = SCRIPTS.join("\n"))
}
