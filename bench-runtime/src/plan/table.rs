//! The rows of a workload file, in CSV or JSON Lines.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use crate::base::{Context, Result, bail, ensure, invalid, join, unique};

const MOST_ROWS: usize = 1_000_000;
/// The columns that are no parameters of an op's lists.
pub(super) const RESERVED: [&str; 5] = ["op", "calls", "phase", "dtype", "measured_ns"];

/// People write `Calls` and `Measured ns`. A parameter's name stays, as `M` and `m` may differ.
fn column_name(title: &str) -> &str {
    let spelled = title.replace([' ', '-'], "_");
    RESERVED.into_iter().find(|name| name.eq_ignore_ascii_case(&spelled)).unwrap_or(title)
}

#[derive(Debug, PartialEq)]
pub(super) struct TableRow {
    pub(super) line: u64,
    /// By column, as text. Empty cells are left out.
    pub(super) cells: IndexMap<String, String>,
}

pub(super) fn read_table(path: &Path) -> Result<Vec<TableRow>> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_csv = extension == "csv";
    ensure!(is_csv || extension == "jsonl", "its name must end in .csv or .jsonl");
    // Counted first, so that a file past the limit is refused before it is loaded.
    let file = BufReader::new(File::open(path).context("cannot read it")?);
    let lines = file.split(b'\n').map_while(io::Result::ok).take(MOST_ROWS + 2).count();
    ensure!(lines <= MOST_ROWS + usize::from(is_csv), "it has more than {MOST_ROWS} rows");
    let bytes = fs::read(path).context("cannot read it")?;
    let mut rows = if is_csv { csv_rows(&bytes) } else { json_rows(&bytes) }?;
    rows.retain(|row| !row.cells.is_empty());
    ensure!(!rows.is_empty(), "it has no rows");
    Ok(rows)
}

fn csv_rows(file: &[u8]) -> Result<Vec<TableRow>> {
    // A record's position is where the one before it ended, which may be some line breaks earlier.
    let line_of = |at: &csv::Position| {
        let breaks = file[at.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
        at.line() + breaks.filter(|&&byte| byte == b'\n').count() as u64
    };
    let explain = |error: csv::Error| match error.kind() {
        csv::ErrorKind::Utf8 { pos: Some(at), .. } => {
            invalid!("line {}: the text is not UTF-8; save the table as \"CSV UTF-8\"", line_of(at))
        }
        _ => invalid!("{error}"),
    };
    let mut reader =
        csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_reader(file);
    let titles = reader.headers().map_err(explain)?;
    let names = csv::StringRecord::from_iter(titles.iter().map(column_name));
    ensure!(
        names.iter().any(|name| name == "op"),
        "line 1: there is no column `op` among {}; columns must be parted by commas",
        join(names.iter().map(|name| format!("`{name}`")), ", ")
    );
    let named = Vec::from_iter(names.iter().filter(|name| !name.is_empty()));
    ensure!(
        unique(named.iter().copied()).len() == named.len(),
        "line 1: two columns have one name"
    );
    let row = |record: csv::Result<csv::StringRecord>| {
        let record = record.map_err(explain)?;
        let line = record.position().map_or(0, line_of);
        let mut cells = IndexMap::new();
        for (at, cell) in record.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let Some(name) = names.get(at).filter(|name| !name.is_empty()) else {
                bail!(
                    "line {line}: `{cell}` is in a column without a name; a value with a comma needs quotes"
                )
            };
            cells.insert(name.to_owned(), cell.to_owned());
        }
        Ok(TableRow { line, cells })
    };
    reader.records().map(row).collect()
}

fn json_rows(file: &[u8]) -> Result<Vec<TableRow>> {
    let row = |text: io::Result<String>| -> Result<_> {
        let text = text.context("cannot read it")?;
        let text = text.trim_start_matches('\u{feff}').trim();
        let object: IndexMap<String, Value> =
            serde_json::from_str(if text.is_empty() { "{}" } else { text })
                .context("each line must be one JSON object")?;
        let cell = |(key, value): (String, _)| match (column_name(&key).to_owned(), value) {
            (_, Value::Null) => None,
            (name, Value::String(text)) => Some((name, text)),
            (name, other) => Some((name, other.to_string())),
        };
        Ok(object.into_iter().filter_map(cell).collect())
    };
    let numbered = file.lines().zip(1..);
    numbered
        .map(|(text, line)| {
            Ok(TableRow { line, cells: row(text).context(format_args!("line {line}"))? })
        })
        .collect()
}
