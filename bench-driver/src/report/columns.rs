//! What an op's table says, whatever its layout.

use indexmap::IndexMap;

use super::cells::{is_cold, strip};
use super::footnotes::Footnotes;
use super::grid::{Align, Cell, GridColumn, Strip};
use super::metrics::columns;
use super::text::{Tone, counted};
use super::tuning::{best_variants, keep_the_best_few};
use super::verdicts::speed_up;
use crate::base::join;
use crate::results::{Record, Status, Sweep, Versus};

pub(super) struct OpTable<'a> {
    pub(super) op: &'a str,
    /// The cases that were not skipped, less the variants that there is no room for.
    pub(super) rows: Vec<&'a Record>,
    sweeps: Vec<Sweep<'a>>,
    /// Lines that count those variants.
    hidden: Vec<String>,
    skipped: IndexMap<&'a str, usize>,
    notes: Footnotes,
    shared: Vec<ParamValues<'a>>,
    varying: Vec<ParamValues<'a>>,
}

/// A parameter's name, and its value in each row.
type ParamValues<'a> = (&'a str, Vec<Option<&'a str>>);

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
            for (name, value) in &record.id.params {
                params.entry(&name[..]).or_insert_with(|| vec![None; rows.len()])[row] =
                    Some(&value[..]);
            }
        }
        let notes = Footnotes::of(&rows);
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
        let notable = columns().into_iter().filter(|(_, column)| (column.is_notable)(&self.rows));
        let marks = GridColumn::new(
            "",
            [strip(&self.rows, Align::Left, &|record| {
                Some(Cell::new(self.notes.marks(record), Tone::Doubtful))
            })],
        );
        notable
            .filter_map(|(_, column)| GridColumn::new(column.title, (column.strips)(&self.rows)))
            .chain(marks)
            .collect()
    }

    /// The verdict between the two fastest of each group, the best variants, the notes, and what is not shown.
    pub(super) fn footnotes(&self) -> impl Iterator<Item = String> {
        let skips =
            self.skipped.iter().map(|(why, &n)| format!("{} skipped: {why}", counted(n, "case")));
        let leads = (0..self.rows.len()).filter_map(|row| self.lead(row));
        let config = |record: &Record| {
            let row = self.rows.iter().position(|row| row.id.params == record.id.params);
            row.map(|row| self.config(row)).unwrap_or_default()
        };
        let best = self.sweeps.iter().flat_map(move |sweep| best_variants(sweep, &config));
        let left_out = self.hidden.iter().cloned().chain(skips);
        leads
            .chain(best)
            .chain(self.notes.lines())
            .chain(left_out)
            .map(|text| join(text.lines(), " "))
    }

    fn lead(&self, row: usize) -> Option<String> {
        let Versus { id, comparison } = self.rows[row].lead.as_ref()?;
        let (fastest, next) = (&self.rows[row].contender, &id.contender);
        let config =
            Some(self.config(row)).filter(|it| !it.is_empty()).map(|it| format!(" at {it}"));
        let cells = join(speed_up(*comparison).map(|cell| cell.text), " ");
        let link = if comparison.differs() { "over" } else { "and" };
        Some(format!("fastest{}: {fastest} {link} {next}, {cells}", config.unwrap_or_default()))
    }

    fn is_all_cold(&self) -> bool {
        let mut timed = self.rows.iter().filter(|record| record.time_ns.is_some()).peekable();
        timed.peek().is_some() && timed.all(|record| is_cold(record))
    }
}

fn pair(name: &str, value: Option<&str>) -> Option<String> {
    Some(format!("{name}={}", value?))
}
