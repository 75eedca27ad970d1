//! The default tolerance lets any order of summation pass, and no real error.

use opbench::check::DenseOp;
use opbench::kernels::ndarray::Array1;
use opbench::prelude::*;

use crate::{caught, check, passed, support};

const CASES: usize = 1000;

fuzzed_params! {
    SUMS {
        n in { loguniform(1..=65536) => 0.96, 65536 => 0.04 },
        kind in ["default", "equal", "wide", "normal", "signed", "opposite"],
        size in uniform(0.1..0.9),
    }
}

/// The terms of the last three kinds cancel, those of the very last exactly if `n` is even.
fn terms(kind: String, size: f64) -> Values {
    match &kind[..] {
        "equal" => Values::constant(size),
        "wide" => Values::from_fn("wide", |_, random| (-9.0 * random).exp()),
        "normal" => Values::normal(0.0, size),
        "signed" => (-size..size).into(),
        "opposite" => {
            Values::from_fn("opposite", |at, _| [1.0, -1.0][at % 2] * ((at / 2 + 1) as f64).sin())
        }
        _ => Values::default(),
    }
}

fn pairwise<T: Element>(terms: &[T]) -> T {
    match terms.split_at(terms.len() / 2) {
        ([], rest) => rest[0],
        (left, right) => pairwise(left).plus(pairwise(right)),
    }
}

fn serial<T: Element>(terms: impl IntoIterator<Item = T>) -> T {
    terms.into_iter().fold(T::ZERO, T::plus)
}

/// The sum in five orders. As in tuned kernels, the narrow types add up in `f32`.
fn sums<T: Element>(terms: &[T]) -> [T; 5] {
    let wide: Vec<T::Accumulator> = terms.iter().map(|term| term.cast()).collect();
    let all = || wide.iter().copied();
    let lanes = (0..16).map(|lane| serial(all().skip(lane).step_by(16)));
    // With one sign first, the partial sums grow as large as they can.
    let (below, above): (Vec<_>, Vec<_>) = all().partition(|term| term.cast::<f64>() < 0.0);
    let by_sign = serial(below.into_iter().chain(above));
    [serial(all()), serial(all().rev()), pairwise(&wide), serial(lanes), by_sign].map(Element::cast)
}

fn exact(terms: &[f64]) -> [f64; 5] {
    [terms.iter().sum(); 5]
}

#[op_bench(configs = SUMS, samples = 1000, types = [f32, f16, bf16], check = exact)]
fn any_order<T: Element>(#[dense(n, values = terms(kind, size))] x: &[T]) -> [T; 5] {
    sums(x)
}

#[op_bench(configs = SUMS, samples = 1000, check = |x: &[f64]| exact(x)[0])]
fn one_percent(#[dense(n, values = terms(kind, size))] x: &[f32]) -> f32 {
    pairwise(x) * [0.99, 1.01][x.len() / 2 % 2]
}

fn any_order_passes_in_the_harness() {
    let run = check("any_order");
    assert_eq!(run.cases().len(), 3 * CASES);
    run.cases().iter().for_each(passed);
}

fn one_percent_never_passes_in_the_harness() {
    let run = check("one_percent");
    assert_eq!(run.cases().len(), CASES);
    run.cases().iter().for_each(|case| caught(case, "the result: got"));
}

fn drawn<T: Element>() -> impl Iterator<Item = (opbench::Config, Vec<T>)> {
    (0..CASES).map(|at| {
        let config = SUMS.draw(1, "sum", at).unwrap().config;
        let values = terms(config.get("kind").unwrap(), config.get("size").unwrap());
        let mut terms = vec![T::ZERO; config.get("n").unwrap()];
        values.fill(at as u64, &mut terms).unwrap();
        (config, terms)
    })
}

fn any_order_passes_in_a_test() {
    fn all_pass<T: Element>() {
        let op = DenseOp::new(|terms: Vec<f64>| exact(&terms));
        for (config, terms) in drawn::<T>() {
            assert_eq!(op.check(&terms, sums(&terms)), Ok(()), "{} at {config}", T::DTYPE);
        }
    }
    all_pass::<f32>();
    all_pass::<f64>();
    all_pass::<f16>();
    all_pass::<bf16>();
}

/// A test hands over one result, so here a sum that cancels is off by 1% of the size of its terms.
fn one_percent_never_passes_in_a_test() {
    let op = DenseOp::new(|terms: Vec<f64>| exact(&terms)[0]);
    for (config, terms) in drawn::<f32>() {
        let (sum, size) = (pairwise(&terms), serial(terms.iter().map(|term| term * term)).sqrt());
        assert!(op.check(&terms, sum + 0.01 * size.max(sum.abs())).is_err(), "{config}");
    }
}

#[op_bench(check = |x: ArrayView1<f64>, y: ArrayView1<f64>| 0.3 * &x - 0.3 * &y)]
fn two_terms(
    #[dense(20_000, values = 1.0..1.001)] x: ArrayView1<f32>,
    #[dense(20_000, values = 1.0..1.001)] y: ArrayView1<f32>,
) -> Array1<f32> {
    0.3 * &x - 0.3 * &y
}

fn many_short_sums_that_cancel_pass() {
    passed(check("two_terms").case("two_terms"));
}

#[op_bench(configs = { n in [2, 4000, 65536, 1 << 20] }, check = |x: &[f64]| exact(x)[0])]
fn one_term_short(#[dense(n)] x: &[f32]) -> f32 {
    pairwise(&x[..x.len() - 1])
}

fn a_missing_term_shows_in_a_sum_of_any_length() {
    let run = check("one_term_short");
    assert_eq!(run.cases().len(), 4);
    run.cases().iter().for_each(|case| caught(case, "the result: got"));
}

support::tests![
    any_order_passes_in_the_harness,
    one_percent_never_passes_in_the_harness,
    any_order_passes_in_a_test,
    one_percent_never_passes_in_a_test,
    many_short_sums_that_cancel_pass,
    a_missing_term_shows_in_a_sum_of_any_length,
];
