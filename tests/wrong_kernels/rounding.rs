//! Errors are judged as a numerical analyst would, and one lost term shows.

use opbench::prelude::*;

use crate::fragile::{marked, unmarked};
use crate::{caught, check, passed};

#[op_bench(check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| x.exp().ln_1p())))]
fn softplus(#[dense(4096, values = -20.0..8.0)] x: &[f32]) -> Vec<f32> {
    x.iter().map(|x| (1.0 + x.exp()).ln()).collect()
}

/// Its large values are no excuse for its small ones.
#[op_bench(check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| x.exp())))]
fn flushes_early(#[dense(4096, values = -20.0..20.0)] x: &[f32]) -> Vec<f32> {
    x.iter().map(|&x| if x < -6.0 { 0.0 } else { x.exp() }).collect()
}

#[op_bench(
    configs = { half in [0.5, 0.48] },
    check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| (x * 30_000.1 + 0.5).floor() as i32))
)]
fn to_whole(half: f32, #[dense(1 << 16, values = 0.0..0.1)] x: &[f32]) -> Vec<i32> {
    x.iter().map(|x| (x * 30_000.1 + half).floor() as i32).collect()
}

fn noise_and_the_other_side_of_a_half_are_right() {
    let run = check("softplus,flushes_early,to_whole").exits(1);
    unmarked(run.case("softplus"));
    caught(run.case("flushes_early"), "got 0.0");
    unmarked(run.case("half=0.5"));
    assert_eq!(run.case("half=0.5")["error"]["worst"], 1.0);
    caught(run.case("half=0.48"), "elements differ");
}

#[op_bench(check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| x * 2.0)))]
fn overflows(#[dense(64, values = 1.0..2.0)] x: &[f32]) -> Vec<f32> {
    x.iter().map(|x| x * f32::MAX * 2.0 / f32::MAX).collect()
}

fn an_infinite_error_has_no_count_of_ulps() {
    let run = check("overflows").exits(1);
    caught(run.case("overflows"), "got inf");
    let error = &run.case("overflows")["error"];
    assert!(error.is_object() && error.get("ulps").is_none(), "{error}");
}

#[op_bench(
    configs = { rounds in ["to_nearest", "its_factor", "to_zero"] },
    check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| x * 0.2514))
)]
fn narrows(rounds: &str, #[dense(2048)] x: &[f32]) -> Vec<bf16> {
    let narrow = |x: &f32| match rounds {
        "to_nearest" => bf16::from_f32(x * 0.2514),
        "its_factor" => bf16::from_f32(x * bf16::from_f32(0.2514).to_f32()),
        _ => bf16::from_bits(((x * 0.2514).to_bits() >> 16) as u16),
    };
    x.iter().map(narrow).collect()
}

fn a_one_sided_rounding_is_marked_and_errors_are_given_in_ulps() {
    let run = check("narrows").exits(0).says("towards zero");
    unmarked(run.case("to_nearest"));
    unmarked(run.case("its_factor"));
    marked(run.case("to_zero"), "bias");
    let ulps = |id| run.case(id)["error"]["ulps"].as_f64().unwrap();
    assert!(
        (0.49..0.501).contains(&ulps("to_nearest")) && (0.98..1.001).contains(&ulps("to_zero"))
    );
}

#[op_bench(
    configs = { skips in [usize::MAX, 333, 999] },
    check = |a: ArrayView2<f64>, x: ArrayView1<f64>| a.dot(&x)
)]
fn narrow_product(
    skips: usize,
    #[dense(8, 1000, values = -1.0..1.5)] a: &[bf16],
    #[dense(1000, values = 0.0..1.5)] x: &[bf16],
) -> Vec<bf16> {
    let dot = |row: &[bf16]| {
        (0..1000).filter(|&at| at != skips).map(|at| row[at].to_f32() * x[at].to_f32()).sum()
    };
    a.chunks(1000).map(dot).map(bf16::from_f32).collect()
}

/// Its terms do not cancel, so their sum is soon too large to be exact.
#[op_bench(configs = { len in [4096, 4095] }, check = |x: &[f64]| x.iter().map(|x| x * x).sum::<f64>())]
fn narrow_squares(len: usize, #[dense(4096, values = -1.0..1.5)] x: &[bf16]) -> bf16 {
    bf16::from_f32(x[..len].iter().map(|x| x.to_f32().powi(2)).sum())
}

fn one_lost_term_fails_in_16_bits() {
    let run = check("narrow_product,narrow_squares").exits(1);
    passed(run.case(&format!("skips={}", usize::MAX)));
    passed(run.case("len=4096"));
    ["skips=333", "skips=999", "len=4095"]
        .iter()
        .for_each(|id| caught(run.case(id), "by whole terms"));
}

crate::support::tests![
    noise_and_the_other_side_of_a_half_are_right,
    a_one_sided_rounding_is_marked_and_errors_are_given_in_ulps,
    an_infinite_error_has_no_count_of_ulps,
    one_lost_term_fails_in_16_bits,
];
