//! How the metrics with more than one plain cell are laid out.

use std::collections::HashMap;

use opbench_runtime::plan::Cache;

use super::accuracy::output_cell;
use super::grid::{Align, Cell, Strip};
use super::text::Tone;
use super::verdicts;
use crate::base::{decimals, duration};
use crate::results::{Gap, Record};

/// Rivals whose cores differ by this much did not use the same number of threads.
const NOTABLE_CORES: f64 = 0.3;

pub(super) type Rows<'a> = &'a [&'a Record];

pub(super) fn strip(rows: Rows, align: Align, cell: &dyn Fn(&Record) -> Option<Cell>) -> Strip {
    Strip::new(align, rows.iter().map(|record| cell(record)))
}

pub(super) fn plain(
    rows: Rows,
    align: Align,
    text: &dyn Fn(&Record) -> Option<String>,
) -> Vec<Strip> {
    vec![strip(rows, align, &|record| text(record).map(Cell::plain))]
}

pub(super) fn is_cold(record: &Record) -> bool {
    record.cache == Cache::Cold && record.time_ns.is_some()
}

/// Half the width of the median's interval, in percent.
pub(super) fn spread(record: &Record) -> Option<f64> {
    record
        .time_ns
        .map(|time| 50.0 * (time.high - time.low) / time.median)
        .filter(|it| it.is_finite())
}

pub(super) fn spreads(rows: Rows) -> Vec<Strip> {
    let cell = |percent: f64| {
        Cell::new(
            format!("±{percent:.1}%"),
            if percent > 5.0 { Tone::Doubtful } else { Tone::Faint },
        )
    };
    vec![strip(rows, Align::Right, &|record| spread(record).map(cell))]
}

/// With the decimals that the smallest rate needs, up to two.
pub(super) fn rates(rows: Rows, rate: fn(&Record) -> Option<f64>) -> Vec<Strip> {
    let shared = rows
        .iter()
        .filter_map(|it| rate(it))
        .map(|rate| decimals(rate, 3))
        .max()
        .unwrap_or(0)
        .min(2);
    let text = |rate: f64| match decimals(rate, 1) {
        needed @ ..=3 => format!("{rate:.*}", shared.max(needed)),
        _ => format!("{rate:.0e}"),
    };
    plain(rows, Align::Point, &|record| rate(record).map(text))
}

/// Of the nearer roof, or else of the bandwidth alone.
pub(super) fn share(record: &Record) -> Option<f64> {
    record.roof.as_ref().map(|roof| roof.share).or(record.limit.map(|limit| limit.share))
}

pub(super) fn limits(rows: Rows) -> Vec<Strip> {
    let roof = |record: &Record| match record.impossible {
        true => Some(Cell::new("IMPOSSIBLE", Tone::Bad)),
        false => Some(Cell::new(&record.roof.as_ref()?.name, Tone::Faint)),
    };
    [
        plain(rows, Align::Right, &|record| share(record).map(percent)),
        vec![strip(rows, Align::Left, &roof)],
    ]
    .concat()
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub(super) fn speed_ups(rows: Rows) -> Vec<Strip> {
    let has_any = rows.iter().any(|record| record.versus.is_some());
    comparisons(rows, &|record| match &record.versus {
        Some(versus) => Some(verdicts::speed_up(versus.comparison)),
        None => (has_any && record.baseline && record.time_ns.is_some())
            .then(|| [Cell::default(), Cell::new("baseline", Tone::Faint), Cell::default()]),
    })
}

pub(super) fn scalings(rows: Rows) -> Vec<Strip> {
    comparisons(rows, &|record| {
        let scaling = record.scaling?;
        let [low, high] = scaling.interval.unwrap_or_default();
        let [value, interval] = verdicts::factor([scaling.speed_up, low, high]);
        let interval = scaling.interval.map(|_| Cell::new(interval, Tone::Faint));
        Some([Cell::plain(value), interval.unwrap_or_default(), Cell::default()])
    })
}

/// The change in time or why there is none, and beside that the change in the output.
pub(super) fn changes(rows: Rows) -> Vec<Strip> {
    let gap = |record: &Record| {
        let cell = match record.uncompared.as_ref()?.cause {
            Gap::Added => Cell::new("added", Tone::Faint),
            _ => Cell::new("NOT MEASURED", Tone::Bad),
        };
        Some([Cell::default(), Cell::default(), cell])
    };
    let times =
        comparisons(rows, &|record| record.change.map(verdicts::change).or_else(|| gap(record)));
    [times, vec![strip(rows, Align::Left, &output_cell)]].concat()
}

/// A ratio, its interval and its verdict.
pub(super) fn comparisons(rows: Rows, cells: &dyn Fn(&Record) -> Option<[Cell; 3]>) -> Vec<Strip> {
    let aligns = [Align::Point, Align::Left, Align::Left].into_iter().enumerate();
    aligns
        .map(|(at, align)| strip(rows, align, &|record| Some(cells(record)?[at].clone())))
        .collect()
}

pub(super) fn cores_differ(group: Rows) -> bool {
    let cores = || group.iter().filter_map(|record| record.cores);
    cores().fold(f64::MIN, f64::max) - cores().fold(f64::MAX, f64::min) > NOTABLE_CORES
}

pub(super) fn allocations_differ(group: Rows) -> bool {
    let counts = || group.iter().filter_map(|record| Some(record.allocations?.count));
    counts().min() != counts().max()
}

/// Whether the rivals of a group differ in the width of their vectors, or the forms or builds of one case.
pub(super) fn widths_differ(rows: Rows) -> bool {
    let mut widths = HashMap::new();
    rows.iter().any(|record| {
        let mut own = [record.vector_bits, record.vector_bits.and(record.vector_bits_before)]
            .into_iter()
            .flatten();
        own.any(|width| *widths.entry(record.case().group()).or_insert(width) != width)
    })
}

pub(super) fn widths(rows: Rows) -> Vec<Strip> {
    plain(rows, Align::Left, &|record| {
        let now = record.vector_bits?;
        let before = record.vector_bits_before.filter(|&it| it != now);
        Some(before.map_or(now.to_string(), |before| format!("{now}, was {before}")))
    })
}

/// The time of the best build, if this one is slower, and which build that is.
pub(super) fn bests(rows: Rows) -> Vec<Strip> {
    let time =
        |record: &Record| record.best_so_far.as_ref()?.ratio.and(record.best_time()).map(duration);
    let which = |record: &Record| {
        let best = record.best_so_far.as_ref()?;
        let level = if best.ratio.is_none() { "level with " } else { "" };
        Some(match best.builds_ago {
            0 => Cell::new("this build", Tone::Good),
            1 => Cell::new(format!("{level}the last"), Tone::Faint),
            ago => Cell::new(format!("{level}{ago} builds ago"), Tone::Faint),
        })
    };
    [plain(rows, Align::Point, &time), vec![strip(rows, Align::Left, &which)]].concat()
}
