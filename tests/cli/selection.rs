//! Choosing cases: flags, variables, and the conventions of libtest and nextest.

use opbench::prelude::*;

use crate::support::{Run, Sandbox, run, tests};

#[op_bench(op = "pick", baseline, configs = { n in [1] }, types = [f32, u8], tags = ["short", "red"])]
#[op_bench(op = "pick", baseline, configs = { n in [2] }, types = [f32], tags = ["blue"])]
fn one<T: Element>(#[dense(n)] x: &[T]) -> T {
    x[0]
}

#[op_bench(op = "pick", configs = { n in [2] }, types = [f32], tags = ["blue", "red"])]
fn two<T: Element>(#[dense(n)] x: &[T]) -> T {
    x[0]
}

const IDS: [&str; 4] = [
    "pick/one/n=1,dtype=f32",
    "pick/one/n=1,dtype=u8",
    "pick/one/n=2,dtype=f32",
    "pick/two/n=2,dtype=f32",
];

/// The positions in `IDS` of the cases that a run has.
fn picked(run: &Run) -> Vec<usize> {
    (0..IDS.len()).filter(|&at| run.ids().contains(&IDS[at])).collect()
}

fn selections_intersect() {
    for (flags, expected) in [
        ("", &[0, 1][..]),
        ("--op pick", &[0, 1, 2, 3]),
        ("--tag all --skip impossible", &[0, 1, 2, 3]),
        ("--tag red", &[0, 1, 3]),
        ("--tag blue,short", &[0, 1, 2, 3]),
        ("tag:blue", &[2, 3]),
        ("tag:red pick/one", &[0, 1]),
        ("--tag red --skip-tag blue", &[0, 1]),
        ("--op pick --dtype u8", &[1]),
        ("two/ dtype=u8", &[1, 3]),
        ("pick --skip n=1 --skip two", &[2]),
    ] {
        assert_eq!(picked(&run(&format!("--list {flags}")).exits(0)), expected, "{flags}");
    }
}

fn a_baseline_that_is_not_selected_still_checks_its_rival() {
    let run = run("pick/two --check").exits(0);
    assert_eq!(run.ids(), [IDS[3]]);
    assert_eq!(run.case(IDS[3])["check"], "passed");
}

fn every_flag_has_a_variable_and_beats_it() {
    let sandbox = Sandbox::new();
    let variables = [
        ("OPBENCH_TAG", "red,green"),
        ("OPBENCH_FILTER", "f32"),
        ("OPBENCH_SEED", "7"),
        ("OPBENCH_CHECK", "1"),
        ("OPBENCH_LIST", "0"),
        ("OPBENCH_THREADS", ""),
    ];
    let run = sandbox.run_with(&variables, "").exits(0);
    assert_eq!((picked(&run), &run.json["seed"]), (vec![0, 3], &7.into()));
    assert!(run.cases()[1]["time_ns"].is_null() && run.cases()[1]["check"] == "passed");
    assert_eq!(picked(&sandbox.run_with(&variables, "--tag blue")), [2, 3]);
    sandbox.run_with(&[("OPBENCH_SEED", "many")], "").exits(2).says("many");
    sandbox.run_with(&[("OPBENCH_IN_PROCESS", "0")], "--op pick --check --timeout 99").exits(0);
}

fn an_empty_selection_names_what_is_near() {
    run("--tag bleu").exits(0).says("no case matches").says("nearest tags: blue");
    run("--op pikc").exits(0).says("nearest ops: pick");
    run("--exact pikc/one/n=1").exits(0).says("nearest ops: pick");
}

fn bad_flags_are_refused() {
    for (flags, cause) in [
        ("--tags short", "--tag"),
        ("--dtype float", "f32"),
        ("--device tpu", "cuda"),
        ("--threads 0", "--threads"),
        ("--samples 0", "--samples"),
        ("--max-time=-1", "above 0"),
        ("--max-memory lots", "512MB"),
        ("--shard 3/2", "K/N"),
        ("--fail-on-regression 5", "needs --against or --baseline"),
    ] {
        assert!(run(flags).exits(2).says(cause).json.is_null());
    }
}

