//! Right kernels that are easy to blame, each beside a wrong one that must still fail.

use opbench::kernels::ops::{coalesce, spmv};
use opbench::prelude::*;

use crate::support::{self, Run, Sandbox};
use crate::{caught, passed, reason};

fn strictly(op: &str) -> Run {
    support::run(&format!("--op {op} --check --strict"))
}

struct Own<T>(Vec<T>);

impl<T: Element> opbench::Input for Own<T> {
    fn build(source: &opbench::Source<'_>) -> opbench::Result<Self> {
        source.build().map(Self)
    }
}

#[op_bench(types = [f32, bf16, i8], check = |x: &[f64]| x.to_vec(), rtol = 0.0)]
fn own_type<T: Element>(#[dense(50)] x: &Own<T>) -> Vec<T> {
    x.0.clone()
}

fn a_reference_sees_the_values_of_a_type_of_the_users() {
    let run = strictly("own_type").exits(0);
    assert_eq!(run.cases().len(), 3);
    run.cases().iter().for_each(passed);
}

#[op_bench(op = "orphans", baseline, configs = { by in ["abort", "panic"] }, check = |x: &[f64]| x[1], rtol = 0.01)]
fn dies(by: &str, #[dense(2)] _x: &[f32]) -> f32 {
    assert_eq!(by, "abort");
    std::process::abort()
}

#[op_bench(op = "orphans", configs = { by in ["abort", "panic"] })]
fn first_and_wrong(#[dense(2)] x: &[f32]) -> f32 {
    x[0]
}

#[op_bench(op = "orphans", configs = { by in ["abort", "panic"] })]
fn second_and_right(#[dense(2)] x: &[f32]) -> f32 {
    1.001 * x[1]
}

fn a_baseline_that_dies_leaves_its_reference_and_its_tolerance() {
    let run = strictly("orphans");
    for by in ["abort", "panic"] {
        caught(run.case(&format!("first_and_wrong/by={by}")), "differs from the reference");
        passed(run.case(&format!("second_and_right/by={by}")));
    }
}

#[op_bench(op = "minority", baseline)]
fn mistaken(#[dense(2)] x: &[f32]) -> f32 {
    x[0]
}

#[op_bench(op = "minority", name = "one")]
#[op_bench(op = "minority", name = "two")]
fn agreed(#[dense(2)] x: &[f32]) -> f32 {
    x[1]
}

fn rivals_that_agree_make_the_baseline_the_suspect() {
    let words = "`one` and `two` agree with each other, so the baseline `mistaken` is the suspect";
    caught(strictly("minority").exits(1).says(words).case("one"), words);
    support::run("--op minority --skip two --check").exits(1).never_says("suspect");
}

#[op_bench(
    types = [f32, f64, f16, bf16, Complex32, i8, u8, i32, i64],
    configs = { nnz in [9, 400] },
    check = |a: ArrayView2<T>| a.to_owned()
)]
fn sums_duplicates<T: Element>(#[sparse(2, 3, nnz = nnz, raw = true)] a: &Coo<T>) -> Coo<T> {
    coalesce::coalesce(a)
}

#[op_bench(
    types = [f32, f16, bf16],
    configs = { nnz in [9, 400] },
    check = |a: ArrayView2<f64>| a.to_owned()
)]
fn densifies_duplicates<T: Element>(
    #[sparse(2, 3, nnz = nnz, raw = true)] a: &Coo<T>,
) -> opbench::Result<Tensor<T>> {
    a.to_dense()
}

#[op_bench(
    configs = { file in ["opposite.mtx"] },
    check = |a: ArrayView2<f64>, x: ArrayView1<f64>| a.dot(&x)
)]
fn from_a_file(
    #[file(file)] a: &Csr<f32>,
    #[dense(3)] x: &[f32],
    #[out(3)] y: &mut [f32],
) -> opbench::Result<()> {
    spmv::spmv(a, x, y)
}

fn duplicates_may_round_wrap_or_cancel() {
    let sandbox = Sandbox::new();
    let header = "%%MatrixMarket matrix coordinate real general\n3 3 4\n";
    sandbox.write("opposite.mtx", format!("{header}2 3 0.1\n2 3 1e6\n2 3 -1e6\n2 3 -0.1\n"));
    let flags = "--op sums_duplicates,densifies_duplicates,from_a_file --check --strict";
    let run = sandbox.run(flags).exits(0);
    assert_eq!(run.cases().len(), 25);
    run.cases().iter().for_each(passed);
}

