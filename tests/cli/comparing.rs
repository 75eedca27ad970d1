//! Baselines, other builds and the regression gate. Differences are so large that noise cannot matter.

use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;
use std::time::Duration;

use opbench::prelude::*;

use crate::support::{Run, Sandbox, tests};

pub(crate) const BASELINE: &str = "target/opbench/opbench-tests/cli/baselines/main.json";

/// Makes this executable stand for another build: `slow`, `old` with other cases, or one with other outputs.
const BUILD: &str = "TEST_BUILD";
static THIS_BUILD: LazyLock<String> = LazyLock::new(|| std::env::var(BUILD).unwrap_or_default());

pub(crate) fn is_build(name: &str) -> bool {
    *THIS_BUILD == name
}

fn sizes() -> [usize; 2] {
    if *THIS_BUILD == "old" { [1, 3] } else { [1, 2] }
}

#[op_bench(configs = { n in sizes() }, tags = ["changing"])]
fn changing(#[dense(n)] x: &[u8]) -> u8 {
    if *THIS_BUILD == "slow" {
        std::thread::sleep(Duration::from_micros(100));
    }
    x[0]
}

fn name_in_this_build() -> &'static str {
    if *THIS_BUILD == "old" { "then" } else { "now" }
}

fn run_build(sandbox: &Sandbox, build: &str, flags: &str) -> Run {
    run_as(sandbox, build, &format!("--op changing {flags}"))
}

pub(crate) fn run_as(sandbox: &Sandbox, build: &str, flags: &str) -> Run {
    sandbox.run_with(&[(BUILD, build)], &format!("--max-time 0.003 {flags}"))
}

/// Writes a program that is this executable as another build.
pub(crate) fn write_build(sandbox: &Sandbox, build: &str) {
    let program = std::env::current_exe().unwrap();
    let program = shlex::try_quote(program.to_str().unwrap()).unwrap();
    sandbox.write(build, format!("#!/bin/sh\n{BUILD}={build} exec {program} \"$@\"\n"));
    std::fs::set_permissions(sandbox.path(build), PermissionsExt::from_mode(0o755)).unwrap();
}

fn the_gate_fails_a_run_that_is_slower_than_its_baseline() {
    let sandbox = Sandbox::new();
    run_build(&sandbox, "fast", "--save-baseline main").exits(0);
    let slower = run_build(&sandbox, "slow", "--baseline main --save-baseline main").exits(0);
    assert_eq!(slower.case("n=1")["change"]["verdict"], "slower");
    let faster =
        run_build(&sandbox, "fast", "--baseline main --save-baseline main --fail-on-regression 5");
    assert_eq!(faster.exits(0).case("n=1")["change"]["verdict"], "faster");
    run_build(&sandbox, "slow", "--baseline main --fail-on-regression 50")
        .exits(3)
        .says("regression: changing/changing/n=1");
    run_build(&sandbox, "slow", "--baseline main --fail-on-regression 1e8").exits(0);
    run_build(&sandbox, "old", "--baseline main")
        .exits(0)
        .says("1 added:\n  changing/changing/n=3")
        .says("1 missing:\n  changing/changing/n=2");
}

fn the_gate_fails_if_nothing_was_compared() {
    let sandbox = Sandbox::new();
    run_build(&sandbox, "fast", "--save-baseline main").exits(0);
    let other_seed =
        run_build(&sandbox, "slow", "--baseline main --seed 1").exits(0).says("seed: 1 vs 0");
    assert!(other_seed.case("n=1")["change"].is_null());
    for flags in ["--seed 1", "--set n=9", "--skip changing"] {
        run_build(&sandbox, "fast", &format!("--baseline main --fail-on-regression 5 {flags}"))
            .exits(3)
            .says("nothing was compared");
    }
}

fn saving_in_another_way_loses_nothing() {
    let sandbox = Sandbox::new();
    let ways = ["--threads 1", "--threads 2", "--threads 2 --seed 1"];
    for way in ways {
        run_build(&sandbox, "fast", &format!("--save-baseline main {way}")).exits(0);
    }
    for way in ways {
        let run = run_build(&sandbox, "fast", &format!("n=1 --baseline main {way}")).exits(0);
        assert!(run.case("n=1")["change"].is_object(), "{run}");
    }
}

fn a_baseline_s_name_stays_in_its_folder() {
    let sandbox = Sandbox::new();
    for name in ["../up", "a/b", "..", "''"] {
        for flag in ["--save-baseline", "--baseline"] {
            run_build(&sandbox, "fast", &format!("{flag} {name}"))
                .exits(2)
                .says("cannot name a baseline");
        }
    }
    run_build(&sandbox, "fast", "--baseline main").exits(2).says("no baseline `main`");
}

