//! A comment for a pull request: counts, failures, changes and winners first, then each op's table.

use indexmap::IndexMap;
use opbench_runtime::measure::Verdict;

use super::budget::{ReportPart, share};
use super::columns::OpTable;
use super::findings::{finding, finding_counts};
use super::grid::{Cell, GridColumn};
use super::summary::{counts, heading, with_change};
use super::text::{Style, Tone, counted, printable};
use super::troubles::Trouble;
use super::uncompared::uncompared;
use super::verdicts::change;
use super::winners::winners;
use super::workload::workload;
use crate::base::join;
use crate::results::Results;

/// GitHub refuses a comment with more characters.
pub(crate) const GITHUB_COMMENT_LIMIT: usize = 65_536;
const ROOM_FOR_OMISSIONS: usize = 400;

/// The summary has the first claim on the `limit`, and the tables get the rest.
pub(crate) fn markdown(results: &Results, limit: usize) -> String {
    let title = format!("## Benchmarks {}", literal(&results.target)).trim().to_owned() + "\n\n";
    let machine = format!("<sub>{}</sub>\n", join(heading(results).lines().map(literal), "; "));
    let mut summary = summary(results);
    let mut tables = Vec::from_iter(OpTable::each(&results.cases).map(|table| op_section(&table)));
    let frame = title.len() + machine.len();
    if frame + summary.iter().chain(&tables).map(ReportPart::len).sum::<usize>() > limit {
        let room = share(&mut summary, limit.saturating_sub(frame + ROOM_FOR_OMISSIONS));
        tables.iter_mut().fold(room, |room, table| room - table.cut_to(room));
    }
    let sections = || summary.iter().chain(&tables);
    let text = |sections: &[ReportPart]| {
        String::from_iter(sections.iter().flat_map(ReportPart::parts).cloned())
    };
    [title, text(&summary), omissions(sections(), limit), text(&tables), machine].concat()
}

fn summary(results: &Results) -> Vec<ReportPart> {
    let style = &Style::FILE;
    let findings = results.findings.as_ref();
    let counts = counts(results, style) + &finding_counts(results, style);
    let entries = counts.lines().map(|line| literal(line) + "\n\n").collect();
    let winners = winners(results)
        .into_iter()
        .map(|(op, it)| format!("- {}\n", literal(&format!("{op}: {it}"))));
    let changes = |title, unit, verdict| {
        let cases = with_change(results, verdict);
        let count = 2 + usize::from(cases.iter().any(|(case, _)| case.likeliest_cause.is_some()));
        let first = |cells: [String; 3]| row(cells.into_iter().take(count));
        let rows = cases.into_iter().map(|(case, it)| {
            let cause = case.likeliest_cause.as_deref().unwrap_or_default().replace('`', "");
            first([in_table(&case.id.to_string()), cell(change(it).iter()), in_table(&cause)])
        });
        let head = [["case", "change", "likeliest cause"], [":--"; 3]]
            .map(|it| first(it.map(String::from)));
        titled(title, unit, &head.concat(), rows.collect(), "")
    };
    vec![
        ReportPart { unit: "count line", entries, ..ReportPart::default() },
        fenced("Findings", "finding", findings.into_iter().flatten().map(|it| finding(it, style))),
        fenced(
            "Failures",
            "failure",
            Trouble::each(&results.cases).iter().map(|it| it.text(style)),
        ),
        fenced(
            "Not compared",
            "uncompared case",
            uncompared(results, style).split_inclusive('\n').map(str::to_owned),
        ),
        changes("Regressions", "regression", Verdict::Slower),
        fenced(
            "Totals",
            "workload line",
            workload(results, style).split_inclusive('\n').map(str::to_owned),
        ),
        titled("Winners", "winner", "", winners.collect(), ""),
        changes("Improvements", "improvement", Verdict::Faster),
    ]
}

