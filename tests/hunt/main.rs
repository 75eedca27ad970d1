//! `--hunt` through a real benchmark binary. Slow findings are tested against models, in the runtime.

mod layouts;
#[path = "../support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use opbench::prelude::*;
use serde_json::{Value, json};
use support::{Run, Sandbox, run};

fuzzed_params! {
    SIZES { n in loguniform(1..=1 << 14) }
    VAST { n in loguniform(1..=1 << 40) }
    FEW { n in uniform(1..=40) }
    EVEN { n in uniform(1..=40), where n % 2 == 0 }
    MIXED { k[2] in uniform(1..=9), mode in ["a,b", "c"], scale in uniform(0.5..=2.0) }
}

fn total(x: &[i64]) -> i64 {
    x.iter().sum()
}

#[op_bench(configs = SIZES, check = total)]
fn tail(#[dense(n)] x: &[i64]) -> i64 {
    total(x) + i64::from(x.len() % 64 == 63)
}

/// Its space has too many configs for a hunt to end by itself.
#[op_bench(configs = VAST, check = || 0, tags = ["fuzz"])]
fn endless(n: usize) -> usize {
    n
}

#[op_bench(configs = FEW, tags = ["fuzz"])]
fn dies(n: usize) -> usize {
    assert!(n % 10 != 7, "{n} ends in 7");
    if n.is_multiple_of(16) {
        std::process::abort();
    }
    n
}

#[op_bench(configs = { n in [1] } + FEW, tags = ["fuzz"])]
fn hangs(n: usize) {
    if n > 1 {
        loop {
            std::thread::park();
        }
    }
}

#[op_bench(op = "halves", baseline, configs = FEW, tags = ["fuzz"])]
fn any(#[dense(n)] x: &[i64]) -> i64 {
    total(x)
}

/// Wrong at the odd sizes, which its space lacks.
#[op_bench(op = "halves", configs = EVEN, tags = ["fuzz"])]
fn in_pairs(#[dense(n)] x: &[i64]) -> i64 {
    x.chunks_exact(2).map(total).sum()
}

/// Beyond 20 terms, it adds them up in 32 bits.
#[op_bench(configs = FEW, tags = ["fuzz"], check = |x: &[i64]| total(x))]
fn narrow(#[dense(n)] x: &[i32]) -> i64 {
    match x.len() {
        ..=20 => x.iter().copied().map(i64::from).sum(),
        _ => x.iter().copied().fold(0, i32::wrapping_add).into(),
    }
}

/// The second attribute holds the row that a hunt prints.
#[op_bench(configs = MIXED * { device in [Cpu], layout in [Layout::new(0, 2, 0)] }, types = [f32], tags = ["fuzz"])]
#[op_bench(
    configs = { (k0, k1, mode, scale, device, layout) in [(1, 5, "a,b", 0.5, Cpu, Layout::new(0, 2, 0))] },
    types = [f32],
    tags = ["pasted"]
)]
fn mixed<T: Element>(#[dense(k)] x: ArrayViewD<T>) {
    assert!(x.shape()[1] < 5);
}