fn as_test(flags: &str) -> Run {
    Run::of(&mut Sandbox::new().command(flags))
}

fn cargo_test_checks_each_short_case_and_times_none() {
    let sandbox = Sandbox::new();
    Run::of(&mut sandbox.command("--json all.json --test-threads 1 --show-output"))
        .exits(0)
        .says(&format!("test {} ... ok", IDS[0]))
        .says("test result: ok.");
    let all = sandbox.json("all.json");
    let mut cases = all["cases"].as_array().unwrap().iter();
    assert!(
        cases.all(|case| case["time_ns"].is_null() && case["tags"].to_string().contains("short"))
    );
    as_test("panics").exits(1).says("... FAILED").says("test result: FAILED. 1 passed; 1 failed");
    as_test("no_such_test -q --color never").exits(0);
}

fn nextest_lists_and_then_runs_by_exact_name() {
    let listed = as_test("--list --format terse").exits(0);
    assert!(listed.stdout.lines().all(|line| line.ends_with(": test")), "{listed}");
    listed.says(&format!("{}: test\n", IDS[1]));
    as_test("--list --format terse --ignored").exits(0).never_says("pick");
    as_test("--list --format terse --bench pick").says(&format!("{}: benchmark\n", IDS[0]));
    for flags in [format!("--exact {} --nocapture", IDS[1]), format!("{} --exact", IDS[1])] {
        as_test(&flags).exits(0).says(IDS[1]).says("1 passed");
    }
    as_test("--ignored pick").exits(0).never_says("... ok");
    as_test("--exact pick").exits(0).never_says("... ok");
}

fn no_flag_is_silently_ignored() {
    for (flags, warning) in [
        ("--op bare --list --max-time 1", "--max-time has no effect with --list"),
        (
            "--op bare --check --finalists 2 --threshold 3",
            "--finalists, --threshold have no effect with --check",
        ),
        (
            "--op bare --check --markdown-limit 3000",
            "--markdown-limit has no effect without --markdown",
        ),
        ("--exact bare/bare/ --tag long --check", "--tag has no effect with --exact"),
    ] {
        run(flags).exits(0).says(warning);
    }
    run("--op bare --check --seed 1 --threads 1 --timeout 9").exits(0).never_says("warning");
    run("--op bare --profile --against x --fail-on-regression 1")
        .exits(2)
        .says("cannot be used with");
}

fn a_profile_with_cold_caches_flushes_them() {
    let run = run("--op bare --profile 0.05 --cache cold").exits(0);
    // No machine flushes its caches in 10 µs.
    assert!(run.stdout.split(' ').nth(1).unwrap().parse::<u64>().unwrap() < 5000, "{run}");
}

fn a_merge_applies_the_filters() {
    let sandbox = Sandbox::new();
    let all = sandbox.run("--op bare,changing --check").exits(0);
    sandbox.write("all.json", all.json.to_string());
    for (flags, ids) in [
        ("", &all.ids()[..]),
        ("--op bare", &["bare/bare/"]),
        ("tag:changing --skip n=1", &["changing/changing/n=2"]),
    ] {
        let merged = sandbox.run(&format!("{flags} --merge all.json")).exits(0);
        assert!(
            merged.ids().len() == ids.len() && ids.iter().all(|id| merged.ids().contains(id)),
            "{merged}"
        );
    }
    sandbox.run("--op bare --json all.json --merge all.json").exits(2).says("would replace");
}

tests![
    no_flag_is_silently_ignored,
    a_profile_with_cold_caches_flushes_them,
    a_merge_applies_the_filters,
    selections_intersect,
    a_baseline_that_is_not_selected_still_checks_its_rival,
    every_flag_has_a_variable_and_beats_it,
    an_empty_selection_names_what_is_near,
    bad_flags_are_refused,
    cargo_test_checks_each_short_case_and_times_none,
    nextest_lists_and_then_runs_by_exact_name,
];
