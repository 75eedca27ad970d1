//! The terminal's tables, in the roomiest layout that fits.

use super::columns::OpTable;
use super::grid::{Grid, GridColumn};
use super::metrics::{SPARE, SPARE_AT_LAST, SPEED_UP};
use super::text::{Style, Tone};
use crate::results::Record;

/// One table for each op, each followed by an empty line.
pub(crate) fn table(records: &[Record], style: &Style) -> String {
    OpTable::each(records).map(|table| render(&table, style)).collect()
}

fn render(table: &OpTable, style: &Style) -> String {
    let mut text = style.wrap(&format!("{}  {}", table.op, table.shared()), 4, Tone::Strong);
    if !table.rows.is_empty() {
        let results = fitted(table.result_columns(), style.width);
        text += &block(table, &table.param_columns(), Grid(results.iter().collect()), style);
    }
    for footnote in table.footnotes() {
        text += &style.wrap(&format!("  {footnote}"), 6, Tone::Faint);
    }
    text + "\n"
}

/// A row stays on one line, so the columns that say least make way for the verdicts.
fn fitted(mut columns: Vec<GridColumn>, width: usize) -> Vec<GridColumn> {
    let is_too_wide = |columns: &[GridColumn]| Grid(columns.iter().collect()).width() > width;
    let make_way = |columns: &mut Vec<GridColumn>, titles: &[&str]| {
        for title in titles {
            if is_too_wide(columns) {
                columns.retain(|it| it.title != *title);
            }
        }
    };
    make_way(&mut columns, &SPARE);
    if is_too_wide(&columns) {
        columns.iter_mut().filter(|it| it.title == SPEED_UP).for_each(GridColumn::drop_interval);
    }
    make_way(&mut columns, &SPARE_AT_LAST);
    columns
}

/// Parameters get columns if there is room, and otherwise a line above their group.
fn block(table: &OpTable, params: &[GridColumn], results: Grid, style: &Style) -> String {
    let wide = Grid(params.iter().chain(results.0.iter().copied()).collect());
    let rows = 0..table.rows.len();
    if params.is_empty() || wide.width() <= style.width {
        return wide.titles(style) + &rows.map(|row| wide.row(row, style)).collect::<String>();
    }
    let indent = if results.width() + 2 <= style.width { "  " } else { "" };
    let mut text: String = results.titles(style).lines().flat_map(|l| [indent, l, "\n"]).collect();
    for row in rows {
        if table.starts_group(row) {
            text += &style.wrap(&format!("  {}", table.config(row)), 6, Tone::Strong);
        }
        text.extend([indent, &results.row(row, style)]);
    }
    text
}

#[cfg(test)]
mod tests {
    use opbench_runtime::measure::CodePlacement;
    use opbench_runtime::plan::{Cache, CaseKey};
    use opbench_runtime::protocol::Note;

    use super::*;
    use crate::results::examples::{case, fixture, group};
    use crate::results::{Check, Roof, Versus};

    const PLAIN: Style = Style { width: 100, color: false };

    #[test]
    fn parameters_get_columns_and_shared_ones_the_heading() {
        let mut records = [
            group("histogram", "n=16384,bins=2,dtype=i32", 65544, 24100.0, 0.08),
            group("histogram", "n=16384,bins=256,dtype=i32", 66560, 8200.0, 1.25),
            group("histogram", "n=16777216,bins=16,dtype=i32", 1 << 26, 1.1e7, 0.25),
        ]
        .concat();
        records[0].notes = vec![Note::Stored("drifted".into())];
        records[3].notes = vec![Note::Stored("drifted".into())];
        let skipped = Record { op: "histogram".into(), ..fixture().cases[2].clone() };
        records.extend([skipped.clone(), skipped]);
        insta::assert_snapshot!(table(&records, &PLAIN));
    }