#[track_caller]
fn findings(run: &Run) -> Vec<String> {
    let Some(findings) = run.json["findings"].as_array() else { panic!("no findings from {run}") };
    let named = |it: &Value| format!("{} {}", text(&it["kind"]), text(&it["id"]));
    let mut findings = Vec::from_iter(findings.iter().map(named));
    findings.sort();
    findings
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn a_wrong_answer_is_shrunk_and_replays() {
    let hunt = run("--hunt 2 --check").exits(1).says("WRONG tail/tail/n=63").says("{ n in [63] }");
    assert_eq!(findings(&hunt), ["wrong tail/tail/n=63"]);
    let finding = &hunt.json["findings"][0];
    assert_eq!(finding["params"], json!({"n": 63}));
    let (_, flags) = text(&finding["replay"]).split_once(" -- ").unwrap();
    assert_eq!(run(flags).exits(1).case("tail/tail/n=63")["check"], "failed");
}

fn a_fragile_kernel_is_shrunk_and_fails_only_under_strict() {
    for (flags, code) in [("", 0), ("--strict", 1)] {
        let hunt = run(&format!("--hunt 60 --op narrow --check {flags}")).exits(code);
        assert_eq!(findings(&hunt), ["fragile narrow/narrow/n=21"]);
        let (_, flags) = text(&hunt.json["findings"][0]["replay"]).split_once(" -- ").unwrap();
        assert_eq!(run(flags).case("n=21")["fragile"][0]["cause"], "extremes");
    }
}

fn panics_and_signals_are_separate_crashes() {
    let hunt = run("--hunt 60 --op dies").exits(1).says("7 ends in 7").says("SIGABRT");
    let crashes = Vec::from_iter(findings(&hunt).into_iter().filter(|it| !it.starts_with("cliff")));
    assert_eq!(crashes, ["crash dies/dies/n=16", "crash dies/dies/n=7"]);
}

fn a_hang_is_a_crash() {
    let hunt = run("--hunt 0.5 --op hangs --check --timeout 0.3").exits(1).says("timed out");
    assert_eq!(findings(&hunt), ["crash hangs/hangs/n=2"]);
}

fn a_contender_runs_only_in_its_own_space() {
    let hunt = run("--hunt 60 --op halves --check").exits(0).says("halves: 40 configs tried");
    assert_eq!(findings(&hunt), [""; 0]);
}

fn a_hunt_with_no_oracle_says_that_nothing_was_checked() {
    let hunt = run("--hunt 60 --op dies --check --set n=1,2").exits(0).never_says("0 wrong");
    assert_eq!(hunt.json["unchecked"], json!(["dies"]));
    hunt.says("Not checked, for lack of a reference or a rival: dies");
    run("--hunt 60 --op halves --check --set n=2").says("0 wrong").never_says("Not checked");
}

fn limits_and_pins_bound_the_hunt() {
    run("--hunt 1 --check --max-memory 400").exits(0).says("skipped (first: the arguments need");
    let pinned = run("--hunt 60 --check --set n=64,127").exits(1).says("tail: 2 configs tried");
    assert_eq!(findings(&pinned), ["wrong tail/tail/n=127"]);
}

fn the_row_spells_the_same_case() {
    let hunt = run("--hunt 1 --op mixed --tag fuzz --check").exits(1);
    let finding = &hunt.json["findings"][0];
    let pasted = format!("configs = {},", text(&finding["row"]));
    assert!(include_str!("main.rs").contains(&pasted), "{hunt}");
    assert_eq!(run("--tag pasted").exits(1).ids(), [text(&finding["id"])]);
}

fn findings_survive_a_merge() {
    let sandbox = Sandbox::new();
    for (file, flags) in [("a", "--op dies"), ("b", "--op dies --seed 1"), ("c", "--op halves")] {
        sandbox.run(&format!("--hunt 60 --check {flags} --json {file}.json"));
    }
    let merged = sandbox.run("--merge c.json a.json b.json --markdown all.md").exits(1);
    assert_eq!(findings(&merged), ["crash dies/dies/n=16", "crash dies/dies/n=7"]);
    merged.says("CRASH dies/dies/n=7");
    assert!(sandbox.read("all.md").contains("{ n in [16] }"));
}

fn an_interrupted_hunt_keeps_its_findings_and_says_that_it_was_cut_short() {
    let sandbox = Sandbox::new();
    let outputs = "--json hunt.json --markdown hunt.md";
    sandbox.run(&format!("--hunt 60 --op halves --check {outputs}")).exits(0);
    let mut command =
        sandbox.command(&format!("--bench --hunt 600 --check --op endless {outputs}"));
    let mut hunt = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(hunt.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("WRONG")));
    hunt.kill().and_then(|()| hunt.wait()).unwrap();
    let saved = sandbox.json("hunt.json");
    assert_eq!(
        [&saved["findings"][0]["id"], &saved["interrupted"]],
        [&json!("endless/endless/n=1"), &json!(true)]
    );
    let page = sandbox.read("hunt.md");
    assert!(page.contains("WRONG endless/endless/n=1") && page.contains("interrupted"), "{page}");
}

fn a_selection_with_no_fuzzed_space_names_the_tags_that_have_one() {
    run("--hunt 60 --tag pasted").exits(0).says("tags that have one: ").says("short, fuzz");
}

support::tests![
    a_wrong_answer_is_shrunk_and_replays,
    a_fragile_kernel_is_shrunk_and_fails_only_under_strict,
    panics_and_signals_are_separate_crashes,
    a_hang_is_a_crash,
    a_contender_runs_only_in_its_own_space,
    a_hunt_with_no_oracle_says_that_nothing_was_checked,
    limits_and_pins_bound_the_hunt,
    the_row_spells_the_same_case,
    findings_survive_a_merge,
    an_interrupted_hunt_keeps_its_findings_and_says_that_it_was_cut_short,
    a_selection_with_no_fuzzed_space_names_the_tags_that_have_one,
];

fn main() -> std::process::ExitCode {
    support::main()
}
