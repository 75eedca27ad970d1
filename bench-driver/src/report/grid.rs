//! Text in columns that line up.

use console::measure_text_width;

use super::text::{Style, Tone, printable};
use crate::base::join;

const GAP: &str = "  ";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Align {
    Left,
    Right,
    /// On the decimal point.
    Point,
}

#[derive(Clone, Default)]
pub(super) struct Cell {
    pub(super) text: String,
    pub(super) tone: Tone,
}

impl Cell {
    pub(super) fn new(text: impl AsRef<str>, tone: Tone) -> Self {
        Self { text: printable(text.as_ref()), tone }
    }

    pub(super) fn plain(text: impl AsRef<str>) -> Self {
        Self::new(text, Tone::Plain)
    }
}

/// Cells that line up. A column has several strips if, say, a number comes with its interval.
#[derive(Clone)]
pub(super) struct Strip {
    align: Align,
    cells: Vec<Cell>,
    width: usize,
    /// For [`Align::Point`], the widest text before the point.
    whole_width: usize,
}

impl Strip {
    pub(super) fn new(align: Align, cells: impl Iterator<Item = Option<Cell>>) -> Self {
        let cells: Vec<_> = cells.map(Option::unwrap_or_default).collect();
        let widest = |width: &dyn Fn(&str) -> usize| {
            cells.iter().map(|cell| width(&cell.text)).max().unwrap_or(0)
        };
        let whole = |text: &str| if align == Align::Point { whole_width(text) } else { 0 };
        let width = widest(&whole) + widest(&|text| measure_text_width(text) - whole(text));
        Self { align, width, whole_width: widest(&whole), cells }
    }

    fn render(&self, row: usize, style: &Style) -> String {
        let Cell { text, tone } = &self.cells[row];
        let spare = self.width - measure_text_width(text);
        let before = match self.align {
            Align::Left => 0,
            Align::Right => spare,
            Align::Point => self.whole_width - whole_width(text),
        };
        " ".repeat(before) + &style.paint(text, *tone) + &" ".repeat(spare - before)
    }
}

fn whole_width(number: &str) -> usize {
    number.bytes().take_while(|byte| b"+-0123456789".contains(byte)).count()
}

#[derive(Clone)]
pub(super) struct GridColumn {
    pub(super) title: String,
    strips: Vec<Strip>,
}

impl GridColumn {
    /// `None` if every cell is empty.
    pub(super) fn new(title: &str, strips: impl IntoIterator<Item = Strip>) -> Option<Self> {
        let strips: Vec<_> = strips.into_iter().filter(|strip| strip.width > 0).collect();
        (!strips.is_empty()).then(|| Self { title: printable(title), strips })
    }

    pub(super) fn is_numeric(&self) -> bool {
        matches!(&self.strips[..], [strip] if strip.align != Align::Left)
    }

    /// Leaves a comparison only its ratio and its verdict.
    pub(super) fn drop_interval(&mut self) {
        let is_interval = |strip: &Strip| strip.cells.iter().any(|it| it.text.starts_with('['));
        let is_text = |cell: &Cell| !cell.text.is_empty() && !cell.text.starts_with('[');
        let Some(at) = self.strips.iter().position(is_interval) else { return };
        // A word that stood in place of the interval, such as `baseline`, joins the verdicts.
        let words = self.strips.remove(at).cells.into_iter().map(|it| Some(it).filter(is_text));
        let verdicts = std::mem::take(&mut self.strips[at].cells);
        self.strips[at] = Strip::new(Align::Left, words.zip(verdicts).map(|(a, b)| a.or(Some(b))));
    }

    /// The row's cells, without padding.
    pub(super) fn cells(&self, row: usize) -> impl Iterator<Item = &Cell> {
        self.strips.iter().map(move |strip| &strip.cells[row]).filter(|cell| !cell.text.is_empty())
    }

    fn width(&self) -> usize {
        let strips: usize = self.strips.iter().map(|strip| strip.width + 1).sum();
        (strips - 1).max(measure_text_width(&self.title))
    }

    fn pad(&self, text: &str) -> String {
        let spare = " ".repeat(self.width() - measure_text_width(text));
        if self.is_numeric() { spare + text } else { format!("{text}{spare}") }
    }
}

/// Columns side by side, indented under a heading.
pub(super) struct Grid<'a>(pub(super) Vec<&'a GridColumn>);

impl Grid<'_> {
    pub(super) fn width(&self) -> usize {
        self.0.iter().map(|column| GAP.len() + column.width()).sum()
    }

    pub(super) fn titles(&self, style: &Style) -> String {
        let rule = style.paint(&"─".repeat(self.width().saturating_sub(GAP.len())), Tone::Faint);
        self.line(|column| column.title.clone()) + GAP + &rule + "\n"
    }

    pub(super) fn row(&self, row: usize, style: &Style) -> String {
        self.line(|column| join(column.strips.iter().map(|strip| strip.render(row, style)), " "))
    }

    fn line(&self, text: impl Fn(&GridColumn) -> String) -> String {
        let cells = self.0.iter().map(|column| GAP.to_owned() + &column.pad(&text(column)));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    }
}
