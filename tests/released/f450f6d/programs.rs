//! Each program keeps its ids, passes its checks, and gets the same input bytes.

use std::collections::HashSet;
use std::io::Write;
use std::process::Command;

use serde_json::Value;

use crate::run::{HERE, Program, exits, expected, json};

/// Later releases may add cases.
#[track_caller]
fn assert_keeps(name: &str, lines: &[String]) {
    let found: HashSet<&str> = lines.iter().map(String::as_str).collect();
    let expected = expected(name);
    let lost: Vec<_> = expected.lines().filter(|line| !found.contains(line)).collect();
    assert!(!expected.is_empty() && lost.is_empty(), "{name} has lost {lost:#?}");
}

/// A line for each selected case: its id, and an FNV-1a hash of its dumped inputs.
fn input_hashes(program: &Program, selection: &str) -> Vec<String> {
    let cases = program.cases(&format!("{selection} --device cpu --check --dump $OUT/dump"));
    assert!(cases.iter().all(|case| case["status"] != "failed"));
    let line = |folder: std::io::Result<std::fs::DirEntry>| {
        let folder = folder.unwrap().path();
        let record = json(&folder.join("case.json"));
        let mut files: Vec<_> = folder.read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        files.sort();
        files.retain(|file| {
            let argument = file.file_name().unwrap().to_str().unwrap().split('.').next();
            record["inputs"].get(argument.unwrap()).is_some()
        });
        let bytes = files.iter().flat_map(|file| std::fs::read(file).unwrap());
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        format!("{} {hash:016x}", record["id"].as_str().unwrap())
    };
    program.path("dump").read_dir().unwrap().map(line).collect()
}

#[track_caller]
fn assert_unchanged(name: &str, program: &Program, run_selection: &str) {
    assert_keeps(&format!("{name}.ids"), &program.ids("--tag all --list"));
    assert_keeps(&format!("{name}.inputs"), &input_hashes(program, run_selection));
}

const QUICK: &str = "--tag all --skip-tag long --skip n=1000000 --skip tiled --samples 3 --seed 5";

#[test]
fn the_page_on_the_dsl() {
    assert_unchanged("dsl", &Program::new(env!("CARGO_BIN_EXE_dsl")), QUICK);
}

#[test]
fn the_other_pages() {
    assert_unchanged("guides", &Program::new(env!("CARGO_BIN_EXE_guides")), QUICK);
}

#[test]
fn the_tutorial() {
    assert_unchanged("tutorial", &Program::new(env!("CARGO_BIN_EXE_tutorial")), QUICK);
}

#[test]
fn types_and_a_backend_of_the_user_s() {
    let program = Program::new(env!("CARGO_BIN_EXE_own_types"));
    assert_unchanged("own_types", &program, QUICK);
    let timed = program.cases("--max-time 0.002");
    for id in ["reverse/stack/n=33", "ends/ends/n=5,step=3", "product/wrapped/n=40"] {
        let case = timed.iter().find(|case| case["id"] == id).unwrap();
        assert!(case["check"] == "passed" && case["time_ns"].is_object(), "{case}");
    }
}

#[test]
fn a_cuda_kernel_passes_or_is_skipped() {
    let program = Program::new(env!("CARGO_BIN_EXE_guides"));
    let case = program.cases("--exact halve/halve/n=1000 --check").remove(0);
    assert!(case["status"] == "skipped" || case["check"] == "passed", "{case}");
}

#[test]
fn a_criterion_of_the_user_s() {
    let program = Program::new(env!("CARGO_BIN_EXE_own_criterion"));
    assert!(exits(0, &mut program.command("--test")).contains("last/last/n=8"));
}

#[test]
fn the_built_in_suites() {
    let root = format!("{HERE}/../../..");
    // With these flags cargo finds the program that `cargo test --workspace` has just built.
    let build = "test --workspace --bench ops --no-run --message-format json";
    let messages = exits(0, Command::new(env!("CARGO")).args(build.split(' ')).current_dir(&root));
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let ops = messages.filter(|message| message["target"]["kind"][0] == "bench").last().unwrap();
    let program = Program::working_in(root, ops["executable"].as_str().unwrap());
    let selection = "--tag short,static_runtime,layouts,matrix --skip-tag long --skip to_dense/";
    assert_unchanged("suites", &program, selection);
}

#[test]
fn a_python_peer() {
    let probe = Command::new("python3").args(["-c", "import numpy"]).output();
    if !probe.is_ok_and(|output| output.status.success()) {
        assert!(std::env::var_os("OPBENCH_TEST_PYTHON").is_none(), "python3 has no NumPy");
        return writeln!(std::io::stderr(), "skipped a_python_peer: python3 has no NumPy").unwrap();
    }
    let peer = "PYTHONPATH=../../../python python3 -B user/peer.py";
    let flags = format!("--max-time 0.002 --peer '{peer}'");
    let cases = Program::new(env!("CARGO_BIN_EXE_tutorial")).cases(&flags);
    let case = |id: &str| cases.iter().find(|case| case["id"] == id).expect(id);
    for id in ["max/numpy/n=1000", "max/prepared/n=4096", "relu/numpy/n=1000"] {
        assert!(case(id)["check"] == "passed" && case(id)["versus"].is_object(), "{}", case(id));
    }
    assert_eq!(case("sum/numpy/n=4096")["status"], "skipped");
}
