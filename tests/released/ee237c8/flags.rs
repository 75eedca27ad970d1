//! The release's flags, variables, exit codes and files.

use serde_json::Value;

use crate::run::{Program, exits, expected, json};

fn first() -> Program {
    Program::new(env!("CARGO_BIN_EXE_first"))
}

const PAIR: &str = "--op dot --tag short --set n=1000 --max-time 0.002";
const SIMPLE: &str = "dot/simple/n=1000";
const LANES: &str = "dot/eight_lanes/n=1000";

/// Every field of `old` must be in `new`, with a value of the same type.
fn assert_has_fields(new: &Value, old: &Value, path: &str) {
    let same_type = std::mem::discriminant(new) == std::mem::discriminant(old);
    assert!(same_type || old.is_null(), "{path} was {old}, and is {new}");
    match old {
        Value::Object(fields) => fields.iter().for_each(|(name, old)| {
            assert_has_fields(new.get(name).expect(name), old, &format!("{path}.{name}"));
        }),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, old)| {
            assert_has_fields(&new[at], old, &format!("{path}[{at}]"));
        }),
        _ => {}
    }
}

#[test]
fn selection() {
    let program = first();
    for (flags, ids) in [
        ("--op dot --tag long", &["dot/simple/n=4194304", "dot/eight_lanes/n=4194304"][..]),
        ("simple/ --skip-tag long --skip 4096", &[SIMPLE]),
        ("tag:long simple", &["dot/simple/n=4194304"]),
        ("--op sum,sort --dtype f64 --device cpu --set n=1<<3", &["sum/sum/n=8,dtype=f64"]),
        ("--exact dot/eight_lanes/n=7", &["dot/eight_lanes/n=7"]),
        ("--op no_such_op", &[]),
    ] {
        assert_eq!(program.ids(&format!("{flags} --list")), ids, "{flags}");
    }
    assert_eq!(program.ids("--shard 2/3 --list"), Vec::from_iter(expected("shard.ids").lines()));
}

#[test]
fn variables() {
    let program = first();
    let mut command = program.command("--bench");
    command.envs([("OPBENCH_LIST", "1"), ("OPBENCH_CHECK", "0"), ("OPBENCH_SEED", "")]);
    command.envs([("OPBENCH_FILTER", "simple/"), ("OPBENCH_SKIP_TAG", "long")]);
    let printed = exits(0, &mut command);
    assert!(printed.starts_with("dot/simple/n=1000: benchmark\ndot/simple/n=4096: benchmark\n\n"));
}

#[test]
fn measuring_and_limits() {
    let program = first();
    let flags = "--threads 1 --threshold 3 --cache hot --timeout 60 --max-memory 1GiB --seed 2";
    for flags in [flags, "--in-process"] {
        let cases = program.cases(&format!("{PAIR} {flags}"));
        assert_eq!(cases[1]["versus"]["id"], SIMPLE);
    }
    assert_eq!(program.cases(&format!("{PAIR} --cache cold --skip lanes"))[0]["cache"], "cold");
    exits(1, &mut program.command(&format!("{PAIR} --bench --max-memory 1KB")));
    exits(2, &mut program.command("--bench --set n=many"));
    exits(2, &mut program.command("--bench --no-such-flag"));
}

#[test]
fn modes() {
    let program = first();
    let printed = |flags: &str| exits(0, &mut program.command(flags));
    assert!(program.cases(&format!("{PAIR} --check"))[1]["time_ns"].is_null());
    assert!(printed(&format!("--bench --exact {LANES} --profile 0.001")).contains(LANES));
    assert!(printed(&format!("{PAIR} --nocapture --color never")).contains("2 passed"));
    assert!(printed(&format!("{PAIR} --list --format terse")).contains(&format!("{LANES}: test")));
    let timed = program.cases(&format!("{PAIR} --skip lanes --criterion"));
    assert!(timed[0]["time_ns"].is_object());

    let sparse = Program::new(env!("CARGO_BIN_EXE_sparse"));
    sparse.cases("--tag fuzz --hunt 0.3 --check");
    assert_eq!(json(&sparse.path("run.json"))["findings"], Value::Array(Vec::new()));
}

#[test]
fn comparing() {
    let program = first();
    let gate = "--fail-on-regression 1e6";
    program.cases(&format!("{PAIR} --save-baseline before"));
    for other in ["--baseline before", concat!("--against '", env!("CARGO_BIN_EXE_first"), "'")] {
        assert!(program.cases(&format!("{PAIR} {other} {gate}"))[0]["change"].is_object());
    }
    exits(3, &mut program.command(&format!("{PAIR} --bench --baseline before --seed 1 {gate}")));
}

#[test]
fn results_keep_their_fields() {
    let program = first();
    program.cases(PAIR);
    let old = serde_json::from_str(&expected("results.json")).unwrap();
    assert_has_fields(&json(&program.path("run.json")), &old, "results");
}

#[test]
fn stored_results_become_every_report() {
    let program = first();
    let files = ["csv", "markdown", "html", "bencher", "github-benchmark"];
    let flags = files.map(|flag| format!("--{flag} $OUT/{flag}")).join(" ");
    let cases = program.cases(&format!("--merge expected/results.json {flags}"));
    let old: Value = serde_json::from_str(&expected("results.json")).unwrap();
    assert_eq!(cases[1]["time_ns"], old["cases"][1]["time_ns"]);

    let written = |flag: &str| std::fs::read_to_string(program.path(flag)).unwrap();
    assert_eq!(written("bencher"), expected("bencher.json"));
    assert_eq!(written("github-benchmark"), expected("github-benchmark.json"));
    assert!(written("markdown").contains("eight_lanes") && written("html").contains(LANES));
    let csv = written("csv");
    let titles: Vec<_> = csv.lines().next().unwrap().split(',').collect();
    assert!(expected("csv-titles").trim().split(',').all(|title| titles.contains(&title)));
}
