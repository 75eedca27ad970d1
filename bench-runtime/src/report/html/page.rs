//! Users' text enters the page only as JSON, and the scripts show it only through text nodes.

use serde::Serialize;

use crate::params::split_config;
use crate::report::accuracy::{notable_error, weaknesses};
use crate::report::summary::{counts, fragility, heading};
use crate::report::text::Style;
use crate::results::{Cache, Check, Comparison, Distance, OutputChange, Record, Results, Status};

const SCRIPTS: [&str; 5] = [
    include_str!("common.js"),
    include_str!("scales.js"),
    include_str!("charts.js"),
    include_str!("table.js"),
    include_str!("page.js"),
];

#[derive(Serialize)]
struct Page<'a> {
    target: &'a str,
    machine: String,
    counts: String,
    compared_with: Option<&'a str>,
    cases: Vec<PageRow<'a>>,
}

/// What the page shows of a record.
#[derive(Serialize)]
struct PageRow<'a> {
    id: &'a str,
    op: &'a str,
    contender: &'a str,
    tags: &'a [String],
    params: Vec<(&'a str, &'a str)>,
    status: Status,
    check: Check,
    cache: Cache,
    time: Option<[f64; 3]>,
    bytes: Option<u64>,
    /// Stored entries of all sparse inputs.
    nnz: Option<usize>,
    gbps: Option<f64>,
    gflops: Option<f64>,
    share: Option<f64>,
    versus: Option<Comparison>,
    change: Option<Comparison>,
    error: Option<&'a Distance>,
    output_change: Option<&'a OutputChange>,
    /// The causes, and then their reasons.
    fragile: Option<[String; 2]>,
    reason: Option<&'a str>,
    notes: &'a [String],
    replay: Option<&'a str>,
}

impl<'a> PageRow<'a> {
    fn of(record: &'a Record) -> Self {
        let sparse = record.inputs.values().filter_map(|input| input.sparse.as_ref());
        Self {
            id: &record.id,
            op: &record.op,
            contender: &record.contender,
            tags: &record.tags,
            params: split_config(record.config()),
            status: record.status,
            check: record.check,
            cache: record.cache,
            time: record.time_ns.map(|time| [time.median, time.low, time.high]),
            bytes: record.bytes,
            nnz: sparse.map(|input| input.nnz).reduce(usize::saturating_add),
            gbps: record.gbps(),
            gflops: record.gflops(),
            share: record.limit.map(|limit| limit.share),
            versus: record.versus.as_ref().map(|versus| versus.comparison),
            change: record.change,
            error: notable_error(record),
            output_change: record.output_change.as_ref(),
            fragile: (!record.fragile.is_empty()).then(|| [weaknesses(record), fragility(record)]),
            reason: record.reason.as_deref(),
            notes: &record.notes,
            replay: record.replay.as_deref(),
        }
    }
}

pub(crate) fn html(results: &Results) -> String {
    let page = Page {
        target: &results.target,
        machine: heading(results),
        counts: counts(results, &Style::FILE),
        compared_with: results.compared_with.as_deref(),
        cases: results.cases.iter().map(PageRow::of).collect(),
    };
    // Without `<`, nothing in the data can end its element.
    let data = serde_json::to_string(&page).expect("it is plain data").replace('<', "\\u003c");
    let style = include_str!("page.css");
    format!(include_str!("page.html"), style = style, data = data, script = SCRIPTS.join("\n"))
}
