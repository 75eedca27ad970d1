//! Cases that fail, and runs that are refused.

use opbench::prelude::*;

use crate::support::{Sandbox, run, tests};

#[op_bench(configs = { n in [1, 2] }, tags = ["faulty"])]
fn panics(n: usize) {
    assert!(n != 1, "one is too few");
}

#[op_bench(tags = ["faulty"])]
fn errs() -> Result<u8, std::num::ParseIntError> {
    "x".parse()
}

#[op_bench(op = "copy", baseline, configs = { n in [5] }, tags = ["faulty"])]
fn whole(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
    y.copy_from_slice(x);
}

#[op_bench(op = "copy", configs = { n in [5] }, tags = ["faulty"])]
fn all_but_one(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
    y[1..].copy_from_slice(&x[1..]);
}

#[op_bench(op = "copy", configs = { n in [5] }, tags = ["faulty"])]
fn other_input(#[dense(n, values = 1)] x: &[f32], #[out(n)] y: &mut [f32]) {
    y.copy_from_slice(x);
}

fn each_failure_is_reported_with_its_replay_and_the_rest_run() {
    let all = run("--tag faulty --max-time 0.001 --seed 3").exits(1);
    for id in ["panics/panics/n=2", "copy/whole/n=5"] {
        assert!(all.case(id)["time_ns"].is_object(), "{all}");
    }
    for (id, cause) in [
        ("panics/panics/n=1", "one is too few"),
        ("errs/errs/", "invalid digit"),
        ("copy/all_but_one/n=5", "differs from `whole`"),
        ("copy/other_input/n=5", "described differently"),
    ] {
        let case = all.case(id);
        assert!(case["status"] == "failed" && case["time_ns"].is_null(), "{case}");
        assert!(case["reason"].as_str().unwrap().contains(cause), "{case}");
        let replay = case["replay"].as_str().unwrap();
        assert!(
            all.stdout.contains(&format!("FAILED {id}")) && all.stdout.contains(replay),
            "{all}"
        );
        let flags = replay.strip_prefix("cargo bench -p opbench-tests --bench cli -- ").unwrap();
        assert_eq!(run(flags).exits(1).cases(), std::slice::from_ref(case));
    }
    assert_eq!(all.case("all_but_one")["check"], "failed");
}

/// Set to make two functions' configs meet.
const CLASH: &str = "TEST_CLASH";

fn one_if(clash: &str) -> usize {
    if std::env::var(CLASH).is_ok_and(|asked| asked == clash) { 1 } else { 2 }
}

#[op_bench(op = "clash", name = "same", baseline, configs = { n in [1] })]
fn first_of_one_name() {
    println!("it ran");
}

#[op_bench(op = "clash", name = "same", configs = { n in [one_if("ids")] })]
fn second_of_one_name() {}

#[op_bench(op = "clash", baseline, configs = { n in [one_if("baselines")] })]
fn second_baseline() {}

fn clashes_are_refused_before_anything_runs() {
    let run = |clash| Sandbox::new().run_with(&[(CLASH, clash)], "--op clash --check");
    run("none").exits(0).says("it ran");
    run("ids")
        .exits(2)
        .says("two functions have the id clash/same/n=1")
        .says("failures.rs")
        .never_says("it ran");
    run("baselines").exits(2).says("both the baseline").never_says("it ran");
}

fn an_output_that_cannot_be_written_is_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "text");
    for flag in ["json", "csv", "markdown", "html", "bencher", "github-benchmark", "dump"] {
        sandbox
            .run(&format!("--op clash --{flag} file/out"))
            .exits(2)
            .says("file/out")
            .never_says("it ran");
    }
    sandbox.run("--op clash --csv .").exits(2).never_says("it ran");
    sandbox.run("--op clash --csv out --html ./out").exits(2).says("two outputs");
}

#[op_bench(configs = { n in [1 << 10, 1 << 45] }, tags = ["huge"])]
fn huge(#[input(1)] _first: &Loud, #[dense(n, n)] x: &[u8]) -> u8 {
    x[0]
}

struct Loud;

impl opbench::Input for Loud {
    fn build(source: &opbench::Source<'_>) -> opbench::Result<Self> {
        println!("built for {}", source.param::<usize>("n")?);
        Ok(Self)
    }
}

fn an_input_that_is_too_large_fails_before_any_is_built() {
    let usual = run("--op huge --check").exits(1).says("built for 1024").never_says("built for 3");
    assert_eq!(usual.case("n=1024")["status"], "ok");
    usual.says("`x` takes");
    run("--exact huge/huge/n=1024 --max-memory 1MB")
        .exits(1)
        .says("`x` takes 1.00 MiB")
        .never_says("built");
    // The argument alone would fit.
    run("--exact huge/huge/n=1024 --max-memory 1500KB").exits(1).says("and checking 1.00 MiB more");
}

/// Most edits of `x` leave the answer as it was, and an oracle must then say whether that is right.
#[op_bench(op = "approximated", name = "exact", baseline, tags = ["approximated"])]
fn first_exactly(#[dense(500, values = 1..2)] x: &[f32]) -> f32 {
    x[0]
}

#[op_bench(op = "approximated", rtol = 0.1, tags = ["approximated"])]
fn first_roughly(#[dense(500, values = 1..2)] x: &[f32]) -> f32 {
    1.05 * x[0]
}

fn a_rough_rival_is_no_oracle_for_its_baseline() {
    crate::support::run("--tag approximated --check").exits(0).says("2 ok");
}

tests![
    a_rough_rival_is_no_oracle_for_its_baseline,
    each_failure_is_reported_with_its_replay_and_the_rest_run,
    clashes_are_refused_before_anything_runs,
    an_output_that_cannot_be_written_is_refused_before_anything_runs,
    an_input_that_is_too_large_fails_before_any_is_built,
];
