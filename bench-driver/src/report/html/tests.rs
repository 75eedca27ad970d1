//! The page in headless Chromium. These tests run with `--ignored`.

use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use super::page::html;
use crate::results::examples::{case, fixture, group, ranked, run};
use crate::results::{Rank, Results, Roof, Scaling};

/// Opens the report and answers with the object that the body of a JavaScript function returns.
fn browse(results: &Results, script: &str) -> Value {
    browse_on(1400, false, results, script)
}

fn browse_on(width: u32, is_dark: bool, results: &Results, script: &str) -> Value {
    let dir = tempfile::tempdir().unwrap();
    let page = dir.path().join("report.html");
    let driver =
        format!("<script>{}\nleave(() => {{ {script} }});</script>", include_str!("drive.js"));
    // A frame, as no window is as narrow as a phone.
    let framed = (html(results) + &driver).replace('&', "&amp;").replace('"', "&quot;");
    let frame = format!(
        r#"<meta charset="utf-8"><iframe width="{width}" height="900" srcdoc="{framed}"></iframe>"#
    );
    std::fs::write(&page, frame).unwrap();

    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--disable-sync", "--window-size=1400,1000", "--dump-dom"]);
    chromium.arg(format!("--user-data-dir={}", dir.path().join("profile").display()));
    chromium.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!is_dark)));
    // Chromium's sandbox refuses to start as root.
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let output = chromium.arg(&page).output().expect("cannot start chromium");
    let dom = String::from_utf8_lossy(&output.stdout);
    let seen = dom.split_once("<pre id=\"seen\">").and_then(|(_, rest)| rest.split_once("</pre>"));
    let (seen, _) = seen.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let seen: Value = serde_json::from_str(seen).unwrap();
    assert!(seen["error"].is_null() && seen["broken"] == 0, "{seen:#}");
    seen
}

/// A fuzzed sweep of one op, which puts every case in the charts.
fn sweep(cases: u64) -> Results {
    let groups = (0..cases / 2).flat_map(|i| {
        let draw = |prime: u64| (i * i * prime % 10007) as f64 / 10007.0;
        let [k0, k1] = [7919, 104_729].map(|prime| (4.0 + 8.0 * draw(prime)).exp2() as u64);
        let config = format!("sample={i},k0={k0},k1={k1},step={},dtype=f32", 1 << (i % 5));
        let ns = 200.0 + (k0 * k1) as f64 * (0.5 + draw(31));
        group("unary", &config, 8 * k0 * k1, ns, 0.1 + draw(613))
    });
    Results { cases: groups.collect(), machine: fixture().machine, ..run(&[]) }
}

#[test]
#[ignore = "needs chromium"]
fn scaling_is_charted_and_best_variants_are_named() {
    let mut results = run(&["dot/a[k=2]/threads=1", "dot/a[k=2]/threads=4", "sum/a/n=1"]);
    for (case, speed_up) in results.cases.iter_mut().zip([1.0, 3.0]) {
        case.scaling = Some(Scaling {
            from_threads: 1,
            speed_up,
            interval: Some([speed_up * 0.9, speed_up * 1.1]),
            efficiency: 0.5 + 0.5 / speed_up,
        });
        case.variant = ranked("a", Rank::Best, Some(1.0));
    }
    let script = r##"
        const seen = {scaling: leftToRight("#scaling-chart").map(hover), best: $("#tuning").innerText};
        set("#scaling-y", "efficiency"); seen.efficiency = points("#scaling-chart")[1];
        set("#op", "sum"); seen.hidden = [$("#scaling").hidden, $("#tuning").hidden];
        return seen;"##;
    let seen = browse(&results, script);
    assert_eq!(
        seen["scaling"],
        json!(["dot/a[k=2]/threads=1\n1.00×", "dot/a[k=2]/threads=4\n3.00×"])
    );
    assert_eq!(seen["efficiency"], "dot/a[k=2]/threads=4\n67%");
    assert!(seen["best"].as_str().unwrap().contains("best for all 2 configs: a[k=2]"), "{seen}");
    assert_eq!(seen["hidden"], json!([true, true]));
}