/// Nothing, if there are no entries.
fn titled(
    title: &str,
    unit: &'static str,
    before: &str,
    entries: Vec<String>,
    after: &str,
) -> ReportPart {
    if entries.is_empty() {
        return ReportPart::default();
    }
    let (opening, closing) = (format!("### {title}\n\n{before}"), format!("{after}\n"));
    ReportPart { unit, opening, entries, closing, left_out: 0 }
}

fn fenced(title: &str, unit: &'static str, entries: impl Iterator<Item = String>) -> ReportPart {
    let mut entries = Vec::from_iter(entries);
    // The blank line that parts an entry from the next.
    entries.last_mut().map(String::pop);
    let fence = backticks_around(&entries.concat(), 3);
    titled(title, unit, &format!("{fence}text\n"), entries, &format!("{fence}\n"))
}

fn omissions<'a>(sections: impl Iterator<Item = &'a ReportPart>, limit: usize) -> String {
    let mut counts = IndexMap::<_, usize>::new();
    for section in sections.filter(|section| section.left_out > 0) {
        *counts.entry(section.unit).or_default() += section.left_out;
    }
    if counts.is_empty() {
        return String::new();
    }
    let what = join(counts.iter().map(|(unit, &count)| counted(count, unit)), ", ");
    format!(
        "**Left out** to stay within {limit} characters: {what}. `--html` and `--json` have all.\n\n"
    )
}

fn op_section(table: &OpTable) -> ReportPart {
    let title = literal(format!("{} {}", table.op, table.shared()).trim_end());
    let mut section = ReportPart {
        unit: "table row",
        opening: format!("### {title}\n\n"),
        ..ReportPart::default()
    };
    let columns: Vec<GridColumn> = [table.param_columns(), table.result_columns()].concat();
    if !columns.is_empty() {
        section.opening += &row(columns.iter().map(|column| in_table(&column.title)));
        section.opening +=
            &row(columns.iter().map(|c| if c.is_numeric() { "--:" } else { ":--" }.into()));
        section
            .entries
            .extend((0..table.rows.len()).map(|i| row(columns.iter().map(|c| cell(c.cells(i))))));
        section.closing += "\n";
    }
    let footnotes =
        String::from_iter(table.footnotes().map(|note| format!("- {}\n", literal(&note))));
    if !footnotes.is_empty() {
        section.closing += &(footnotes + "\n");
    }
    section
}

fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("| {} |\n", join(cells, " | "))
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
    use crate::results::Status;
    use crate::results::examples::{fixture, group};

    #[test]
    fn what_matters_comes_first() {
        insta::assert_snapshot!(markdown(&fixture(), GITHUB_COMMENT_LIMIT));
    }

    #[test]
    fn a_long_report_keeps_its_summary_and_says_what_it_lacks() {
        let mut results = fixture();
        results.cases.extend((0..2000).flat_map(|n| group("dot", &format!("n={n}"), 8, 9.0, 0.5)));
        for (n, case) in results.cases.iter_mut().enumerate().skip(3005) {
            (case.status, case.time_ns) = (Status::Failed, None);
            case.reason = Some(format!("é {n}"));
        }
        let whole = markdown(&results, usize::MAX);
        assert!(!whole.contains("Left out") && markdown(&results, whole.len()) == whole);
        for limit in [2000, 9000, GITHUB_COMMENT_LIMIT, whole.len() - 1] {
            let text = markdown(&results, limit);
            assert!((limit * 3 / 4..=limit).contains(&text.len()), "{limit}: {text}");
            for part in
                ["4005 cases", "FAILED spmv", "**+10.0%**", "fast wins 1500 of 1500", "</sub>"]
            {
                assert!(text.contains(part), "{part} in {text}");
            }
            assert_eq!(text.matches("```").count(), 2);
            let rows = |text: &str| {
                text.matches("| ±").count()
                    + text.matches("ERROR").count()
                    + text.matches("WRONG").count()
            };
            assert!(
                text.contains(&format!(" {} table rows.", rows(&whole) - rows(&text))),
                "{text}"
            );
        }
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
        assert!(markdown(&results, GITHUB_COMMENT_LIMIT).contains("````text\nFAILED"));
    }
}
