//! The harness on a GPU, or on the stand-in driver of `tests/cuda-standin`.

mod arguments;
mod explaining;
mod feeds;
mod fixtures;
mod memory;
mod sharing;
#[path = "../support/mod.rs"]
mod support;
mod timing;

use opbench::kernels::cuda::{Card, Gpu};
use serde_json::Value;
use support::cards::{a_card, is_emulated, the_stand_in};
use support::{Run, Sandbox, run};

const QUICK: &str = "--max-time 0.05";
/// A hold that is waited for then reads as 1,000 s or more, which no load on the machine can pass for.
const SLOW_HOLDS: [(&str, &str); 1] = [("CUDA_STANDIN_FAULT", "slow:hold")];

#[track_caller]
fn assert_timed(case: &Value) {
    assert!(case["status"] == "ok" && case["time_ns"]["median"].as_f64().unwrap() > 0.0, "{case}");
}

/// For a case that has run with [`SLOW_HOLDS`].
#[track_caller]
fn assert_has_no_hold(case: &Value) {
    assert_timed(case);
    assert!(case["time_ns"]["median"].as_f64().unwrap() < 60e9, "{case}");
}

#[track_caller]
fn assert_failed(run: &Run, id: &str, reason: &str) {
    let case = run.case(id);
    let says_why = case["reason"].as_str().is_some_and(|text| text.contains(reason));
    assert!(case["status"] == "failed" && case["time_ns"].is_null() && says_why, "{case}\n{run}");
}

fn has_note(case: &Value, text: &str) -> bool {
    case["notes"].to_string().contains(text)
}

/// The calls that the stand-in has logged in a run that succeeds.
fn logged(sandbox: &Sandbox, flags: &str) -> String {
    let log = sandbox.path("driver.log");
    sandbox.run_with(&[("CUDA_STANDIN_LOG", log.to_str().unwrap())], flags).exits(0);
    sandbox.read(log)
}

fn with_no_card_cases_are_skipped_in_one_line() {
    let hidden = [("CUDA_VISIBLE_DEVICES", "")];
    if Card::find(0).is_ok() {
        let run = Sandbox::new().run_with(&[("OPBENCH_NVRTC", "nowhere")], QUICK).exits(0);
        assert_eq!(run.stdout.matches("no NVRTC").count(), 1, "{run}");
    }
    let run = Sandbox::new().run_with(&hidden, QUICK).exits(0).says("1 ok, 4 skipped");
    assert_eq!(run.stdout.matches("no CUDA").count(), 1, "{run}");
    assert!(run.json["machine"]["gpu"].is_null());
    for flags in ["--device cuda", "--device cuda --criterion", "--device cuda --op tail --hunt 1"]
    {
        Sandbox::new().run_with(&hidden, flags).exits(2).says("error: --device cuda: no CUDA");
    }
}

fn kernels_are_checked_and_timed_hot_and_cold() {
    let gpu = Card::find(0).unwrap();
    for cache in ["hot", "cold"] {
        let run = run(&format!("--device cuda --cache {cache} {QUICK}")).exits(0).says(&gpu.name);
        assert_eq!((run.cases().len(), &run.json["machine"]["gpu"]), (4, &gpu.name.clone().into()));
        assert!(run.stdout.contains(run.json["machine"]["nvrtc"].as_str().unwrap()), "{run}");
        for case in run.cases() {
            assert_timed(case);
            assert!(case["check"] == "passed" && case["cache"] == cache, "{case}");
            assert_eq!(has_note(case, "emulated"), is_emulated(), "{case}");
            assert!(!has_note(case, "a call at a time"), "{case}");
            let number = |path| case.pointer(path).unwrap().as_f64().unwrap();
            let share = number("/bytes") / number("/time_ns/median") / number("/limit/gbps");
            // Twice the stand-in's memory clock, times its bus width.
            assert!(!is_emulated() || number("/limit/gbps") == 64.0, "{case}");
            assert!((number("/limit/share") / share - 1.0).abs() < 1e-9, "{case}");
        }
    }
}

/// The host returns from a launch at once, so only the device's clock can read this.
fn the_time_is_the_devices() {
    for flags in ["--cache hot", "--cache cold", "--criterion"] {
        let run = run(&format!("--exact spin/spin/ns=100000 {flags} {QUICK}")).exits(0);
        assert!(run.case("spin")["time_ns"]["min"].as_f64().unwrap() > 98_000.0, "{run}");
    }
}

fn each_failure_is_its_own_cases_alone() {
    let run =
        run(&format!("--op fails --op triple {QUICK}")).exits(1).says("4 ok, 0 skipped, 5 failed");
    assert_failed(&run, "does_not_compile", "typo.cu(3): error: identifier \"undeclared\"");
    assert_failed(&run, "too_many_threads", "cannot launch kernel `fault`");
    assert_failed(&run, "too_much_memory", "out of memory on cuda:0");
    assert_failed(&run, "/faults/", "CUDA_ERROR_");
    assert_failed(&run, "faults_while_timed", "CUDA_ERROR_");
    for id in ["sound_first", "sound_last", "triple/n=1000", "triple/n=4099"] {
        assert_timed(run.case(id));
    }
}

fn kernels_are_audited_and_probed() {
    let run = run(&format!("--op audited --strict {QUICK}")).exits(1);
    assert_failed(&run, "past_the_end", "past the end of `y`, at offset 99");
    assert_failed(&run, "=input", "into `x`, which it takes as shared, at offset 7");
    assert_failed(&run, "rare", "Its first calls were right");
    assert_failed(&run, "remembers", "in all but one element");
    for (id, cause) in [("none", None), ("clips", Some("large")), ("overread", Some("overread"))] {
        assert_timed(run.case(id));
        assert_eq!(run.case(id)["fragile"][0]["cause"].as_str(), cause, "{run}");
    }
}

