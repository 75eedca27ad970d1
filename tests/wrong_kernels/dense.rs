//! Wrong kernels on dense tensors, and what is reported of them.

use std::sync::atomic::{AtomicBool, Ordering};

use opbench::prelude::*;

use crate::support::{self, Sandbox};
use crate::{caught, check, passed, reason, refused};

configs! {
    FAULTS { fault in ["none", "nothing", "last", "once", "accumulates"] }
}

static WAS_CALLED: AtomicBool = AtomicBool::new(false);

fn copy_with<T: Element>(fault: &str, x: &[T], out: &mut [T]) {
    match fault {
        "nothing" => {}
        "last" => out[..x.len() - 1].copy_from_slice(&x[..x.len() - 1]),
        "once" if WAS_CALLED.swap(true, Ordering::Relaxed) => out.fill(T::ZERO),
        "accumulates" => out.iter_mut().zip(x).for_each(|(out, &x)| *out = out.plus(x)),
        _ => out.copy_from_slice(x),
    }
}

#[op_bench(configs = FAULTS, types = [f32, bf16, u8], check = |x: &[T]| x.to_vec())]
fn by_reference<T: Element>(fault: &str, #[dense(99)] x: &[T], #[out(99)] out: &mut [T]) {
    copy_with(fault, x, out);
}

#[op_bench(op = "by_rival", configs = FAULTS, types = [f32, bf16, u8], baseline)]
fn plain<T: Element>(#[dense(99)] x: &[T], #[out(99)] out: &mut [T]) {
    out.copy_from_slice(x);
}

#[op_bench(op = "by_rival", configs = FAULTS, types = [f32, bf16, u8])]
fn faulty<T: Element>(fault: &str, #[dense(99)] x: &[T], #[out(99)] out: &mut [T]) {
    copy_with(fault, x, out);
}

fn outputs_must_be_wholly_and_always_overwritten() {
    for (op, contender) in [("by_reference", "by_reference"), ("by_rival", "faulty")] {
        for dtype in ["f32", "bf16", "u8"] {
            let run = support::run(&format!("--op {op} --dtype {dtype} --check")).exits(1);
            let case = |fault: &str| {
                let mut ours = run.cases().iter().filter(|case| case["contender"] == contender);
                ours.find(|case| case["params"]["fault"] == fault).unwrap()
            };
            passed(case("none"));
            caught(case("last"), "1 of 99 elements differ; the worst is at [98]");
            for fault in ["nothing", "once", "accumulates"] {
                caught(case(fault), "of 99 elements differ");
            }
        }
    }
}

#[op_bench(configs = { value in 0..=255 }, check = |x: &[u8]| x.to_vec())]
fn untouched(#[dense(2, values = value)] x: &[u8], #[out(2)] out: &mut [u8]) {
    out[0] = x[0];
}

#[op_bench(configs = { value in [false, true] }, check = |x: &[bool]| x.to_vec())]
fn untouched_flag(#[dense(2, values = value)] x: &[bool], #[out(2)] out: &mut [bool]) {
    out[0] = x[0];
}

fn no_right_answer_can_be_mistaken_for_integer_poison() {
    let run = check("untouched,untouched_flag");
    assert_eq!(run.cases().len(), 258);
    run.cases().iter().for_each(|case| caught(case, "the worst is at [1]"));
}

#[op_bench(check = |x: &[f32]| x.to_vec())]
fn one_nan(#[dense(9)] x: &[f32]) -> Vec<f32> {
    [&x[..4], &[f32::NAN], &x[5..]].concat()
}

#[op_bench(check = |x: &[f32]| x.to_vec())]
fn remembers(#[dense(9)] x: &[f32]) -> Vec<f32> {
    static FIRST: std::sync::OnceLock<Vec<f32>> = std::sync::OnceLock::new();
    FIRST.get_or_init(|| x.to_vec()).clone()
}

#[op_bench(check = |x: &[f32]| x.to_vec())]
fn keeps_adding<'a>(#[dense(9)] x: &'a [f32], #[out(9)] out: &'a mut [f32]) -> impl FnMut() + 'a {
    out.fill(0.0);
    move || out.iter_mut().zip(x).for_each(|(out, x)| *out += x)
}

#[op_bench(check = |x: &[i32]| Vec::from_iter(x.iter().rev().copied()))]
fn half_reversed(#[dense(9)] x: &mut [i32]) {
    x[..8].reverse();
}

fn results_closures_and_inputs_in_place_are_checked_too() {
    let run = check("one_nan,remembers,keeps_adding,half_reversed");
    caught(run.case("one_nan"), "1 of 9 elements differ; the worst is at [4]: got NaN");
    caught(run.case("remembers"), "signed data");
    caught(run.case("keeps_adding"), "9 of 9 elements differ");
    caught(run.case("half_reversed"), "`x`: ");
}

#[op_bench(
    configs = { (step, order) in [(1, [0, 1]), (2, [0, 1]), (1, [1, 0])] },
    check = |x: ArrayView2<f32>| x.to_owned()
)]
fn ignores_strides(
    #[dense(4, 4, steps = step, order = order)] x: &Tensor<f32>,
    #[out(4, 4)] out: &mut [f32],
) {
    out.copy_from_slice(&x.storage()[..16]);
}

