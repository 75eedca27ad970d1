//! Deliberately wrong kernels, through the macros and a real benchmark binary.
//!
//! Most fixtures have a parameter `fault`, which is `"none"` for the kernel that is right.

#[path = "../support/mod.rs"]
mod support;

mod accuracy;
mod audits;
mod backward;
mod dense;
mod fragile;
mod memory;
mod mixed;
mod own_memory;
mod packed;
mod peers;
mod right;
mod rounding;
mod sparse;
mod stray;
mod structure;
mod sums;
mod values;

use serde_json::Value;

fn main() -> std::process::ExitCode {
    memory::apply_limit();
    support::main()
}

fn check(op: &str) -> support::Run {
    support::run(&format!("--op {op} --check"))
}

#[track_caller]
fn passed(case: &Value) {
    assert!(case["status"] == "ok" && case["check"] == "passed", "{case:#}");
}

#[track_caller]
fn timed(case: &Value) {
    assert!(case["status"] == "ok" && case["time_ns"].is_object(), "{case:#}");
}

#[track_caller]
fn caught(case: &Value, words: &str) {
    assert!(case["status"] == "failed" && case["check"] == "failed", "{case:#}");
    assert!(reason(case).contains(words), "no {words:?} in {case:#}");
}

/// The case failed for a mistake in its declaration.
#[track_caller]
fn refused(case: &Value, words: &str) {
    assert!(case["status"] == "failed" && case["check"] == "none", "{case:#}");
    assert!(reason(case).contains(words), "no {words:?} in {case:#}");
}

fn reason(case: &Value) -> &str {
    case["reason"].as_str().unwrap_or_default()
}

/// The work of the fixtures whose fault has nothing to do with their arithmetic.
fn negate(x: &[f32], y: &mut [f32]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y = -x);
}

fn negated(x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| -x).collect()
}
