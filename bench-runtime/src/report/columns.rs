//! What an op's table says, whatever its layout.

use indexmap::{IndexMap, IndexSet};

use super::accuracy::{check_cell, error_text, notable_error, output_cell};
use super::grid::{Align, Cell, GridColumn, Strip};
use super::resources::{allocations_differ, cores_differ, roof_cell, share_cell};
use super::text::{Tone, counted};
use super::tuning::{best_variants, keep_the_best_few};
use crate::base::{decimals, duration, join};
use crate::params::split_config;
use crate::results::{Cache, CodePlacement, Comparison, Record, Status, Sweep, Verdict, Versus};

pub(super) const CHANGE: &str = "change";

pub(super) struct OpTable<'a> {
    pub(super) op: &'a str,
    /// The cases that were not skipped, less the variants that there is no room for.
    pub(super) rows: Vec<&'a Record>,
    sweeps: Vec<Sweep<'a>>,
    /// Lines that count those variants.
    hidden: Vec<String>,
    skipped: IndexMap<&'a str, usize>,
    notes: IndexSet<&'a str>,
    shared: Vec<ParamValues<'a>>,
    varying: Vec<ParamValues<'a>>,
}

/// A parameter's name, and its value in each row.
type ParamValues<'a> = (&'a str, Vec<Option<&'a str>>);
/// A record's ratio, its interval and its verdict.
type ComparisonCells = dyn Fn(&Record) -> Option<[Cell; 3]>;

impl<'a> OpTable<'a> {
    pub(super) fn each(records: &'a [Record]) -> impl Iterator<Item = Self> {
        let mut ops = IndexMap::<&str, Vec<&Record>>::new();
        for record in records {
            ops.entry(&record.op).or_default().push(record);
        }
        ops.into_iter().map(|(op, records)| Self::new(op, records))
    }

    fn new(op: &'a str, mut rows: Vec<&'a Record>) -> Self {
        let mut skipped = IndexMap::new();
        for record in rows.extract_if(.., |record| record.status == Status::Skipped) {
            *skipped.entry(record.reason.as_deref().unwrap_or("no reason given")).or_default() += 1;
        }
        let sweeps = Sweep::each(rows.iter().copied());
        let hidden = keep_the_best_few(&mut rows);
        let mut params = IndexMap::new();
        for (row, record) in rows.iter().enumerate() {
            for (name, value) in split_config(record.config()) {
                params.entry(name).or_insert_with(|| vec![None; rows.len()])[row] = Some(value);
            }
        }
        let notes = rows.iter().flat_map(|record| &record.notes).map(String::as_str).collect();
        let (shared, varying) =
            params.into_iter().partition(|(_, values)| values.iter().all(|v| *v == values[0]));
        Self { op, rows, sweeps, hidden, skipped, notes, shared, varying }
    }

    pub(super) fn starts_group(&self, row: usize) -> bool {
        row == 0 || self.varying.iter().any(|(_, values)| values[row] != values[row - 1])
    }

    /// What holds for every row.
    pub(super) fn shared(&self) -> String {
        let shared = self.shared.iter();
        let mut facts: Vec<_> = shared.filter_map(|(name, values)| pair(name, values[0])).collect();
        facts.extend(self.is_all_cold().then(|| "(cold cache)".to_owned()));
        facts.join("  ")
    }

    /// The row's parameters that [`Self::shared`] leaves out.
    pub(super) fn config(&self, row: usize) -> String {
        join(self.varying.iter().filter_map(|(name, values)| pair(name, values[row])), " ")
    }

    pub(super) fn param_columns(&self) -> Vec<GridColumn> {
        let starts: Vec<_> = (0..self.rows.len()).map(|row| self.starts_group(row)).collect();
        let column = |(name, values): &ParamValues| {
            let numeric = values.iter().flatten().all(|value| value.parse::<f64>().is_ok());
            let align = if numeric { Align::Point } else { Align::Left };
            let cell = |row: usize| starts[row].then(|| Cell::plain(values[row].unwrap_or("-")));
            GridColumn::new(name, [Strip::new(align, (0..values.len()).map(cell))])
        };
        self.varying.iter().filter_map(column).collect()
    }

