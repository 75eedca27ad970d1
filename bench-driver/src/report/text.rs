//! Users' text, made fit to print.

use console::measure_text_width;
use serde::Serialize;

/// How text for a terminal is laid out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Style {
    pub(crate) width: usize,
    pub(crate) color: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Doubtful,
    Bad,
}

impl Style {
    /// For files: no colour, and no line is wrapped.
    pub(super) const FILE: Self = Self { width: usize::MAX, color: false };

    pub(super) fn paint(&self, text: &str, tone: Tone) -> String {
        let style = console::Style::new().force_styling(self.color && !text.is_empty());
        let style = match tone {
            Tone::Plain => style,
            Tone::Strong => style.bold(),
            Tone::Faint => style.dim(),
            Tone::Good => style.green(),
            Tone::Doubtful => style.yellow(),
            Tone::Bad => style.red().bold(),
        };
        style.apply_to(text).to_string()
    }

    /// Whole lines that fit the width, all but the first indented. Lines break at spaces, and
    /// within a word that is longer than a line, after a comma or a slash.
    pub(super) fn wrap(&self, text: &str, indent: usize, tone: Tone) -> String {
        let text = printable(text);
        let (mut lines, mut line) = (String::new(), String::new());
        for word in text.split_inclusive(' ') {
            let is_long = indent + measure_text_width(word.trim_end()) > self.width;
            for piece in word.split_inclusive(|c| is_long && matches!(c, ',' | '/')) {
                let width = measure_text_width(&line) + measure_text_width(piece.trim_end());
                if width > self.width && !line.trim().is_empty() {
                    lines += &(self.paint(line.trim_end(), tone) + "\n");
                    line = " ".repeat(indent);
                }
                line += piece;
            }
        }
        lines + &self.paint(line.trim_end(), tone) + "\n"
    }
}

/// The text with an escape for each character that would move the cursor or reorder the line.
pub(crate) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// `1 case`, `2 cases`.
pub(crate) fn counted(count: usize, what: &str) -> String {
    format!("{count} {what}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
#[test]
fn long_words_break_at_their_joints() {
    let wrapped = Style { width: 12, color: false }.wrap("a=[1,2] b=one/two/three", 2, Tone::Bad);
    assert_eq!(wrapped, "a=[1,2]\n  b=one/two/\n  three\n");
}
