//! The rows of a workload file, in CSV or JSON Lines.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use crate::base::{Context, Result, bail, ensure, invalid, unique};

const MOST_ROWS: usize = 1_000_000;
const SEPARATORS: [u8; 3] = *b",;\t";

/// One row's cells as text, by the titles of their columns. Empty cells are left out.
pub(super) struct Cells {
    pub(super) all: Vec<(String, String)>,
    /// Whether the table comes from a place where a comma may mark the decimals.
    has_decimal_commas: bool,
}

/// People write `M` for `m`, and `Measured ns` for `measured_ns`.
pub(super) fn is_spelling_of(title: &str, name: &str) -> bool {
    let plain = |byte: u8| if b" -".contains(&byte) { b'_' } else { byte.to_ascii_lowercase() };
    title.bytes().map(plain).eq(name.bytes().map(plain))
}

impl Cells {
    pub(super) fn of_json(object: IndexMap<String, Value>) -> Self {
        let cell = |(title, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((title, text)),
            other => Some((title, other.to_string())),
        };
        Self { all: object.into_iter().filter_map(cell).collect(), has_decimal_commas: false }
    }

    /// The title and the text of the cell for `name`. A title that is one of the `others` is taken by that one.
    pub(super) fn find(&self, name: &str, others: &[&str]) -> Option<(&str, &str)> {
        let is_free = |title: &str| is_spelling_of(title, name) && !others.contains(&title);
        let exact = self.all.iter().find(|(title, _)| title == name);
        exact
            .or_else(|| self.all.iter().find(|(title, _)| is_free(title)))
            .map(|(title, text)| (&title[..], &text[..]))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.find(name, &[]).map(|(_, text)| text)
    }

    /// A number as Rust spells it. Other text stays as it is.
    pub(super) fn plain_number(&self, text: &str) -> Result<String> {
        let plain = if self.has_decimal_commas { text.replace(',', ".") } else { text.to_owned() };
        if plain.parse::<f64>().is_err() {
            return Ok(text.to_owned());
        }
        // A spreadsheet saves 1048576 as `1.05E+06` if it shows it so.
        ensure!(
            !text.contains("E+"),
            "`{text}` may have been rounded by a spreadsheet; write all its digits"
        );
        let is_grouped = plain.split_once('.').is_some_and(|(whole, rest)| {
            (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
        });
        ensure!(
            !(self.has_decimal_commas && is_grouped),
            "in `{text}`, the mark may part thousands or decimals; leave it out, or add a digit"
        );
        Ok(plain)
    }
}

/// Hands over each row that is not empty. An error gets the row's line.
pub(super) fn read_table(path: &Path, take: &mut dyn FnMut(Cells) -> Result<()>) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_json = extension == "jsonl";
    ensure!(
        is_json || extension == "csv" || extension == "tsv",
        "its name must end in .csv, .tsv, .jsonl or .gguf"
    );
    // Counted first, so that a file past the limit is refused before it is loaded.
    let file = BufReader::new(File::open(path).context("cannot read it")?);
    let lines = file.split(b'\n').map_while(io::Result::ok).take(MOST_ROWS + 2).count();
    ensure!(lines <= MOST_ROWS + usize::from(!is_json), "it has more than {MOST_ROWS} rows");
    let bytes = fs::read(path).context("cannot read it")?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let mut has_rows = false;
    let mut take_row = |line: u64, cells: Cells| {
        if cells.all.is_empty() {
            return Ok(());
        }
        has_rows = true;
        take(cells).context(format_args!("line {line}"))
    };
    if is_json { json_rows(bytes, &mut take_row) } else { csv_rows(bytes, &mut take_row) }?;
    ensure!(has_rows, "it has no rows");
    Ok(())
}

type TakeRow<'a> = &'a mut dyn FnMut(u64, Cells) -> Result<()>;

fn csv_rows(file: &[u8], take: TakeRow<'_>) -> Result<()> {
    // A spreadsheet may name its separator in a line of its own.
    let file = if file.starts_with(b"sep=") { file.get(5..).unwrap_or_default() } else { file };
    let titles = file.split(|&byte| byte == b'\n').find(|line| !line.trim_ascii().is_empty());
    let uses =
        |separator: &u8| titles.unwrap_or_default().iter().filter(|&it| it == separator).count();
    let separator = SEPARATORS.into_iter().rev().max_by_key(uses).expect("there are separators");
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
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .trim(csv::Trim::All)
        .flexible(true)
        .from_reader(file);
    let titles = reader.headers().map_err(explain)?.clone();
    let named = Vec::from_iter(titles.iter().filter(|title| !title.is_empty()));
    ensure!(
        unique(named.iter().copied()).len() == named.len(),
        "line 1: two columns have one name"
    );
    for record in reader.records() {
        let record = record.map_err(explain)?;
        let (line, mut all) = (record.position().map_or(0, line_of), Vec::new());
        for (at, cell) in record.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let Some(title) = titles.get(at).filter(|title| !title.is_empty()) else {
                bail!(
                    "line {line}: `{cell}` is in a column without a name; a value with a comma needs quotes"
                )
            };
            all.push((title.to_owned(), cell.to_owned()));
        }
        take(line, Cells { all, has_decimal_commas: separator != b',' })?;
    }
    Ok(())
}

fn json_rows(file: &[u8], take: TakeRow<'_>) -> Result<()> {
    let row = |text: io::Result<String>| -> Result<_> {
        let text = text.context("cannot read it")?;
        let text = text.trim_start_matches('\u{feff}').trim();
        let object: IndexMap<String, Value> =
            serde_json::from_str(if text.is_empty() { "{}" } else { text })
                .context("each line must be one JSON object")?;
        Ok(Cells::of_json(object))
    };
    file.lines()
        .zip(1..)
        .try_for_each(|(text, line)| take(line, row(text).context(format_args!("line {line}"))?))
}