    /// The contender and all that was found out about it.
    pub(super) fn result_columns(&self) -> Vec<GridColumn> {
        use Align::{Left, Point, Right};
        let plain = |title, align, text: &dyn Fn(&Record) -> Option<String>| {
            GridColumn::new(title, [self.strip(align, &|record| text(record).map(Cell::plain))])
        };
        let all_cold = self.is_all_cold();
        let columns = [
            plain("contender", Left, &|record| Some(record.contender.clone())),
            plain("time", Point, &|record| Some(duration(record.time_ns?.median))),
            plain("mean", Point, &|record| record.mean_call_ns.map(duration)),
            plain("cache", Left, &|record| (is_cold(record) && !all_cold).then(|| "cold".into())),
            GridColumn::new("spread", [self.strip(Right, &spread)]),
            self.rate_column("GB/s", Record::gbps),
            self.rate_column("GFLOP/s", Record::gflops),
            GridColumn::new(
                "limit",
                [self.strip(Right, &share_cell), self.strip(Left, &roof_cell)],
            ),
            plain("cores", Right, &|record| Some(format!("{:.1}", record.cores?)))
                .filter(|_| self.any_group(cores_differ)),
            plain("allocs", Right, &|record| Some(record.allocations?.count.to_string()))
                .filter(|_| self.any_group(allocations_differ)),
            self.speed_up_column(),
            plain("scaling", Point, &|record| Some(format!("{:.2}×", record.scaling?.speed_up))),
            plain("efficiency", Right, &|record| {
                Some(format!("{:.0}%", 100.0 * record.scaling?.efficiency))
            }),
            self.change_column(),
            plain("error", Right, &|record| Some(error_text(notable_error(record)?.norm))),
            plain("worst", Right, &|record| Some(error_text(notable_error(record)?.worst))),
            GridColumn::new("check", [self.strip(Left, &check_cell)]),
            GridColumn::new("", [self.strip(Left, &|record| Some(self.note_marks(record)))]),
        ];
        columns.into_iter().flatten().collect()
    }

    /// The verdict between the two fastest of each group, the best variants, the notes, and what is not shown.
    pub(super) fn footnotes(&self) -> impl Iterator<Item = String> {
        let notes = self.notes.iter().zip(1..).map(|(note, number)| format!("[{number}] {note}"));
        let skips =
            self.skipped.iter().map(|(why, &n)| format!("{} skipped: {why}", counted(n, "case")));
        let leads = (0..self.rows.len()).filter_map(|row| self.lead(row));
        let config = |record: &Record| {
            let row = self.rows.iter().position(|row| row.config() == record.config());
            row.map(|row| self.config(row)).unwrap_or_default()
        };
        let best = self.sweeps.iter().flat_map(move |sweep| best_variants(sweep, &config));
        let left_out = self.hidden.iter().cloned().chain(skips);
        leads.chain(best).chain(notes).chain(left_out).map(|text| join(text.lines(), " "))
    }

    fn lead(&self, row: usize) -> Option<String> {
        let Versus { id, comparison } = self.rows[row].lead.as_ref()?;
        let (ours, theirs) = (&self.rows[row].contender[..], id.split('/').nth(1)?);
        // Other placements of the code may have reversed the two.
        let (fastest, next, comparison) = match comparison.verdict {
            Verdict::Slower => (theirs, ours, comparison.reversed()),
            _ => (ours, theirs, *comparison),
        };
        let config =
            Some(self.config(row)).filter(|it| !it.is_empty()).map(|it| format!(" at {it}"));
        let cells = join(speed_up(comparison).map(|cell| cell.text), " ");
        Some(format!("fastest{}: {fastest} over {next}, {cells}", config.unwrap_or_default()))
    }

    fn any_group(&self, test: fn(&[&Record]) -> bool) -> bool {
        self.rows.chunk_by(|a, b| a.params == b.params).any(test)
    }

    fn is_all_cold(&self) -> bool {
        let mut timed = self.rows.iter().filter(|record| record.time_ns.is_some()).peekable();
        timed.peek().is_some() && timed.all(|record| is_cold(record))
    }

    fn strip(&self, align: Align, cell: &dyn Fn(&Record) -> Option<Cell>) -> Strip {
        Strip::new(align, self.rows.iter().map(|record| cell(record)))
    }

    fn rate_column(&self, title: &str, rate: fn(&Record) -> Option<f64>) -> Option<GridColumn> {
        let rates = || self.rows.iter().map(|record| rate(record));
        let shared = rates().flatten().map(|rate| decimals(rate, 3)).max()?.min(2);
        let cell = |rate: f64| match decimals(rate, 1) {
            needed @ ..=3 => Cell::plain(format!("{rate:.*}", shared.max(needed))),
            _ => Cell::plain(format!("{rate:.0e}")),
        };
        GridColumn::new(title, [Strip::new(Align::Point, rates().map(|rate| rate.map(cell)))])
    }

