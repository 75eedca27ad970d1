//! What is in view, and within reach of a keyboard.

use super::*;

#[test]
#[ignore = "needs chromium"]
fn the_page_suits_any_screen_and_a_keyboard() {
    let script = r##"
        set("#chart-op", "gemm");
        const needsFocus = (it) => it.onclick || it.matches("select, input, .scroll, #failures > div");
        const root = document.documentElement;
        return {
            width: innerWidth,
            is_dark: luminance(getComputedStyle(document.body).backgroundColor) < 0.5,
            overflow: root.scrollWidth - root.clientWidth,
            hard_to_read: all("body *").filter((it) => hasText(it) && contrast(it) < 4.5).map((it) => it.outerHTML),
            mouse_only: all("body *").filter((it) => needsFocus(it) && it.tabIndex < 0).map((it) => it.outerHTML),
            unlabelled: all("select, input").filter((it) => !it.labels.length && !it.ariaLabel).map((it) => it.id),
        };"##;
    let mut results = two_axes();
    results.cases.extend(group(
        &"long".repeat(30),
        &format!("file={}", "x".repeat(200)),
        8,
        1.0,
        2.0,
    ));
    for (width, is_dark) in [(320, false), (320, true), (800, true), (2560, false)] {
        let seen = browse_on(width, is_dark, &results, script);
        let expected = json!({"width": width, "is_dark": is_dark, "overflow": 0, "broken": 0,
                              "hard_to_read": [], "mouse_only": [], "unlabelled": []});
        assert_eq!(seen, expected);
    }
}

#[test]
#[ignore = "needs chromium"]
fn names_and_values_stay_text() {
    let markup = "</script><!--<script><b>{data}&amp;";
    let mut results = Results { target: markup.into(), ..fixture() };
    results.cases[4].reason = Some(markup.into());
    results.cases.insert(0, case(&format!("<b>/<b>/__proto__={markup}"), 0.0));
    let script = r##"return {
        bold: all("b").length,
        texts: [$("#title").textContent, $("#failures pre").textContent, texts("#cases td")[0]],
    };"##;
    let seen = browse(&results, script);
    assert_eq!(seen["bold"], 0);
    let expected =
        json!([format!("opbench {markup}"), markup, format!("<b>/<b> __proto__={markup}")]);
    assert_eq!(seen["texts"], expected);
}

#[test]
#[ignore = "needs chromium"]
fn a_large_sweep_is_paged_and_plotted() {
    let script = r##"
        const rows = [ids().length];
        $("#more").click(); rows.push(ids().length);
        const plotted = points("#scatter-chart").map((tip) => 1 + Number(tip.match(/and (\d+) more/)?.[1] ?? 0));
        return {rows, plotted: plotted.reduce((a, b) => a + b), gap: $("#speed-ups p").textContent};"##;
    let seen = browse(&sweep(1000), script);
    assert_eq!(seen["rows"], json!([200, 1000]));
    assert_eq!(seen["plotted"], 500);
    assert!(seen["gap"].as_str().unwrap().contains("476 more"));
}

#[test]
#[ignore = "needs chromium"]
fn ten_thousand_cases_make_a_page_of_bounded_size() {
    let script = r##"
        const seen = {elements: all("*").length, winner: $("#winners").innerText};
        all("#winners button").at(-1).click();
        return {...seen, rows: ids().length};"##;
    let seen = browse(&sweep(10_000), script);
    assert!(seen["elements"].as_u64().unwrap() < 20_000, "{seen}");
    assert!(seen["winner"].as_str().unwrap().contains(" of 5000 configs"), "{seen}");
    assert_eq!(seen["rows"], 200);
}

