//! Every input counts, and values cover the type.

use opbench::prelude::*;

use crate::fragile::{marked, unmarked};
use crate::{caught, check, passed, support};

#[op_bench(
    configs = { skips in [usize::MAX, 0, 64, 1027, 2048, 2054] },
    check = |x: &[f64]| x.iter().copied().fold(f64::MAX, f64::min)
)]
fn least(skips: usize, #[dense(2055)] x: &[f32]) -> f32 {
    (0..x.len()).filter(|&at| at != skips).map(|at| x[at]).fold(f32::MAX, f32::min)
}

#[op_bench(check = |x: &[i16]| *x.iter().max().unwrap())]
fn most_but_for_the_tail(#[dense(4001, values = -500..500)] x: &[i16]) -> i16 {
    *x[..4000].iter().max().unwrap()
}

fn an_element_that_seldom_matters_must_be_read() {
    let run = check("least,most_but_for_the_tail").exits(0);
    unmarked(run.case(&format!("skips={}", usize::MAX)));
    for id in
        ["skips=0", "skips=64", "skips=1027", "skips=2048", "skips=2054", "most_but_for_the_tail"]
    {
        marked(run.case(id), "unread");
    }
}

#[op_bench(
    configs = { fault in ["none", "floor", "cast"] },
    check = |x: &[f64]| x.iter().map(|x| x * x).sum::<f64>().sqrt()
)]
fn length(fault: &str, #[dense(300)] x: &[f32]) -> f32 {
    let squares = x.iter().map(|x| x * x).sum::<f32>();
    match fault {
        "floor" => (squares + 1e-12).sqrt(),
        "cast" if squares > 1e10 => (squares as u64 as f32).sqrt(),
        _ => squares.sqrt(),
    }
}

/// Its error at tiny values is the rounding of the 1.
#[op_bench(check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| x.tanh())))]
fn tanh_by_exp(#[dense(300)] x: &[f32]) -> Vec<f32> {
    x.iter().map(|x| 2.0 / (1.0 + (-2.0 * x).exp()) - 1.0).collect()
}

#[op_bench(check = |x: &[u8]| x.iter().map(|&x| u32::from(x)).sum::<u32>())]
fn byte_sum(#[dense(300, values = 0..=255)] x: &[u8]) -> u32 {
    x.iter().fold(0_u16, |sum, &x| sum.wrapping_add(x.into())).into()
}

fn scales_and_ends_are_tried() {
    let run = check("length,tanh_by_exp,byte_sum").exits(0);
    unmarked(run.case("fault=none"));
    unmarked(run.case("tanh_by_exp"));
    marked(run.case("fault=floor"), "small");
    marked(run.case("fault=cast"), "large");
    marked(run.case("byte_sum"), "extremes");
}

fn log_sum_exp(x: &[f64]) -> f64 {
    let top = x.iter().copied().fold(f64::MIN, f64::max);
    top + x.iter().map(|x| (x - top).exp()).sum::<f64>().ln()
}

#[op_bench(configs = { is_guarded in [true, false] }, check = log_sum_exp)]
fn by_blocks(is_guarded: bool, #[dense(512)] x: &[f32]) -> f32 {
    let lowest = if is_guarded { f32::MIN } else { f32::NEG_INFINITY };
    let (top, sum) = x.chunks(32).fold((lowest, 0.0), |(top, sum), block| {
        let next = block.iter().copied().fold(top, f32::max);
        (next, sum * (top - next).exp() + block.iter().map(|x| (x - next).exp()).sum::<f32>())
    });
    top + sum.ln()
}

#[op_bench(
    configs = { keeps in ["all", "none", "the_tail"] },
    check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| x.clamp(-6.0, 6.0)))
)]
fn clamps(keeps: &str, #[dense(100)] x: &[f32]) -> Vec<f32> {
    let is_kept = |at| keeps == "all" || (keeps == "the_tail" && at >= 96);
    let clamp =
        |at: usize| if x[at].is_nan() && !is_kept(at) { 6.0 } else { x[at].clamp(-6.0, 6.0) };
    (0..100).map(clamp).collect()
}

/// Most columns are empty, where the dense reference multiplies a NaN by zero.
#[op_bench(check = |a: ArrayView2<f64>, x: ArrayView1<f64>| a.dot(&x))]
fn skips_zeros(#[sparse(40, 400, nnz = 12)] a: &Csr<f32>, #[dense(400)] x: &[f32]) -> Vec<f32> {
    let term = |at: usize| a.values()[at] * x[a.indices()[at] as usize];
    (0..40).map(|row| a.row_range(row).map(term).sum()).collect()
}

