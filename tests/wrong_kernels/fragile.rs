//! Kernels that are right on the timed data, and wrong on other data that their signatures allow.

use std::hint::black_box;

use opbench::prelude::*;
use serde_json::Value;

use crate::{check, negate, negated, passed, support, timed};

#[track_caller]
pub(crate) fn marked(case: &Value, cause: &str) {
    passed(case);
    assert_eq!(case["fragile"][0]["cause"], cause, "{case:#}");
}

#[track_caller]
pub(crate) fn unmarked(case: &Value) {
    assert!(case["status"] == "ok" && case["fragile"].is_null(), "{case:#}");
}

fn log_sum_exp(x: &[f64]) -> f64 {
    let top = x.iter().copied().fold(f64::MIN, f64::max);
    top + x.iter().map(|x| (x - top).exp()).sum::<f64>().ln()
}

#[op_bench(configs = { from in ["top", "nothing", "zero"] }, check = log_sum_exp)]
fn shifts(from: &str, #[dense(700)] x: &[f32]) -> f32 {
    let top = match from {
        "top" => x.iter().copied().fold(f32::MIN, f32::max),
        "zero" => x.iter().copied().fold(0.0, f32::max),
        _ => 0.0,
    };
    top + x.iter().map(|x| (x - top).exp()).sum::<f32>().ln()
}

fn standardised(x: &[f64]) -> Vec<f64> {
    let mean = x.iter().sum::<f64>() / 256.0;
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 256.0;
    x.iter().map(|x| (x - mean) / (variance + 1e-5).sqrt()).collect()
}

#[op_bench(configs = { passes in [1, 2] }, check = standardised)]
fn layer_norm(passes: usize, #[dense(256)] x: &[f32]) -> Vec<f32> {
    let mean_of = |f: &dyn Fn(f32) -> f32| x.iter().map(|&x| f(x)).sum::<f32>() / 256.0;
    let mean = mean_of(&|x| x);
    let variance = match passes {
        1 => mean_of(&|x| x * x) - mean * mean,
        _ => mean_of(&|x| (x - mean).powi(2)),
    };
    x.iter().map(|x| (x - mean) / (variance + 1e-5).sqrt()).collect()
}

fn scaled(x: &[f64]) -> Vec<f64> {
    let top = x.iter().fold(1e-30, |top, x| x.abs().max(top));
    x.iter().map(|x| x / top).collect()
}

#[op_bench(check = scaled)]
fn divides_by_its_maximum(#[dense(100)] x: &[f32]) -> Vec<f32> {
    let top = x.iter().fold(0.0, |top, x| x.abs().max(top));
    x.iter().map(|x| x / top).collect()
}

#[op_bench(check = |x: &[i32]| *x.iter().max().unwrap())]
fn maximum_from_zero(#[dense(100)] x: &[i32]) -> i32 {
    x.iter().fold(0, |top, &x| x.max(top))
}

fn ranks(x: &[f32]) -> Vec<u32> {
    let mut order = Vec::from_iter(0..x.len() as u32);
    order.sort_by(|&a, &b| x[a as usize].total_cmp(&x[b as usize]));
    order
}

#[op_bench(check = |x: &[f32]| ranks(x)[0])]
fn last_minimum(#[dense(100)] x: &[f32]) -> u32 {
    (0..100).rev().min_by(|&a, &b| x[a].total_cmp(&x[b])).unwrap() as u32
}

#[op_bench(check = |a: &[u16], b: &[u16]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a.midpoint(*b))))]
fn midpoint_wraps(#[dense(100)] a: &[u16], #[dense(100)] b: &[u16]) -> Vec<u16> {
    a.iter().zip(b).map(|(a, b)| a.wrapping_add(*b) / 2).collect()
}

#[op_bench(check = |x: &[f64]| x.iter().map(|x| x * x).sum::<f64>().sqrt() / 64.0)]
fn squares_in_f16(#[dense(64)] x: &[f16]) -> f16 {
    f16::from_f32(x.iter().map(|&x| (x * x).to_f32()).sum::<f32>().sqrt() / 64.0)
}

fn unusual_values_mark_a_kernel_with_the_cause() {
    let ops = "shifts,layer_norm,divides_by_its_maximum,maximum_from_zero,last_minimum,midpoint_wraps,squares_in_f16";
    let run = check(ops).exits(0);
    for (id, cause) in [
        ("from=nothing", "large"),
        ("from=zero", "negative"),
        ("passes=1", "offset"),
        ("divides_by_its_maximum", "zero"),
        ("maximum_from_zero", "negative"),
        ("last_minimum", "ties"),
        ("midpoint_wraps", "extremes"),
        ("squares_in_f16", "extremes"),
    ] {
        marked(run.case(id), cause);
    }
    unmarked(run.case("from=top"));
    unmarked(run.case("passes=2"));
}

/// Reads one element at this offset, whatever is there.
fn peek(start: *const f32, offset: isize) -> f32 {
    // SAFETY: none. This is the fault under test, and it stays within the margins that opbench allocates.
    unsafe { black_box(start).offset(offset).read_volatile() }
}

