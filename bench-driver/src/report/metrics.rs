//! The one table of what is reported of a case. The CSV, the terminal, Markdown and the page all read it.

use serde_json::{Value, json};

use super::accuracy::{check_cell, error_text, notable_error, ulps_text, weaknesses};
use super::cells::{self, Rows, percent, plain, strip};
use super::grid::Align::{Left, Point, Right};
use super::grid::Strip;
use super::verdicts::speed_up;
use crate::base::{duration, join, sort_by_key};
use crate::results::{Record, Results};

/// The titles of the columns that make way if the terminal is too narrow, in that order.
pub(super) const SPARE: [&str; 8] =
    ["ulps", "worst", "spread", "GB/s", "GFLOP/s", "limit", "cores", "allocs"];
/// These go last, after the speed-up's interval.
pub(super) const SPARE_AT_LAST: [&str; 3] = ["best so far", "vectors", "before"];
pub(super) const SPEED_UP: &str = "speed-up";

pub(super) struct Metric {
    /// Its column in the CSV, if it has one.
    pub(super) name: Option<&'static str>,
    /// Also what the page sorts by.
    pub(super) value: fn(&Record, &Results) -> Value,
    pub(super) column: Option<Column>,
}

/// How the tables for people show a metric.
#[derive(Clone, Copy)]
pub(super) struct Column {
    /// Lower ones stand further left.
    place: u8,
    pub(super) title: &'static str,
    pub(super) strips: fn(Rows) -> Vec<Strip>,
    /// Whether an op's rows are worth this column in the terminal and in Markdown. The page has room for all.
    pub(super) is_notable: fn(Rows) -> bool,
}

const fn field(name: &'static str, value: fn(&Record, &Results) -> Value) -> Metric {
    Metric { name: Some(name), value, column: None }
}

/// One that follows from the fields, so the CSV has no need of it.
const fn derived(value: fn(&Record, &Results) -> Value) -> Metric {
    Metric { name: None, value, column: None }
}

impl Metric {
    const fn shown(self, place: u8, title: &'static str, strips: fn(Rows) -> Vec<Strip>) -> Self {
        self.shown_if(|_| true, place, title, strips)
    }

    const fn shown_if(
        self,
        is_notable: fn(Rows) -> bool,
        place: u8,
        title: &'static str,
        strips: fn(Rows) -> Vec<Strip>,
    ) -> Self {
        Self { column: Some(Column { place, title, strips, is_notable }), ..self }
    }

    const fn on_the_page(
        self,
        place: u8,
        title: &'static str,
        strips: fn(Rows) -> Vec<Strip>,
    ) -> Self {
        self.shown_if(|_| false, place, title, strips)
    }
}

/// Those that have a column, from left to right.
pub(super) fn columns() -> Vec<(&'static Metric, Column)> {
    let mut all =
        Vec::from_iter(METRICS.iter().filter_map(|metric| Some((metric, metric.column?))));
    sort_by_key(&mut all, |(_, column)| column.place);
    all
}

fn any_group(rows: Rows, test: fn(Rows) -> bool) -> bool {
    rows.chunk_by(|a, b| a.params == b.params).any(test)
}