fn strides_must_be_followed() {
    let run = check("ignores_strides");
    passed(run.case("step=1,order=[0,1]"));
    caught(run.case("step=2"), "15 of 16 elements differ");
    caught(run.case("order=[1,0]"), "12 of 16 elements differ");
}

fn relu(x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| x.max(0.0)).collect()
}

#[op_bench(configs = { n in [1, 2, 1000] }, types = [f32, i8], check = relu)]
fn identity<T: Element>(#[dense(n)] x: &[T]) -> Vec<T> {
    x.to_vec()
}

#[op_bench(check = relu)]
fn declared(#[dense(1000, values = 0.0..1.0)] x: &[f32]) -> Vec<f32> {
    x.to_vec()
}

#[op_bench(check = |x: &[f32]| Vec::from_iter(x.iter().map(|&x| x > 0.0)))]
fn positive(#[dense(3)] x: &[f32]) -> Vec<bool> {
    x.iter().map(|&x| x >= 0.0).collect()
}

fn signed_data_with_zeros_is_tried_unless_the_values_are_declared() {
    let run = check("identity");
    assert_eq!(run.cases().len(), 6);
    run.cases().iter().for_each(|case| caught(case, "on signed data with zeros"));
    let run = check("declared,positive");
    passed(run.case("declared"));
    caught(run.case("positive"), "the worst is at [1]");
}

#[op_bench(op = "off", name = "default", check = |x: &[f32]| x.to_vec())]
#[op_bench(op = "off", name = "rtol", check = |x: &[f32]| x.to_vec(), rtol = 0.01)]
#[op_bench(op = "off", name = "atol", check = |x: &[f32]| x.to_vec(), atol = 0.01)]
fn off(#[dense(9)] x: &[f32]) -> Vec<f32> {
    x.iter().map(|x| x * 1.001).collect()
}

#[op_bench(op = "one_bit", name = "default", check = |x: &[f32]| x[0])]
#[op_bench(op = "one_bit", name = "exact", check = |x: &[f32]| x[0], rtol = 0.0)]
fn one_bit(#[dense(1)] x: &[f32]) -> f32 {
    x[0].next_up()
}

fn given_tolerances_replace_the_default() {
    let run = check("off,one_bit");
    caught(run.case("off/default"), "from rtol 1.0e-4");
    passed(run.case("off/rtol"));
    passed(run.case("off/atol"));
    passed(run.case("one_bit/default"));
    caught(run.case("one_bit/exact"), "they must be equal");
}

#[op_bench(check = |x: &[f32], y: &[f32]| x[0] + y[0])]
fn lacks_an_input(#[dense(1)] x: &[f32]) -> f32 {
    x[0]
}

#[op_bench(check = |x: &[f32]| x.to_vec())]
fn gives_nothing(#[dense(1)] x: &[f32]) {
    std::hint::black_box(x);
}

fn a_reference_that_does_not_fit_never_passes() {
    let run = check("lacks_an_input,gives_nothing");
    refused(run.case("lacks_an_input"), "must take the inputs [\"x\"]");
    assert_eq!(run.case("gives_nothing")["status"], "failed");
}

#[op_bench(op = "fill", baseline)]
fn loop_fill(#[out(2, 3)] out: &mut [f32]) {
    out.iter_mut().for_each(|out| *out = 2.0);
}

#[op_bench(op = "fill")]
fn right_fill(#[out(2, 3)] out: &mut [f32]) {
    out.fill(2.0);
}

#[op_bench(op = "fill")]
fn wrong_fill(#[out(2, 3)] out: &mut [f32]) {
    out.copy_from_slice(&[2.0, 2.1, 2.0, 2.0, 2.5, 2.0]);
}

fn a_failure_is_explained_gets_no_time_and_can_be_replayed() {
    let sandbox = Sandbox::new();
    let message = "differs from `loop_fill`: `out`: 2 of 6 elements differ; the worst is at [1, 1]: \
                   got 2.5, expected 2.0 (tolerance 2.0e-4, from rtol 1.0e-4)\n\
                   The error's norm is 1.0e-1 of the expected norm, \
                   and the worst element is off by 2.1e6 units in the last place.";
    let run =
        sandbox.run("--op fill --seed 7 --max-time 0.02").exits(1).says("the worst is at [1, 1]");
    let (right, wrong) = (run.case("right_fill"), run.case("wrong_fill").clone());
    assert!(right["time_ns"].is_object() && right["versus"].is_object(), "{right:#}");
    assert!(wrong["time_ns"].is_null() && wrong["versus"].is_null(), "{wrong:#}");
    assert_eq!((reason(&wrong), &wrong["samples"]), (message, &0.into()));

    let replay = wrong["replay"].as_str().unwrap();
    run.says(replay);
    let again = sandbox.run(replay.split_once(" -- ").unwrap().1).exits(1);
    assert_eq!((&again.json["seed"], reason(again.case("wrong_fill"))), (&7.into(), message));
}

support::tests![
    outputs_must_be_wholly_and_always_overwritten,
    no_right_answer_can_be_mistaken_for_integer_poison,
    results_closures_and_inputs_in_place_are_checked_too,
    strides_must_be_followed,
    signed_data_with_zeros_is_tried_unless_the_values_are_declared,
    given_tolerances_replace_the_default,
    a_reference_that_does_not_fit_never_passes,
    a_failure_is_explained_gets_no_time_and_can_be_replayed,
];
