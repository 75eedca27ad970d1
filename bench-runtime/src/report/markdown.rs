//! A comment for a pull request: counts, failures and changes first, then each op's table.

use super::columns::{OpTable, change};
use super::findings::findings_text;
use super::grid::{Cell, GridColumn};
use super::summary::{counts, failures, heading};
use super::text::{Style, Tone, printable};
use crate::base::{join, sort_by};
use crate::results::{Results, Verdict};

pub(crate) fn markdown(results: &Results) -> String {
    let mut blocks = vec![format!("## Benchmarks {}", literal(&results.target)).trim().to_owned()];
    blocks.extend(counts(results, &Style::FILE).lines().map(literal));
    let failures = failures(&results.cases, &Style::FILE);
    let findings = findings_text(results, &Style::FILE);
    for (title, text) in [("Findings", findings), ("Failures", failures)] {
        if !text.is_empty() {
            let fence = backticks_around(&text, 3);
            blocks.push(format!("### {title}\n\n{fence}text\n{}\n{fence}", text.trim_end()));
        }
    }
    blocks.extend(changes(results));
    blocks.extend(OpTable::each(&results.cases).flat_map(|table| op_blocks(&table)));
    blocks.push(format!("<sub>{}</sub>", join(heading(results).lines().map(literal), "; ")));
    blocks.join("\n\n") + "\n"
}

/// The cases that became slower or faster, the worst first.
fn changes(results: &Results) -> Option<String> {
    let changes = results.cases.iter().filter_map(|case| Some((&case.id, case.change?)));
    let has_moved = |verdict| matches!(verdict, Verdict::Slower | Verdict::Faster);
    let mut moved = Vec::from_iter(changes.filter(|(_, change)| has_moved(change.verdict)));
    sort_by(&mut moved, |(_, a), (_, b)| b.ratio.total_cmp(&a.ratio));
    let rows =
        join(moved.iter().map(|(id, it)| row([in_table(id), cell(change(*it).iter())])), "\n");
    (!rows.is_empty()).then(|| format!("### Changes\n\n| case | change |\n| :-- | :-- |\n{rows}"))
}

fn op_blocks(table: &OpTable) -> impl Iterator<Item = String> + use<> {
    let title = format!("### {}", literal(format!("{} {}", table.op, table.shared()).trim_end()));
    let columns: Vec<GridColumn> = [table.param_columns(), table.result_columns()].concat();
    let mut lines = vec![];
    if !columns.is_empty() {
        lines.push(row(columns.iter().map(|column| in_table(&column.title))));
        lines.push(row(columns.iter().map(|c| if c.is_numeric() { "--:" } else { ":--" }.into())));
        lines.extend((0..table.rows.len()).map(|i| row(columns.iter().map(|c| cell(c.cells(i))))));
    }
    let footnotes: Vec<_> = table.footnotes().map(|note| format!("- {}", literal(&note))).collect();
    [title, lines.join("\n"), footnotes.join("\n")].into_iter().filter(|block| !block.is_empty())
}

fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |", join(cells, " | "))
}

fn cell<'a>(parts: impl Iterator<Item = &'a Cell>) -> String {
    let parts = parts.map(|Cell { text, tone }| match tone {
        Tone::Bad => format!("**{}**", in_table(text)),
        _ => in_table(text),
    });
    join(parts, " ")
}

fn in_table(text: &str) -> String {
    literal(text).replace('|', "\\|")
}

/// Puts each word that could be markup in a code span. Unlike backslashes, that also stops
/// GitHub from making links of addresses, `@names` and `#numbers`.
fn literal(text: &str) -> String {
    let text = printable(text);
    let words = text.split_whitespace().map(|word| {
        if is_inert(word) {
            return word.to_owned();
        }
        let ticks = backticks_around(word, 1);
        let padding = if word.contains('`') { " " } else { "" };
        format!("{ticks}{padding}{word}{padding}{ticks}")
    });
    join(words, " ")
}

fn is_inert(word: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || "_,.;+-/=%()[]'\"×±".contains(c);
    // An underscore between letters or digits is no emphasis.
    let is_inside = |(at, _): (usize, &str)| {
        word[..at].ends_with(char::is_alphanumeric)
            && word[at + 1..].starts_with(char::is_alphanumeric)
    };
    word.trim_end_matches(':').chars().all(is_plain)
        && word.match_indices('_').all(is_inside)
        && !["](", "]:", "www."].iter().any(|markup| word.contains(markup))
}

/// A run of backticks that is longer than any in the text.
fn backticks_around(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::examples::fixture;

    #[test]
    fn what_matters_comes_first() {
        insta::assert_snapshot!(markdown(&fixture()));
    }

    #[test]
    fn names_and_values_stay_text() {
        for (text, expected) in [
            ("eight_lanes [1,2] -0.5", "eight_lanes [1,2] -0.5"),
            ("a|b\nc", r"`a\|b\nc`"),
            ("<script> &lt; _a_ *b*", "`<script>` `&lt;` `_a_` `*b*`"),
            ("[a](b) @name #1", "`[a](b)` `@name` `#1`"),
            ("`x`", "`` `x` ``"),
        ] {
            assert_eq!(in_table(text), expected);
        }
        let mut results = fixture();
        results.cases[4].reason = Some("```\n<b>".into());
        assert!(markdown(&results).contains("````text\nFAILED"));
    }
}