/// Turns each pair by its own angle, in the arithmetic of `$float`.
macro_rules! rotated {
    ($float:ty, $x:expr, $position:expr) => {
        Vec::from_iter($x.chunks(2).zip(0_u8..).flat_map(|(pair, at)| {
            let angle = $position as $float * <$float>::powf(1e4, -<$float>::from(at) / 64.0);
            let (sin, cos) = angle.sin_cos();
            [pair[0] * cos - pair[1] * sin, pair[0] * sin + pair[1] * cos]
        }))
    };
}

#[op_bench(
    configs = { position in [3, 8000, 100_000], off_by in [0, 1] },
    check = |x: &[f64], position: usize, _off_by: usize| rotated!(f64, x, position)
)]
fn rotary(position: usize, off_by: usize, #[dense(128)] x: &[f32]) -> Vec<f32> {
    rotated!(f32, x, (position + off_by))
}

/// The position is no parameter, so nothing shows where the error comes from.
#[op_bench(check = |x: &[f64]| rotated!(f64, x, 8000))]
fn rotary_at_a_constant(#[dense(128)] x: &[f32]) -> Vec<f32> {
    rotated!(f32, x, 8000)
}

fn the_rounding_of_a_parameter_is_allowed_for() {
    let run = strictly("rotary,rotary_at_a_constant");
    for position in [3, 8000, 100_000] {
        let case = |off_by| run.case(&format!("position={position},off_by={off_by}"));
        passed(case(0));
        assert!(case(0)["fragile"].is_null(), "{run}");
        caught(case(1), "elements differ");
    }
    let constant = run.case("rotary_at_a_constant");
    caught(constant, "The error's norm is ");
    assert!(!reason(constant).contains("norm_rtol"), "{constant:#}");
}

/// Passes if both name the same values, in any order of ties.
fn same_values(ours: Vec<u32>, theirs: Vec<u32>, x: Vec<f32>) -> Result<(), String> {
    let [ours, theirs] =
        [ours, theirs].map(|it| Vec::from_iter(it.iter().map(|&at| x[at as usize])));
    if ours == theirs { Ok(()) } else { Err(format!("it picks {ours:?}")) }
}

fn top_four(x: &[f32], places: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut places = Vec::from_iter(places);
    places.sort_by(|&a, &b| x[b as usize].total_cmp(&x[a as usize]));
    places[..4].to_vec()
}

#[op_bench(op = "top", baseline, compare = same_values)]
fn forwards(#[dense(200)] x: &[f32]) -> Vec<u32> {
    top_four(x, 0..200)
}

#[op_bench(op = "top")]
fn backwards(#[dense(200)] x: &[f32]) -> Vec<u32> {
    top_four(x, (0..200).rev())
}

#[op_bench(op = "top")]
fn too_few(#[dense(200)] x: &[f32]) -> Vec<u32> {
    top_four(x, 0..4)
}

fn an_op_may_bring_its_own_comparison() {
    passed(support::run("--op top --skip too_few --check --strict").exits(0).case("backwards"));
    caught(strictly("top").case("too_few"), "`compare` says: it picks [");
}

#[op_bench(op = "last", baseline, configs = { n in [5] }, types = [f32, f16])]
fn generic<T: Element>(#[dense(n)] x: &[T]) -> T {
    x[4]
}

#[op_bench(op = "last", configs = { n in [5] })]
fn only_f16(#[dense(n)] x: &[f16]) -> f16 {
    x[4]
}

#[op_bench(op = "last", configs = { n in [5] })]
fn only_f32(#[dense(n)] x: &[f32]) -> f32 {
    x[3]
}

fn a_rival_of_one_type_joins_that_types_group() {
    let run = support::run("--op last --max-time 0.01").exits(1);
    assert_eq!(run.case("only_f16")["versus"]["id"], "last/generic/n=5,dtype=f16");
    caught(run.case("only_f32"), "differs from `generic`");
    support::run("--exact last/only_f32/n=5")
        .exits(2)
        .says("the parameters of last/only_f32 are (n, dtype)");
}

support::tests![
    a_reference_sees_the_values_of_a_type_of_the_users,
    a_baseline_that_dies_leaves_its_reference_and_its_tolerance,
    rivals_that_agree_make_the_baseline_the_suspect,
    duplicates_may_round_wrap_or_cancel,
    the_rounding_of_a_parameter_is_allowed_for,
    an_op_may_bring_its_own_comparison,
    a_rival_of_one_type_joins_that_types_group,
];