fn an_input_too_large_for_the_card_fails_its_case() {
    let run = Sandbox::new().run_with(&[("CUDA_STANDIN_MEMORY", "45000")], "--op triple --check");
    assert_failed(&run, "n=4099", "out of memory on cuda:0");
    assert_eq!(run.exits(1).case("n=1000")["check"], "passed");
}

fn a_card_is_picked_by_number() {
    let run_on = |flags| run(&format!("--exact tail/tail/n=31 --device {flags}"));
    let second = run_on("cuda:1").exits(1).says("--device cuda:1");
    assert_eq!(second.json["machine"]["gpu"], Gpu::new(1).unwrap().name());
    assert_ne!(second.json["machine"]["gpu"], Gpu::new(0).unwrap().name());
    run("--op fails --check too_much --device cuda:1").says("out of memory on cuda:1");
    run_on("cuda:2").exits(2).says("no CUDA device 2: the driver sees 2");
}

fn a_toolkits_stub_does_not_hide_the_driver() {
    let stubs = std::env::var("CUDA_STANDIN_BUILD").unwrap() + "/stubs";
    let both = format!("{stubs}:{}", std::env::var("LD_LIBRARY_PATH").unwrap());
    let run_with = |path| {
        Sandbox::new().run_with(&[("LD_LIBRARY_PATH", path)], "--op triple --check --device cuda")
    };
    run_with(&both).exits(0).says("2 ok");
    run_with(&stubs).exits(2).says("no CUDA driver (libcuda): install");
}

fn blocking_launches_are_turned_off_for_timing_alone() {
    let run_with = |flags: &str| {
        Sandbox::new().run_with(&[("CUDA_LAUNCH_BLOCKING", "1")], &format!("--op triple {flags}"))
    };
    for flags in ["", "--in-process"] {
        let run =
            run_with(&format!("{flags} {QUICK}")).exits(0).says("CUDA_LAUNCH_BLOCKING is ignored");
        run.never_says("it waits").cases().iter().for_each(assert_timed);
    }
    run_with("--check").exits(0).never_says("ignored");
}

fn cold_times_of_the_first_release_are_not_compared() {
    let (sandbox, case) = (Sandbox::new(), format!("--exact spin/spin/ns=0 --cache cold {QUICK}"));
    let mut stored = sandbox.run(&format!("{case} --save-baseline old")).exits(0).json;
    stored["machine"].as_object_mut().unwrap().remove("nvrtc");
    sandbox.write("target/opbench/opbench-tests/gpu/baselines/old.json", stored.to_string());
    let run = sandbox.run(&format!("{case} --baseline old")).exits(0);
    assert!(has_note(run.case("spin"), "include the events' own cost"), "{run}");
}

fn criterion_times_kernels() {
    let run = run(&format!("--criterion --op in_place,waits --set why=syncs {QUICK}"))
        .exits(0)
        .says("thrpt:");
    for case in run.cases() {
        assert_timed(case);
        assert_eq!(has_note(case, "emulated"), is_emulated(), "{case}");
        assert!(case["limit"]["share"].as_f64().unwrap() > 0.0, "{case}");
    }
    assert!(has_note(run.case("rival"), "it waits"), "{run}");
}

fn a_profile_launches_nothing_but_the_case() {
    // The stand-in then refuses the kernel that holds the stream.
    let no_hold = [("CUDA_STANDIN_FAULT", "launch:hold")];
    let profile = |id| Sandbox::new().run_with(&no_hold, &format!("--profile 60 --exact {id}"));
    profile("triple/triple/n=1000").exits(0).says("100 calls");
    profile("fails/faults/n=1000").exits(1).says("fails/faults/n=1000: ");
}

fn a_hunt_finds_a_wrong_kernel() {
    run("--op tail --hunt 60 --check --set n=31,64").exits(1).says("WRONG tail/tail/n=31");
}

fn constants_and_block_sizes_are_tuned() {
    let run = run(&format!("--op tuned --set n=3000 {QUICK}")).exits(1).says("8 failed");
    assert_failed(&run, "[ITEMS=3,block=64]", "three items do not compile");
    assert_failed(&run, "[ITEMS=4,block=2048]", "cannot launch kernel `by_items`");
    let run = run.says("best of 10 variants");
    let timed = run.cases().iter().filter(|case| case["time_ns"].is_object());
    assert!(timed.map(|case| assert_eq!(case["check"], "passed")).count() >= 4, "{run}");
}

support::tests![needs a_card:
    constants_and_block_sizes_are_tuned,
    kernels_are_checked_and_timed_hot_and_cold,
    the_time_is_the_devices,
    each_failure_is_its_own_cases_alone,
    kernels_are_audited_and_probed,
    cold_times_of_the_first_release_are_not_compared,
    criterion_times_kernels,
    a_profile_launches_nothing_but_the_case,
    a_hunt_finds_a_wrong_kernel,
    blocking_launches_are_turned_off_for_timing_alone,
];
support::tests![with_no_card_cases_are_skipped_in_one_line,];
support::tests![needs the_stand_in:
    an_input_too_large_for_the_card_fails_its_case,
    a_card_is_picked_by_number,
    a_toolkits_stub_does_not_hide_the_driver,
];

fn main() -> std::process::ExitCode {
    // On one card, the tests' holds and faults would disturb each other. Each process has its own stand-in.
    support::main_with(|| support::run_tests(!is_emulated()))
}