fn a_damaged_or_newer_file_is_refused_and_kept() {
    let sandbox = Sandbox::new();
    run_build(&sandbox, "fast", "--save-baseline main").exits(0);
    let (whole, mut newer) = (sandbox.read(BASELINE), sandbox.json(BASELINE));
    newer["format"] = 2.into();
    for text in [&whole[..whole.len() / 2], &newer.to_string()] {
        sandbox.write(BASELINE, text);
        for flags in [
            "--baseline main",
            "--save-baseline main",
            &format!("--json {BASELINE}"),
            &format!("--merge {BASELINE}"),
        ] {
            run_build(&sandbox, "fast", flags).exits(2).says("main.json");
            assert_eq!(sandbox.read(BASELINE), text);
        }
    }
}

fn runs_at_once_all_reach_the_baseline() {
    let sandbox = Sandbox::new();
    std::thread::scope(|scope| {
        for n in 1..=4 {
            let flags =
                format!("--bench --op changing --set n={n} --max-time 0.001 --save-baseline main");
            let mut command = sandbox.command(&flags);
            scope.spawn(move || Run::of(&mut command).exits(0));
        }
    });
    assert_eq!(sandbox.json(BASELINE)["cases"].as_array().unwrap().len(), 4);
}

fn the_gate_fails_a_build_that_is_slower_than_another() {
    let sandbox = Sandbox::new();
    ["fast", "slow"].into_iter().for_each(|build| write_build(&sandbox, build));
    let gated = |ours, theirs| {
        run_build(&sandbox, ours, &format!("n=1 --against {theirs} --fail-on-regression 50"))
    };
    assert_eq!(gated("slow", "fast").exits(3).case("n=1")["change"]["verdict"], "slower");
    assert_eq!(gated("fast", "./slow").exits(0).case("n=1")["change"]["verdict"], "faster");
}

#[op_bench(configs = { n in [1] }, tags = ["changing"])]
fn resized(#[dense(n + name_in_this_build().len())] x: &[u8]) -> u8 {
    x[0]
}

fn builds_are_joined_by_id() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "old");
    let run = run_build(&sandbox, "new", "--op resized --against old")
        .exits(0)
        .says("1 missing:\n  changing/changing/n=3")
        .says("different inputs");
    // The other build can make this case from its id, though it does not list it.
    assert!(
        run.case("changing/n=2")["change"].is_object() && run.case("resized")["change"].is_null()
    );
}

#[op_bench(tags = ["changing"])]
fn recomputed(#[dense(9)] x: &[f32], #[out(9)] y: &mut [f32]) -> u8 {
    let factor = match THIS_BUILD.as_str() {
        "rounded" => 1.0_f32.next_up(),
        "broken" => 1.5,
        _ => 1.0,
    };
    y.iter_mut().zip(x).for_each(|(y, x)| *y = factor * x);
    7
}

fn the_gate_fails_a_build_whose_output_has_changed() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    let against = |build, flags| {
        let flags = format!("--op recomputed --max-time 0.003 --against first {flags}");
        sandbox.run_with(&[(BUILD, build)], &flags)
    };
    let change = |run: &Run, key| run.case("recomputed")["output_change"][key].clone();
    let gate = "--fail-on-regression 1e8";
    assert_eq!(change(&against("first", gate).exits(0).never_says("moved"), "worst"), 0.0);
    let rounded = against("rounded", gate).exits(0).says("output moved");
    assert!(change(&rounded, "norm").as_f64().unwrap() < 2e-7, "{rounded}");
    let broken = against("broken", gate).exits(3).says("DIFFERS").says("`y`: 9 of 9 elements");
    assert!(broken.case("recomputed")["change"].is_object(), "{broken}");
    against("broken", "").exits(0).says("DIFFERS");
}

fn a_file_that_is_no_benchmark_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("text", "no program");
    run_build(&sandbox, "fast", "--against text")
        .exits(2)
        .says("does not run as an opbench worker");
}

tests![
    the_gate_fails_a_run_that_is_slower_than_its_baseline,
    the_gate_fails_if_nothing_was_compared,
    saving_in_another_way_loses_nothing,
    a_baseline_s_name_stays_in_its_folder,
    a_damaged_or_newer_file_is_refused_and_kept,
    runs_at_once_all_reach_the_baseline,
    the_gate_fails_a_build_that_is_slower_than_another,
    builds_are_joined_by_id,
    the_gate_fails_a_build_whose_output_has_changed,
    a_file_that_is_no_benchmark_is_refused,
];