#[test]
#[ignore = "needs chromium"]
fn a_reader_can_sort_filter_and_plot() {
    let mut results = fixture();
    results.cases.extend(group("dot", "n=160,k=1", 1280, 900.0, 0.5));
    results.cases.extend(group("dot", "n=16,k=2", 128, 100.0, 2.0));
    let script = r##"
        const seen = {rows: ids().length, failures: $("#failures").innerText};
        seen.machine = $("#machine").innerText;
        seen.changes = texts("#changes .intervals > div > :last-child")[0];
        set("#show", "skipped"); seen.skipped = ids().length; set("#show", "all");
        sortBy("time"); seen.fastest = ids()[0];
        sortBy("time"); seen.slowest = ids()[0];
        set("#filter", "n=16 -base"); seen.filtered = ids();
        set("#filter", "no such thing"); seen.none = [ids(), $("#plots").hidden];
        set("#filter", "fast dot"); set("#op", "dot");
        const order = (chart) => leftToRight(chart).map(hover);
        seen.default_axis = $("#parameter").value;
        set("#parameter", "n"); seen.by_n = order("#time-chart"); seen.rates = order("#rate-chart");
        set("#parameter", "k"); seen.by_k = order("#time-chart");
        set("#scatter-y", "speed-up"); seen.scatter = order("#scatter-chart");
        seen.speed_ups = texts("#speed-ups .intervals > div > :nth-child(3)");
        return seen;"##;
    let seen = browse(&results, script);
    let [small, large] = ["dot/fast/n=16,k=2", "dot/fast/n=160,k=1"];
    let tips = |a, b| json!([format!("{small}\n{a}"), format!("{large}\n{b}")]);
    assert_eq!([&seen["rows"], &seen["skipped"]], [8, 1]);
    assert!(seen["failures"].as_str().unwrap().contains("expected 2.5\ncargo bench"), "{seen:#}");
    assert!(seen["machine"].as_str().unwrap().contains("Example GPU"));
    assert_eq!(seen["changes"], "+10.0% [+8.9%, +11.1%] slower");
    assert_eq!(
        [&seen["fastest"], &seen["slowest"]],
        ["dot/base/n=16,k=2", &results.cases[0].id.to_string()]
    );
    assert_eq!(seen["filtered"], json!([small]));
    assert_eq!(seen["none"], json!([[], true]));
    assert_eq!(seen["default_axis"], "bytes moved");
    assert_eq!(seen["by_n"], tips("200 ns", "450 ns"));
    assert_eq!(seen["by_k"][0], seen["by_n"][1]);
    assert_eq!(seen["rates"], tips("0.640", "2.84"));
    assert_eq!(seen["scatter"], tips("0.500×", "2.00×"));
    let speed_ups = ["2.00× [1.90×, 2.11×] faster", "0.500× [0.476×, 0.526×] slower"];
    assert_eq!(seen["speed_ups"], json!(speed_ups));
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
        texts: [$("#title").textContent, $("#failures pre").textContent, ...texts("#cases td").slice(0, 2)],
    };"##;
    let seen = browse(&results, script);
    assert_eq!(seen["bold"], 0);
    let expected =
        json!([format!("opbench {markup}"), markup, "<b>", format!("__proto__={markup}")]);
    assert_eq!(seen["texts"], expected);
}

#[test]
#[ignore = "needs chromium"]
fn the_roofline_has_a_roof_for_each_level_and_a_point_for_each_case() {
    let mut cases =
        [group("gemm", "n=8", 800, 100.0, 0.5), group("gemm", "n=80", 80_000, 1e4, 0.5)].concat();
    for (case, level) in cases.iter_mut().zip(["L1", "L1", "L2", "L2"]) {
        let (dtype, gflops) = (Some("f32".to_owned()), Some(100.0));
        case.flops = case.bytes.map(|bytes| 4.0 * bytes as f64);
        case.roof = Some(Roof {
            name: "f32".into(),
            share: 0.32,
            threads: 1,
            level: level.into(),
            gbps: 50.0,
            dtype,
            gflops,
        });
    }
    let script = r##"return {points: points("#roofline"), keys: texts("#roofline .key"), hidden: $("#roofline").hidden};"##;
    let seen = browse(&Results { cases, ..run(&[]) }, script);
    assert_eq!(seen["points"][3], "gemm/fast/n=80\n32% of the f32 roof");
    assert_eq!(
        seen["keys"],
        json!(["L1", "L2"].map(|it| format!("{it}, f32, 1 thread: 50.0 GB/s, 100 GFLOP/s")))
    );
    assert_eq!(seen["hidden"], false);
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

/// `fast` wins where `m` is the larger.
fn two_axes() -> Results {
    let mut results = fixture();
    for (m, n) in [(64, 8), (64, 128), (512, 8), (512, 128), (4, 8)] {
        let ratio = if m > n { 0.5 } else { 4.0 };
        results.cases.extend(group("gemm", &format!("m={m},n={n}"), 8, 100.0, ratio));
    }
    results
}

#[test]
#[ignore = "needs chromium"]
fn the_answers_come_first_and_lead_to_their_cases() {
    let script = r##"
        const press = (place, text) => all(`${place} button`).find((it) => it.textContent.includes(text)).click();
        const seen = {order: all("body > :not([hidden])").map((it) => it.id).filter(Boolean).slice(0, 3)};
        seen.winner = texts("#winners li")[1];
        press("#winners", "fast loses"); seen.losses = ids();
        seen.focus = document.activeElement.ariaLabel;
        press("#regressions", "1 slower"); seen.slower = ids().length;
        $("#picked").click(); seen.restored = ids().length;
        set("#chart-op", "gemm");
        seen.map = all("#map tr").map((row) => [...row.children].map((it) => it.textContent));
        press("#map", "base"); seen.cell = ids();
        return seen;"##;
    let seen = browse(&two_axes(), script);
    assert_eq!(seen["order"], json!(["failures", "regressions", "winners"]));
    assert!(seen["winner"].as_str().unwrap().starts_with("gemm: fast wins 3 of 5"), "{seen:#}");
    assert_eq!(seen["losses"], json!(["gemm/fast/m=64,n=128", "gemm/fast/m=4,n=8"]));
    assert_eq!(seen["focus"], "Cases");
    assert_eq!([&seen["slower"], &seen["restored"]], [1, 14]);
    let map = [
        ["", "m=4", "m=64", "m=512"],
        ["n=8", "base 4.00×", "fast 2.00×", "fast 2.00×"],
        ["n=128", "", "base 4.00×", "fast 2.00×"],
    ];
    assert_eq!(seen["map"], json!(map));
    assert_eq!(seen["cell"], json!(["gemm/base/m=4,n=8", "gemm/fast/m=4,n=8"]));
}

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
