//! The page in headless Chromium. These tests run with `--ignored`.

mod charts;
mod controls;
mod layout;

use std::process::Command;
use std::time::Instant;

use opbench_runtime::protocol::Note;
use serde_json::{Value, json};

use super::page::html;
use crate::results::examples::{case, fixture, group, ranked, run};
use crate::results::{Rank, Record, Results, Roof, Scaling, Status};

/// Opens the report and answers with the object that the body of a JavaScript function returns.
fn browse(results: &Results, script: &str) -> Value {
    browse_on(1400, false, results, script)
}

fn browse_on(width: u32, is_dark: bool, results: &Results, script: &str) -> Value {
    let dir = tempfile::tempdir().unwrap();
    let driver = include_str!("drive.js");
    let report =
        format!("{}<script>{driver}\nleave(async () => {{ {script} }});</script>", html(results));
    // A frame, as no window is as narrow as a phone.
    let frame = format!(
        r#"<meta charset="utf-8"><iframe width="{width}" height="900" src="report.html"></iframe>"#
    );
    let away = "<script>onload = () => setTimeout(() => history.back());</script>";
    for (name, text) in [("report.html", &report[..]), ("frame.html", &frame), ("away.html", away)]
    {
        std::fs::write(dir.path().join(name), text).unwrap();
    }

    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update"]);
    chromium.args(["--disable-sync", "--window-size=1400,1000", "--dump-dom"]);
    chromium.args(["--allow-file-access-from-files", "--virtual-time-budget=60000"]);
    chromium.arg(format!("--user-data-dir={}", dir.path().join("profile").display()));
    chromium.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!is_dark)));
    // Chromium's sandbox refuses to start as root.
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let output =
        chromium.arg(dir.path().join("frame.html")).output().expect("cannot start chromium");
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

/// `fast` wins where `m` is the larger.
fn two_axes() -> Results {
    let mut results = fixture();
    for (m, n) in [(64, 8), (64, 128), (512, 8), (512, 128), (4, 8)] {
        let ratio = if m > n { 0.5 } else { 4.0 };
        results.cases.extend(group("gemm", &format!("m={m},n={n}"), 8, 100.0, ratio));
    }
    results
}