    #[test]
    fn wide_configs_get_lines_of_their_own() {
        let fuzzed: String = (0..12).map(|i| format!(",size{i}={}", 1 << i)).collect();
        let path = "a/long/path/".repeat(9);
        let mut records = [
            group("cat", "shape=[1,1,1],count=2,dim=0", 16, 95.0, 0.2),
            group("cat", "shape=[64..=128,111,65],count=5,dim=0", 27_000_000, 3.9e6, 0.3),
            group("cat", &format!("file={path}m.mtx{fuzzed}"), 4096, 1.5e9, 1e-3),
        ];
        records[1].iter_mut().for_each(|record| record.cache = Cache::Cold);
        insta::assert_snapshot!(table(&records.concat(), &PLAIN));
    }

    #[test]
    fn changes_failures_and_cold_times_show() {
        insta::assert_snapshot!(table(&fixture().cases, &PLAIN));
    }

    #[test]
    fn what_explains_a_difference_shows() {
        let [base, mut fast] = group("gemm", "n=64", 49152, 9e3, 0.5);
        let mut next = Record { contender: "next".into(), ..fast.clone() };
        let (name, level) = ("f32".into(), "L2".into());
        fast.roof = Some(Roof {
            name,
            share: 0.8,
            threads: 2,
            level,
            gbps: 99.0,
            dtype: None,
            gflops: None,
        });
        fast.lead =
            fast.versus.clone().map(|it| Versus { id: CaseKey::parse("gemm/next/n=64"), ..it });
        (fast.cores, next.cores) = (Some(1.96), Some(1.0));
        next.mean_call_ns = Some(2e4);
        next.versus.iter_mut().for_each(|it| it.comparison.median_ratio = Some(0.1));
        fast.versus
            .iter_mut()
            .for_each(|it| it.comparison.placement = Some(CodePlacement::AsLinked));
        insta::assert_snapshot!(table(&[base, fast, next], &Style { width: 120, ..PLAIN }));
    }

    #[test]
    fn a_comparison_with_rivals_has_one_row_for_each_case_at_any_width() {
        let mut records = group("gemm", "n=64", 49152, 9e3, 0.5);
        let change = records[1].versus.as_ref().map(|it| it.comparison);
        records.iter_mut().for_each(|it| it.change = change);
        for width in [70, 80, 90, 100, 110, 120] {
            let text = table(&records, &Style { width, ..PLAIN });
            let rows = Vec::from_iter(text.lines().filter(|it| it.starts_with("  fast ")));
            let [row] = rows[..] else { panic!("{text}") };
            assert!(row.chars().count() <= width && text.contains("baseline"), "{text}");
            assert!(["4.50 µs", "2.00×", "-50%", "ok"].iter().all(|it| row.contains(it)), "{text}");
            assert_eq!(text.contains("before"), width >= 80, "{text}");
        }
    }

    #[test]
    fn an_untimed_run_has_only_the_check() {
        let record = Record { time_ns: None, check: Check::Passed, ..case("dot/a/n=1", 0.0) };
        let expected = "dot  n=1\n  contender  check\n  ────────────────\n  a          ok\n\n";
        assert_eq!(table(&[record], &PLAIN), expected);
    }

    #[test]
    fn colour_changes_no_layout_and_users_cannot_add_their_own() {
        let mut records = fixture().cases;
        records.extend(["a\x1b[2J/b\x07/c\r=1", "a\x1b[2J/字/c\r=\u{9b}"].map(|id| case(id, 0.0)));
        records[0].notes = vec![Note::Stored("\x1b[31m".into())];
        for width in [0, 60, 100, 200] {
            let [plain, colored] =
                [false, true].map(|it| table(&records, &Style { width, color: it }));
            assert!(!plain.contains(|c: char| c.is_control() && c != '\n'), "{plain:?}");
            assert_ne!(plain, colored);
            assert_eq!(plain, console::strip_ansi_codes(&colored));
        }
    }
}
