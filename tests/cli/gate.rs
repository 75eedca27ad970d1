//! The gate passes only what it measured, in every mode. Differences are so large that noise cannot matter.

use std::sync::LazyLock;
use std::time::Duration;

use opbench::prelude::*;

use crate::comparing::{is_build, run_as, write_build};
use crate::support::{Run, Sandbox, tests};

/// No change in time reaches this limit.
const LAX_GATE: &str = "--fail-on-regression 1e8";

/// No variable of a later run can change a kept program's name.
static HAS_SLOW_NAME: LazyLock<bool> =
    LazyLock::new(|| std::env::current_exe().unwrap().ends_with("slow"));

fn pause(micros: u64) {
    std::thread::sleep(Duration::from_micros(micros));
}

fn length(n: usize) -> usize {
    n + usize::from(is_build("resized") && n == 2)
}

fn sizes() -> Vec<usize> {
    if is_build("lacking") { vec![1] } else { vec![1, 2] }
}

#[op_bench(configs = { n in sizes() }, tags = ["changing"])]
fn watched(n: usize, #[dense(length(n))] x: &[u8]) -> opbench::Result<u8> {
    if is_build("skipping") && n == 2 { Err(opbench::skip("not today")) } else { Ok(x[0]) }
}

const LOST: &str = "watched/watched/n=2";

fn a_case_that_was_not_measured_fails_the_gate_unless_it_is_waived() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    run_as(&sandbox, "first", "--op watched --save-baseline first").exits(0);
    for other in ["--against first", "--baseline first"] {
        for build in ["lacking", "skipping", "resized"] {
            let run =
                |flags: &str| run_as(&sandbox, build, &format!("--op watched {other} {flags}"));
            run("").exits(0).says(LOST);
            run(LAX_GATE).exits(3).says("1 case was not measured");
            run(&format!("{LAX_GATE} --waive watched/watched/n=1")).exits(3);
            for name in [LOST, "watched/watched"] {
                run(&format!("{LAX_GATE} --waive {name}")).exits(0).says("(waived)");
            }
        }
    }
    run_as(&sandbox, "first", "--op watched --against first --waive watch")
        .exits(0)
        .says("--waive watch names no case");
    // What the other build skips or lacks cannot have got worse.
    for build in ["skipping", "lacking"] {
        write_build(&sandbox, build);
        run_as(&sandbox, "first", &format!("--op watched --against {build} {LAX_GATE}")).exits(0);
    }
}

fn every_report_lists_what_was_not_measured() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    let reports = ["csv", "markdown", "html", "dispatch", "bencher", "github-benchmark"];
    let flags = reports.map(|flag| format!("--{flag} {flag}")).join(" ");
    for (build, why) in [
        ("lacking", "this run lacks it"),
        ("skipping", "not today"),
        ("resized", "different inputs"),
    ] {
        let run = run_as(&sandbox, build, &format!("--op watched --against first {flags}"))
            .exits(0)
            .says(why);
        for report in reports {
            let text = sandbox.read(report);
            assert!(
                text.contains(LOST)
                    && text.contains(if report == "bencher" { "unmeasured" } else { why }),
                "{report}: {text}"
            );
        }
        sandbox.write("shard.json", run.json.to_string());
        sandbox.run(&format!("--merge shard.json {LAX_GATE}")).exits(3).says(why);
        sandbox.run(&format!("--merge shard.json {LAX_GATE} --waive {LOST}")).exits(0);
    }
}

#[op_bench(configs = { n in [1] }, tune = { k in 1..=9 }, tags = ["changing"])]
fn dethroned(k: usize, #[dense(n)] x: &[u8]) -> u8 {
    match k {
        1 if !is_build("slow") && !*HAS_SLOW_NAME => {}
        1 => pause(2000),
        _ => pause(200),
    }
    x[0]
}