    fn speed_up_column(&self) -> Option<GridColumn> {
        self.rows.iter().find(|record| record.versus.is_some())?;
        let strips = self.comparison_strips(&|record| match &record.versus {
            Some(versus) => Some(speed_up(versus.comparison)),
            None => (record.baseline && record.time_ns.is_some())
                .then(|| [Cell::default(), Cell::new("baseline", Tone::Faint), Cell::default()]),
        });
        GridColumn::new("speed-up", strips)
    }

    /// The change in time, and beside its verdict the change in the output.
    fn change_column(&self) -> Option<GridColumn> {
        let [value, interval, verdict] =
            self.comparison_strips(&|record| record.change.map(change));
        GridColumn::new(CHANGE, [value, interval, verdict, self.strip(Align::Left, &output_cell)])
    }

    fn comparison_strips(&self, cells: &ComparisonCells) -> [Strip; 3] {
        let rows: Vec<_> = self.rows.iter().map(|record| cells(record)).collect();
        let part = |at: usize| rows.iter().map(move |cells| Some(cells.as_ref()?[at].clone()));
        let aligns = [Align::Point, Align::Left, Align::Left];
        [0, 1, 2].map(|at| Strip::new(aligns[at], part(at)))
    }

    fn note_marks(&self, record: &Record) -> Cell {
        let numbers = record.notes.iter().filter_map(|note| self.notes.get_index_of(note.as_str()));
        Cell::new(numbers.map(|i| format!("[{}]", i + 1)).collect::<String>(), Tone::Doubtful)
    }
}

fn pair(name: &str, value: Option<&str>) -> Option<String> {
    Some(format!("{name}={}", value?))
}

fn is_cold(record: &Record) -> bool {
    record.cache == Cache::Cold && record.time_ns.is_some()
}

/// Half the width of the median's interval.
fn spread(record: &Record) -> Option<Cell> {
    let time = record.time_ns?;
    let percent = 50.0 * (time.high - time.low) / time.median;
    let tone = if percent > 5.0 { Tone::Doubtful } else { Tone::Faint };
    percent.is_finite().then(|| Cell::new(format!("±{percent:.1}%"), tone))
}

fn speed_up(of: Comparison) -> [Cell; 3] {
    let [value, low, high] = [of.ratio, of.high, of.low].map(f64::recip);
    let places = decimals(value, if value < 1.0 { 2 } else { 3 });
    comparison(format!("{value:.places$}×"), format!("{low:.places$}, {high:.places$}"), of)
}

/// The change in time, in percent.
pub(super) fn change(of: Comparison) -> [Cell; 3] {
    let [value, low, high] = [of.ratio, of.low, of.high].map(|ratio| (ratio - 1.0) * 100.0);
    let places = usize::from(low.abs().max(high.abs()) < 20.0);
    comparison(format!("{value:+.places$}%"), format!("{low:+.places$}, {high:+.places$}"), of)
}

fn comparison(value: String, interval: String, of: Comparison) -> [Cell; 3] {
    let tone = tone(of.verdict);
    let interval = Cell::new(format!("[{interval}]"), Tone::Faint);
    [Cell::new(value, tone), interval, Cell::new(verdict_text(of), tone)]
}

/// The verdict, with what qualifies it.
pub(super) fn verdict_text(of: Comparison) -> String {
    let basis = if of.median_ratio.is_some() { " on average" } else { "" };
    let placement = match of.placement {
        Some(CodePlacement::AsLinked) => " as linked",
        Some(CodePlacement::SameCode) if of.verdict == Verdict::Same => " code",
        _ => "",
    };
    format!("{}{basis}{placement}", of.verdict)
}

pub(super) fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Faster => Tone::Good,
        Verdict::Slower => Tone::Bad,
        Verdict::Same => Tone::Plain,
        Verdict::Unclear => Tone::Doubtful,
    }
}

#[cfg(test)]
#[test]
fn a_reversed_lead_names_the_faster_first() {
    let mut records = crate::results::examples::group("op", "n=1", 8, 100.0, 2.0);
    records[1].lead = records[1].versus.clone();
    let footnotes = Vec::from_iter(OpTable::each(&records).next().unwrap().footnotes());
    assert_eq!(footnotes, ["fastest: base over fast, 2.00× [1.90, 2.10] faster"]);
}