/// In the order of the CSV, whose readers may count columns. So a new one goes last.
#[rustfmt::skip]
pub(super) const METRICS: &[Metric] = &[
    field("id", |it, _| json!(it.id)),
    field("op", |it, _| json!(it.op)),
    field("contender", |it, _| json!(it.contender))
        .shown(0, "contender", |rows| plain(rows, Left, &|it| Some(it.contender.clone()))),
    field("device", |it, _| json!(it.device)),
    field("tags", |it, _| json!(it.tags.join(" "))),
    field("baseline", |it, _| json!(it.baseline)),
    field("status", |it, _| json!(it.status)),
    field("check", |it, _| json!(it.check)),
    derived(|it, _| json!(check_cell(it).map(|cell| cell.text)))
        .shown(90, "check", |rows| vec![strip(rows, Left, &check_cell)]),
    field("cache", |it, _| json!(it.cache)).shown_if(
        |rows| rows.iter().any(|it| it.time_ns.is_some() && !cells::is_cold(it)),
        14, "cache", |rows| plain(rows, Left, &|it| cells::is_cold(it).then(|| "cold".into()))),
    field("samples", |it, _| json!(it.samples)),
    field("median_ns", |it, _| json!(it.time_ns.map(|time| time.median)))
        .shown(10, "time", |rows| plain(rows, Point, &|it| Some(duration(it.time_ns?.median)))),
    field("low_ns", |it, _| json!(it.time_ns.map(|time| time.low))),
    field("high_ns", |it, _| json!(it.time_ns.map(|time| time.high))),
    derived(|it, _| json!(cells::spread(it))).shown(16, "spread", cells::spreads),
    field("mean_ns", |it, _| json!(it.time_ns.map(|time| time.mean))),
    field("std_ns", |it, _| json!(it.time_ns.map(|time| time.std))),
    field("min_ns", |it, _| json!(it.time_ns.map(|time| time.min))),
    field("max_ns", |it, _| json!(it.time_ns.map(|time| time.max))),
    field("bytes", |it, _| json!(it.bytes)),
    field("flops", |it, _| json!(it.flops)),
    field("gbps", |it, _| json!(it.gbps())).shown(20, "GB/s", |rows| cells::rates(rows, Record::gbps)),
    field("gflops", |it, _| json!(it.gflops())).shown(22, "GFLOP/s", |rows| cells::rates(rows, Record::gflops)),
    field("limit_gbps", |it, _| json!(it.limit.map(|limit| limit.gbps))),
    field("limit_share", |it, _| json!(it.limit.map(|limit| limit.share))),
    derived(|it, _| json!(cells::share(it))).shown(24, "limit", cells::limits),
    field("versus_id", |it, _| json!(it.versus.as_ref().map(|versus| &versus.id))),
    field("versus_ratio", |it, _| json!(it.versus.as_ref().map(|versus| versus.comparison.ratio))),
    field("versus_low", |it, _| json!(it.versus.as_ref().map(|versus| versus.comparison.low))),
    field("versus_high", |it, _| json!(it.versus.as_ref().map(|versus| versus.comparison.high))),
    field("versus_verdict", |it, _| json!(it.versus.as_ref().map(|versus| versus.comparison.verdict))),
    derived(|it, _| json!(it.versus.as_ref().map(|versus| versus.comparison.ratio.recip())))
        .shown(40, SPEED_UP, cells::speed_ups),
    field("change_ratio", |it, _| json!(it.change.map(|change| change.ratio))).shown(70, "change", cells::changes),
    field("change_low", |it, _| json!(it.change.map(|change| change.low))),
    field("change_high", |it, _| json!(it.change.map(|change| change.high))),
    field("change_verdict", |it, _| json!(it.change.map(|change| change.verdict))),
    field("reason", |it, _| json!(it.reason)),
    field("notes", |it, _| json!(join(&it.notes, "; "))),
    field("error_norm", |it, _| json!(it.error.as_ref().map(|error| error.norm)))
        .shown(80, "error", |rows| plain(rows, Right, &|it| Some(error_text(notable_error(it)?.norm)))),
    field("error_worst", |it, _| json!(it.error.as_ref().map(|error| error.worst)))
        .shown(82, "worst", |rows| plain(rows, Right, &|it| Some(error_text(notable_error(it)?.worst)))),
    field("error_against", |it, _| json!(it.error.as_ref().map(|error| &error.against))),
    field("fragile_causes", |it, _| json!(weaknesses(it))),
    field("output_change_norm", |it, _| json!(it.output_change.as_ref().map(|change| change.norm))),
    field("output_change_worst", |it, _| json!(it.output_change.as_ref().map(|change| change.worst))),
    field("output_mismatch", |it, _| json!(it.output_mismatch())),
    field("mean_call_ns", |it, _| json!(it.mean_call_ns))
        .shown(12, "mean", |rows| plain(rows, Point, &|it| it.mean_call_ns.map(duration))),
    field("cores_used", |it, _| json!(it.cores)).shown_if(
        |rows| any_group(rows, cells::cores_differ),
        30, "cores", |rows| plain(rows, Right, &|it| Some(format!("{:.1}", it.cores?)))),
    field("allocation_count", |it, _| json!(it.allocations.map(|all| all.count))).shown_if(
        |rows| any_group(rows, cells::allocations_differ),
        32, "allocs", |rows| plain(rows, Right, &|it| Some(it.allocations?.count.to_string()))),
    field("allocation_bytes", |it, _| json!(it.allocations.map(|all| all.bytes))),
    field("roof_name", |it, _| json!(it.roof.as_ref().map(|roof| &roof.name))),
    field("roof_share", |it, _| json!(it.roof.as_ref().map(|roof| roof.share))),
    field("impossible_time", |it, _| json!(it.impossible)),
    field("versus_placement", |it, _| json!(it.versus.as_ref().map(|versus| versus.comparison.placement))),
    field("change_placement", |it, _| json!(it.change.map(|change| change.placement))),
    field("lead_id", |it, _| json!(it.lead.as_ref().map(|lead| &lead.id))),
    field("lead_ratio", |it, _| json!(it.lead.as_ref().map(|lead| lead.comparison.ratio))),
    field("lead_verdict", |it, _| json!(it.lead.as_ref().map(|lead| lead.comparison.verdict))),
    derived(|it, _| json!(it.lead.as_ref().map(|lead| lead.comparison.ratio.recip())))
        .on_the_page(42, "over the second", |rows| cells::comparisons(rows, &|it| Some(speed_up(it.lead.as_ref()?.comparison)))),
    field("variant_of", |it, _| json!(it.variant.as_ref().map(|variant| &variant.of))),
    field("variant_rank", |it, _| json!(it.rank()))
        .on_the_page(64, "variant", |rows| plain(rows, Left, &|it| Some(it.rank()?.to_string()))),
    field("variant_over_best", |it, _| json!(it.over_best()))
        .on_the_page(66, "over the best", |rows| plain(rows, Right, &|it| Some(format!("{:+.1}%", 100.0 * (it.over_best()? - 1.0))))),
    field("scaling_speed_up", |it, _| json!(it.scaling.map(|scaling| scaling.speed_up)))
        .shown(60, "scaling", cells::scalings),
    field("scaling_efficiency", |it, _| json!(it.scaling.map(|scaling| scaling.efficiency)))
        .shown(62, "efficiency", |rows| plain(rows, Right, &|it| Some(percent(it.scaling?.efficiency)))),
    field("workload_calls", |it, _| json!(it.weight.map(|weight| weight.calls)))
        .on_the_page(50, "calls", |rows| plain(rows, Right, &|it| Some(it.weight?.calls.to_string()))),
    field("workload_share", |it, _| json!(it.weight.map(|weight| weight.share)))
        .on_the_page(52, "of its total", |rows| plain(rows, Right, &|it| Some(format!("{:.1}%", 100.0 * it.weight?.share?)))),
    field("scaling_low", |it, _| json!(it.scaling.and_then(|scaling| scaling.interval).map(|[low, _]| low))),
    field("scaling_high", |it, _| json!(it.scaling.and_then(|scaling| scaling.interval).map(|[_, high]| high))),
    field("change_coarse", |it, _| json!(it.change.map(|change| change.coarse))),
    field("uncompared_cause", |it, _| json!(it.uncompared.as_ref().map(|gap| gap.cause))),
    field("uncompared_reason", |it, _| json!(it.uncompared.as_ref().map(|gap| &gap.reason))),
    field("uncompared_waived", |it, run| json!(it.uncompared.as_ref().map(|_| run.is_waived(&it.id)))),
    field("error_ulps", |it, _| json!(it.error.as_ref().map(|error| error.ulps)))
        .shown(84, "ulps", |rows| plain(rows, Right, &|it| Some(ulps_text(notable_error(it)?.ulps?)))),
    field("audited_calls", |it, _| json!(it.audited_calls)),
    field("vector_bits", |it, _| json!(it.vector_bits)).shown_if(cells::widths_differ, 28, "vectors", cells::widths),
    field("vector_bits_before", |it, _| json!(it.vector_bits_before)),
    field("before_ns", |it, _| json!(it.time_before()))
        .shown(68, "before", |rows| plain(rows, Point, &|it| it.time_before().map(duration))),
    field("best_so_far_ns", |it, _| json!(it.best_time())).shown(72, "best so far", cells::bests),
    field("likeliest_cause", |it, _| json!(it.likeliest_cause)),
    field("relative_id", |it, _| json!(it.relative.as_ref().map(|versus| &versus.id))),
    field("relative_ratio", |it, _| json!(it.relative.as_ref().map(|versus| versus.comparison.ratio))),
    field("relative_low", |it, _| json!(it.relative.as_ref().map(|versus| versus.comparison.low))),
    field("relative_high", |it, _| json!(it.relative.as_ref().map(|versus| versus.comparison.high))),
    field("relative_verdict", |it, _| json!(it.relative.as_ref().map(|versus| versus.comparison.verdict))),
    derived(|it, _| json!(it.relative.as_ref().map(|versus| versus.comparison.ratio.recip())))
        .shown(44, "over the first", |rows| cells::comparisons(rows, &|it| Some(speed_up(it.relative.as_ref()?.comparison)))),
];