fn slowing_only_the_best_variant_fails_the_gate() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    sandbox.write("w.csv", "op,n,calls\ndethroned,1,5\n");
    let flags = "--finalists 1 --fail-on-regression 50";
    run_as(&sandbox, "first", "--op dethroned --save-baseline first").exits(0);
    for other in ["--against first", "--baseline first"] {
        run_as(&sandbox, "slow", &format!("--op dethroned {other} {flags}"))
            .exits(3)
            .says("regression: dethroned/dethroned[k=");
    }
    let total = format!("--workload w.csv --against first {flags} --gate-on-total");
    run_as(&sandbox, "slow", &total).exits(3).says("regression: the total of dethroned");
}

#[op_bench(configs = { n in [1, 2] }, tags = ["changing"])]
fn remembered(#[dense(n)] x: &[u8]) -> u8 {
    if *HAS_SLOW_NAME {
        pause(200);
    }
    x[0]
}

fn each_case_of_a_baseline_is_compared_with_the_program_that_timed_it() {
    let sandbox = Sandbox::new();
    let run = |program: &str, flags: &str| {
        let mut command = sandbox.command_of_copy(
            program,
            &format!("--bench --op remembered --max-time 0.003 --json out.json {flags}"),
        );
        let run = Run::of(&mut command).exits(0);
        Run { json: sandbox.json("out.json"), ..run }
    };
    run("fast", "--save-baseline main");
    run("slow", "n=2 --save-baseline main");
    let [slow, fast] = ["slow", "fast"].map(|program| run(program, "--baseline main"));
    let [slower, faster] = [&slow.case("n=1")["change"], &fast.case("n=2")["change"]];
    assert_eq!([&slower["verdict"], &faster["verdict"]], ["slower", "faster"]);
    assert!(slower["coarse"].is_null() && faster["coarse"].is_null(), "{slower} {faster}");

    std::fs::remove_dir_all(sandbox.path(crate::comparing::BASELINE).with_file_name("programs"))
        .unwrap();
    let stored = run("slow", "n=1 --baseline main");
    assert_eq!(stored.case("n=1")["change"]["coarse"], true);
    assert!(
        stored.case("n=1")["notes"].to_string().contains("coarse: compared with a stored time")
    );
}

#[op_bench(configs = { path in ["a.mtx"] }, tags = ["changing"])]
fn reread(#[file(path)] a: &Csr<f32>) -> usize {
    a.nnz()
}

fn a_baseline_whose_files_have_changed_is_not_compared() {
    let sandbox = Sandbox::new();
    let write = |value| {
        sandbox.write(
            "a.mtx",
            format!("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 {value}\n"),
        )
    };
    write(1);
    run_as(&sandbox, "first", "--op reread --save-baseline main").exits(0);
    let gated = format!("--op reread --baseline main {LAX_GATE}");
    run_as(&sandbox, "first", &gated).exits(0);
    write(2);
    run_as(&sandbox, "first", &gated).exits(3).says("the baseline had different inputs");
}

fuzzed_params! { SIZES { n in 1..=40 } }

#[op_bench(configs = SIZES, samples = 2, tags = ["changing"])]
fn drifting(#[dense(n)] x: &[u8]) -> usize {
    if is_build("slow") && x.len() > 30 && rayon::current_num_threads() == 2 {
        pause(200);
    }
    x.len() + usize::from(is_build("broken") && x.len() > 6)
}

fn a_check_compares_answers() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    run_as(&sandbox, "first", "--op drifting --set n=9 --save-baseline first").exits(0);
    let check = |build, other| {
        run_as(&sandbox, build, &format!("--op drifting --set n=9 --check {other} {LAX_GATE}"))
    };
    for other in ["--against first", "--baseline first"] {
        assert!(
            check("first", other).exits(0).says("1 with the same output").case("n=9")["time_ns"]
                .is_null()
        );
    }
    check("broken", "--against first").exits(3).says("DIFFERS drifting/drifting/n=9");
}

fn several_thread_counts_are_each_compared() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    sandbox.write("w.csv", "op,n,calls\ndrifting,40,5\n");
    let run = run_as(
        &sandbox,
        "slow",
        "--workload w.csv --threads 1,2 --against first --fail-on-regression 1000 --gate-on-total",
    );
    let run = run.exits(3).says("regression: the total of drifting at threads=2");
    assert!(
        run.case("threads=1")["change"].is_object()
            && run.case("threads=2")["change"]["verdict"] == "slower",
        "{run}"
    );
    assert_eq!(run.json["totals"].as_array().unwrap().len(), 4);
}

