//! The files that releases have stored open whole, and give the reports that they gave.

use std::path::PathBuf;

use serde_json::Value;

use crate::run::{HERE, Program, expected, json};

fn stored(name: &str) -> PathBuf {
    format!("{HERE}/stored/{name}").into()
}

/// Every field of `old` must be in `new`, with the same value.
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(name, old)| assert_holds(&new[name], old, &format!("{path}.{name}"))),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, old)| assert_holds(&new[at], old, &format!("{path}[{at}]"))),
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn every_case_and_finding_opens_whole() {
    let program = Program::new(env!("CARGO_BIN_EXE_tutorial"));
    let of_f450f6d = ["plain", "threads", "tuned", "workload", "against", "baseline", "hunt"]
        .map(|it| format!("f450f6d/{it}.json"));
    for name in of_f450f6d.iter().map(String::as_str).chain(["ee237c8/results.json"]) {
        program.command(&format!("--merge stored/{name} --json $OUT/run.json")).output().unwrap();
        let [new, old] = [program.path("run.json"), stored(name)].map(|path| json(&path));
        for part in ["cases", "findings", "workload", "machine", "compared_with"] {
            assert_holds(&new[part], &old[part], name);
        }
        std::fs::remove_file(program.path("run.json")).unwrap();
    }
}

#[test]
fn a_stored_baseline_is_compared_with() {
    let program = Program::new(env!("CARGO_BIN_EXE_tutorial"));
    let flags = "--op max --tag short --set n=1000 --max-time 0.002";
    program.cases(flags);
    // Times from another machine are not compared.
    let mut baseline = json(&stored("f450f6d/baseline.json"));
    baseline["machine"] = json(&program.path("run.json"))["machine"].take();
    let folder = program.path("target/opbench/opbench-released/tutorial/baselines");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("old.json"), baseline.to_string()).unwrap();
    assert!(
        program
            .cases(&format!("{flags} --baseline old"))
            .iter()
            .all(|case| case["change"].is_object())
    );
}

#[test]
fn stored_results_become_every_report() {
    let program = Program::new(env!("CARGO_BIN_EXE_tutorial"));
    let files = ["csv", "markdown", "html", "bencher", "github-benchmark"];
    let flags = files.map(|flag| format!("--{flag} $OUT/{flag}")).join(" ");
    let cases = program.cases(&format!("--merge stored/ee237c8/results.json {flags}"));
    let written = |flag: &str| std::fs::read_to_string(program.path(flag)).unwrap();
    for flag in ["bencher", "github-benchmark"] {
        assert_eq!(
            written(flag),
            std::fs::read_to_string(stored(&format!("ee237c8/{flag}.json"))).unwrap()
        );
    }
    assert!(
        written("markdown").contains("eight_lanes")
            && written("html").contains(cases[1]["id"].as_str().unwrap())
    );
    let titles = Vec::from_iter(expected("csv-titles").trim().split(',').map(str::to_owned));
    assert!(written("csv").split([',', '\n']).take(titles.len()).eq(&titles));
}