#[op_bench(configs = { (n, offset) in [(64, 63), (64, 64), (61, 61), (64, -1)] }, check = negated)]
fn peeks(offset: isize, #[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
    peek(x.as_ptr(), offset);
    negate(x, y);
}

#[op_bench(configs = { on in ["input", "output", "difference"] }, check = negated)]
fn assumes_alignment(on: &str, #[dense(64)] x: &[f32], #[out(64)] y: &mut [f32]) {
    let [from, to] = [x.as_ptr().addr(), y.as_ptr().addr()];
    match on {
        "input" if from % 16 != 0 => std::process::abort(),
        "output" => assert_eq!(to % 32, 0),
        "difference" if from.wrapping_sub(to) % 16 != 0 => return,
        _ => {}
    }
    negate(x, y);
}

#[op_bench(configs = { assumes in ["nothing", "rows", "elements"] }, check = |a: ArrayView2<f64>| a.to_owned())]
fn assumes_strides(assumes: &str, #[dense(6, 5)] a: ArrayView2<f32>, #[out(6, 5)] y: &mut [f32]) {
    let [row, column] = match assumes {
        "rows" => [5 * a.strides()[1], a.strides()[1]],
        "elements" => [a.strides()[0], 1],
        _ => [a.strides()[0], a.strides()[1]],
    };
    for (y, at) in y.iter_mut().zip(0..) {
        *y = peek(a.as_ptr(), at / 5 * row + at % 5 * column);
    }
}

fn unusual_places_mark_a_kernel_with_the_cause() {
    let run = check("peeks,assumes_alignment,assumes_strides").exits(0);
    for (ids, cause) in [
        (&["offset=64", "offset=61", "offset=-1"][..], "overread"),
        (&["on=input", "on=output", "on=difference"], "alignment"),
        (&["assumes=rows", "assumes=elements"], "strides"),
    ] {
        ids.iter().for_each(|id| marked(run.case(id), cause));
    }
    unmarked(run.case("offset=63"));
    unmarked(run.case("assumes=nothing"));
}

fn a_fragile_kernel_keeps_its_time_and_fails_only_under_strict() {
    for id in ["shifts/shifts/from=nothing", "assumes_alignment/assumes_alignment/on=input"] {
        for (flags, code) in [("--max-time 1", 0), ("--max-time 0.01 --strict", 1)] {
            let run = support::run(&format!("--exact {id} {flags}")).exits(code).says("FRAGILE");
            timed(run.case(id));
            passed(run.case(id));
            let replay = run.case(id)["replay"].as_str().unwrap();
            support::run(replay.split_once(" -- ").unwrap().1).says("FRAGILE");
        }
    }
}

fn plain_log_sum_exp(x: &[f32]) -> f32 {
    x.iter().map(|x| x.exp()).sum::<f32>().ln()
}

#[op_bench(op = "limited", name = "declared", check = log_sum_exp)]
fn declared(#[dense(99, values = -20.0..20.0)] x: &[f32]) -> f32 {
    plain_log_sum_exp(x)
}

#[op_bench(op = "exempted", name = "from_large", check = log_sum_exp, exempt = [large])]
#[op_bench(op = "exempted", name = "from_ties", check = log_sum_exp, exempt = [ties])]
fn exempted(#[dense(99)] x: &[f32]) -> f32 {
    plain_log_sum_exp(x)
}

/// Declared values that include negative ones do not excuse it.
#[op_bench(op = "within", check = |x: &[f64]| x.iter().copied().fold(f64::MIN, f64::max))]
fn within(#[dense(99, values = -1.0..1.0)] x: &[f32]) -> f32 {
    x.iter().copied().fold(0.0, f32::max)
}

/// On large values the reference overflows too, so they tell nothing.
#[op_bench(check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| x.exp())))]
fn exponential(#[dense(99)] x: &[f32]) -> Vec<f32> {
    x.iter().map(|x| x.exp()).collect()
}

fn declarations_and_the_oracle_narrow_the_probes() {
    let run = check("limited,exempted,within,exponential");
    for id in ["declared", "from_large", "exponential"] {
        unmarked(run.case(id));
    }
    marked(run.case("from_ties"), "large");
    marked(run.case("within"), "negative");
}

#[op_bench(op = "outvoted", baseline)]
fn from_zero(#[dense(99)] x: &[f32]) -> f32 {
    x.iter().copied().fold(0.0, f32::max)
}

#[op_bench(op = "outvoted", name = "one")]
#[op_bench(op = "outvoted", name = "two")]
fn from_lowest(#[dense(99)] x: &[f32]) -> f32 {
    x.iter().copied().fold(f32::MIN, f32::max)
}

fn a_fragile_baseline_is_outvoted() {
    let run = check("outvoted").says("this baseline is the suspect");
    assert_eq!(run.case("from_zero")["fragile"][0]["cause"], "negative");
    unmarked(run.case("one"));
    unmarked(run.case("two"));
}

support::tests![
    unusual_values_mark_a_kernel_with_the_cause,
    unusual_places_mark_a_kernel_with_the_cause,
    a_fragile_kernel_keeps_its_time_and_fails_only_under_strict,
    declarations_and_the_oracle_narrow_the_probes,
    a_fragile_baseline_is_outvoted,
];