fn a_hunt_finds_the_shapes_that_have_changed() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    let hunt = |build, flags| {
        run_as(&sandbox, build, &format!("--op drifting --hunt 600 --against first {flags}"))
    };
    let broken = hunt("broken", "--check --fail-on-regression 5")
        .exits(3)
        .says("DIFFERS drifting/drifting/n=7\n");
    assert!(broken.json["findings"][0]["replay"].as_str().unwrap().contains("--against first"));
    let slow =
        hunt("slow", "--set n=30,31 --threads 1,2 --threshold 1000 --fail-on-regression 1000")
            .exits(3);
    assert_eq!(
        [&slow.json["findings"][0]["kind"], &slow.json["findings"][0]["id"]],
        ["regressed", "drifting/drifting/n=31,threads=2"]
    );
}

fn a_hunt_with_no_time_for_an_op_does_not_pass() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    run_as(&sandbox, "first", &format!("--op drifting --hunt 0.000001 --against first {LAX_GATE}"))
        .exits(3)
        .says("the hunt ended before it had tried this op");
}

fn a_baseline_survives_a_partial_save_and_a_failed_gate() {
    let sandbox = Sandbox::new();
    let run = |program: &str, flags: &str| {
        let flags = format!("--bench --max-time 0.003 --save-baseline first {flags}");
        Run::of(&mut sandbox.command_of_copy(program, &flags))
    };
    run("fast", "--op dethroned").exits(0);
    run("fast", "--exact dethroned/dethroned[k=2]/n=1").exits(0);
    let flags = "--op dethroned --finalists 1 --baseline first --fail-on-regression 50";
    run("slow", flags).exits(3).says("baseline `first` is unchanged");
    run("slow", flags).exits(3);
}

fn an_op_that_a_workload_has_lost_is_missing_from_stored_times_too() {
    let sandbox = Sandbox::new();
    sandbox.write("w.csv", "op,n\nwatched,1\nremembered,1\n");
    let stored = run_as(&sandbox, "first", "--workload w.csv").exits(0).json.to_string();
    sandbox.write("old.json", stored.replace("remembered", "forgotten"));
    sandbox.run("--merge old.json --save-baseline old").exits(0);
    sandbox.write("w.csv", "op,n\nwatched,1\nforgotten,1\n");
    run_as(&sandbox, "first", &format!("--workload w.csv --baseline old {LAX_GATE}"))
        .exits(3)
        .says("forgotten/forgotten/n=1");
}

#[op_bench(configs = { n in [1] }, tags = ["changing"])]
fn erratic(#[dense(n)] x: &[u8]) -> u64 {
    use std::hash::{BuildHasher, RandomState};
    if is_build("racy") { RandomState::new().hash_one(x) } else { 1 }
}

fn an_answer_that_has_become_erratic_differs() {
    let sandbox = Sandbox::new();
    for (old, code, text) in [("first", 3, "differs from run to run"), ("racy", 0, "")] {
        write_build(&sandbox, old);
        run_as(&sandbox, "racy", &format!("--op erratic --against {old} {LAX_GATE}"))
            .exits(code)
            .says(text);
    }
}

tests![
    a_hunt_with_no_time_for_an_op_does_not_pass,
    a_baseline_survives_a_partial_save_and_a_failed_gate,
    an_op_that_a_workload_has_lost_is_missing_from_stored_times_too,
    an_answer_that_has_become_erratic_differs,
    a_case_that_was_not_measured_fails_the_gate_unless_it_is_waived,
    every_report_lists_what_was_not_measured,
    slowing_only_the_best_variant_fails_the_gate,
    each_case_of_a_baseline_is_compared_with_the_program_that_timed_it,
    a_baseline_whose_files_have_changed_is_not_compared,
    a_check_compares_answers,
    several_thread_counts_are_each_compared,
    a_hunt_finds_the_shapes_that_have_changed,
];