#[test]
#[ignore = "a measurement: run it with --ignored --nocapture"]
fn time_reports_of_10000_cases() {
    use crate::report::{bencher, csv, github_action, markdown};
    let (results, dir) = (sweep(10_000), tempfile::tempdir().unwrap());
    let markdown = |results: &Results| markdown(results, usize::MAX);
    let names = ["html", "csv", "markdown", "bencher", "github_action"];
    for (name, report) in names.into_iter().zip([html, csv, markdown, bencher, github_action]) {
        let start = Instant::now();
        crate::base::disk::write_atomic(&dir.path().join(name), report(&results)).unwrap();
        println!("{name}: written in {:.0?}", start.elapsed());
    }
    let script = "return {height: document.body.offsetHeight, ms: performance.now()};";
    let start = Instant::now();
    let seen = browse(&results, script);
    let elapsed = start.elapsed();
    println!("html: laid out after {} ms; {elapsed:.0?} with Chromium's start", seen["ms"]);
}

#[test]
#[ignore = "needs chromium"]
fn verdicts_names_and_titles_stay_in_view() {
    let mut results = sweep(100);
    results.cases.extend(fixture().cases);
    let change = results.cases[1].versus.as_ref().map(|it| it.comparison);
    results.cases.iter_mut().for_each(|it| it.change = change);
    results.cases[0].notes = vec![Note::Stored("a long note ".repeat(40))];
    let script = r##"
        const box = (it) => it.getBoundingClientRect();
        const frame = $("#table .scroll"), rows = all("#cases tbody tr");
        const failed = rows.find((row) => row.matches(".failed"));
        const seen = {
            in_view: all("#cases th").filter((it) => box(it).right <= box(frame).right).map((it) => it.textContent).slice(0, 7),
            is_stretched: box(rows[0]).height > box(rows[1]).height + 1,
            failed: ["check", "notes"].map((title) => cellUnder(title, failed).textContent.length > 0),
        };
        frame.scrollTo(1e4, 1e4);
        const gaps = [box($("#cases th")).top - box(frame).top, box(rows[0].cells[0]).left - box(frame).left];
        return {...seen, has_scrolled: frame.scrollTop > 0 && frame.scrollLeft > 0, gaps: gaps.map(Math.round)};"##;
    let seen = browse_on(1280, false, &results, script);
    let expected = json!({
        "in_view": ["case", "check", "change", "speed-up", "loses", "time", "notes"],
        "is_stretched": false, "failed": [true, true], "has_scrolled": true, "gaps": [0, 0], "broken": 0,
    });
    assert_eq!(seen, expected);
}

#[test]
#[ignore = "needs chromium"]
fn failures_are_open_marked_and_ready_to_copy() {
    let failed = |n| Record {
        status: Status::Failed,
        reason: Some(format!("cause {}", n / 2)),
        replay: Some(format!("cargo bench -- --exact 'op/a/n={n}'")),
        ..case(&format!("op/a/n={n}"), 1.0)
    };
    let mut cases = Vec::from_iter((0..20).map(failed));
    let fragile =
        serde_json::from_value(json!([{"cause": "nan", "reason": "it hides one"}])).unwrap();
    cases.push(Record { fragile, status: Status::Ok, reason: None, ..failed(20) });
    let script = r##"
        const seen = {is_open: $("#failures").open, titles: [0, 10].map((at) => texts("#failures h3")[at])};
        navigator.clipboard.writeText = async (text) => (seen.copied = text);
        await $("#failures .command button").onclick();
        seen.button = $("#failures .command button").textContent;
        seen.reachable = all("#failures code, #failures button").every((it) => it.tabIndex >= 0);
        all("#failures h3 button")[1].click();
        return {...seen, alike: ids()};"##;
    let seen = browse(&Results { cases, ..run(&[]) }, script);
    let expected = json!({
        "is_open": true, "titles": ["FAILED op/a/n=0 and 1 more", "FRAGILE op/a/n=20"],
        "copied": "cargo bench -- --exact 'op/a/n=0'", "button": "Copied", "reachable": true,
        "alike": ["op/a/n=2", "op/a/n=3"], "broken": 0,
    });
    assert_eq!(seen, expected);
}