/// It takes its inputs as codes, which hold no NaN and no large value.
#[op_bench(norm_rtol = 0.02, check = |x: &[f64]| x.to_vec())]
fn through_codes(#[dense(100)] x: &[f32]) -> Vec<f32> {
    let step = x.iter().fold(1e-6, |top, x| x.abs().max(top)) / 127.0;
    x.iter().map(|x| f32::from((x / step).round() as i8) * step).collect()
}

fn special_values_count_where_the_oracle_gives_them_a_meaning() {
    let run = check("by_blocks,clamps,skips_zeros,through_codes").exits(0);
    ["is_guarded=true", "keeps=all", "skips_zeros", "through_codes"]
        .iter()
        .for_each(|id| unmarked(run.case(id)));
    marked(run.case("is_guarded=false"), "infinity");
    marked(run.case("keeps=none"), "nan");
    marked(run.case("keeps=the_tail"), "nan");
}

fn causal(at: usize, random: f64) -> f64 {
    if at % 16 > at / 16 { f64::NEG_INFINITY } else { random - 0.5 }
}

fn position(_: usize, random: f64) -> f64 {
    (random * 8.0).floor()
}

#[op_bench(configs = { is_shifted in [true, false] }, check = log_sum_exp)]
fn under_a_mask(is_shifted: bool, #[dense(16, 16, values = from_fn(causal))] x: &[f32]) -> f32 {
    let top = if is_shifted { x.iter().copied().fold(f32::MIN, f32::max) } else { 0.0 };
    top + x.iter().map(|x| (x - top).exp()).sum::<f32>().ln()
}

/// It is wrong for any index that is not one of the eight.
#[op_bench(check = |at: &[f64]| Vec::from_iter(at.iter().map(|at| at * at)))]
fn float_indices(#[dense(64, values = from_fn(position))] at: &[f32]) -> Vec<f32> {
    at.iter().map(|&at| [0.0, 1.0, 4.0, 9.0, 16.0, 25.0, 36.0, 49.0][at as usize]).collect()
}

fn a_function_s_floats_are_probed_and_its_indices_are_not() {
    let run = check("under_a_mask,float_indices").exits(0);
    unmarked(run.case("is_shifted=true"));
    unmarked(run.case("float_indices"));
    marked(run.case("is_shifted=false"), "large");
}

/// Too large to be probed in full at its own size, unless a smaller one shows something.
#[op_bench(configs = { n in [1 << 20], is_guarded in [true] }, check = log_sum_exp)]
#[op_bench(op = "large_and_unguarded", configs = { n in [1 << 20], is_guarded in [false] }, check = log_sum_exp)]
fn large_and_guarded(is_guarded: bool, #[dense(n)] x: &[f32]) -> f32 {
    let top = x.iter().copied().fold(if is_guarded { f32::MIN } else { -1e9 }, f32::max);
    top + x.iter().map(|x| f64::from((x - top).exp())).sum::<f64>().ln() as f32
}

fn every_probe_runs_by_default() {
    let run = support::run("--op large_and_guarded,large_and_unguarded --max-time 0.01").exits(0);
    let right = run.case("is_guarded=true");
    passed(right);
    assert!(right["fragile"].is_null() && right["unprobed"].is_null(), "{right:#}");
    marked(run.case("is_guarded=false"), "negative");
}

#[op_bench(op = "two_outputs", baseline, atol = 1)]
fn codes_and_step(#[dense(64)] x: &[f32]) -> (Vec<u8>, f32) {
    (x.iter().map(|x| (x * 255.0).round() as u8).collect(), 1.0 / 255.0)
}

#[op_bench(op = "two_outputs")]
fn codes_and_twice_the_step(#[dense(64)] x: &[f32]) -> (Vec<u8>, f32) {
    (x.iter().map(|x| (x * 255.0) as u8).collect(), 2.0 / 255.0)
}

fn a_tolerance_is_not_for_an_output_that_it_would_let_be_zero() {
    caught(check("two_outputs").exits(1).case("codes_and_twice_the_step"), "output 1");
}

support::tests![
    an_element_that_seldom_matters_must_be_read,
    scales_and_ends_are_tried,
    special_values_count_where_the_oracle_gives_them_a_meaning,
    a_function_s_floats_are_probed_and_its_indices_are_not,
    every_probe_runs_by_default,
    a_tolerance_is_not_for_an_output_that_it_would_let_be_zero,
];
