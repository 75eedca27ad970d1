//! Faults from public bug reports, each beside a right kernel. They were written without sight of the probes.

#[path = "../support/mod.rs"]
mod support;

mod codes;
mod elementwise;
mod layouts;
mod reductions;
mod state;

use std::collections::BTreeSet;

/// `docs/reference/limits.md` says why.
const SPARED: [&str; 8] = [
    "dense_columns",
    "elu",
    "log_add_exp",
    "modulus",
    "moving_mean",
    "nrm2",
    "round_even",
    "unit_histogram",
];

fn main() -> std::process::ExitCode {
    support::main()
}

fn the_faults_are_caught_and_no_right_kernel_is_blamed() {
    let run = support::run("--check --strict --threads 2").exits(1);
    let (mut ops, mut caught) = (BTreeSet::new(), BTreeSet::new());
    for case in run.cases() {
        let is_blamed = case["status"] != "ok" || !case["fragile"].is_null();
        let is_right = case["contender"].as_str().unwrap().starts_with("right");
        assert!(!(is_right && is_blamed), "{case:#}");
        ops.insert(case["op"].as_str().unwrap());
        caught.extend(case["op"].as_str().filter(|_| is_blamed));
    }
    assert_eq!((ops.len(), Vec::from_iter(ops.difference(&caught).copied())), (30, SPARED.into()));
}

support::tests![the_faults_are_caught_and_no_right_kernel_is_blamed];
