//! Structure covers the signature, and an answer does not depend on history.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use opbench::prelude::*;
use rayon::prelude::*;

use crate::fragile::{marked, unmarked};
use crate::{caught, check, passed, support};

#[op_bench(configs = { assumes in ["nothing", "forwards", "distinct_rows"] }, check = |a: ArrayView2<f64>| a.to_owned())]
fn copies(
    assumes: &str,
    #[dense(6, 5)] mut a: ArrayView2<f32>,
    #[out(6, 5)] mut y: ArrayViewMut2<f32>,
) {
    if assumes == "forwards" && a.strides()[0] < 0 {
        a.invert_axis(opbench::kernels::ndarray::Axis(0));
    }
    y.assign(&a);
    if assumes == "distinct_rows" && a.strides()[0] == 0 {
        y.row_mut(5).fill(0.0);
    }
}

#[op_bench(check = |a: ArrayView2<f64>| a.to_owned(), #[dense(4, 3, steps = [-2, 1])] a, #[out(4, 3, steps = -1)] y)]
mod backwards {
    #[op_bench(baseline)]
    fn as_a_slice(a: &[f32], y: &mut [f32]) {
        y.copy_from_slice(a);
    }

    #[op_bench]
    fn as_a_view(a: ArrayView2<f32>, mut y: ArrayViewMut2<f32>) {
        assert!(a.strides().iter().chain(y.strides()).any(|&stride| stride < 0));
        y.assign(&a);
    }

    #[op_bench]
    fn as_a_tensor(a: &Tensor<f32>, y: &mut [f32]) {
        y.iter_mut().zip(a.view()).for_each(|(y, a)| *y = *a);
    }
}

fn strides_may_be_negative_or_zero() {
    let run = check("copies,backwards").exits(0);
    unmarked(run.case("assumes=nothing"));
    marked(run.case("assumes=forwards"), "strides");
    marked(run.case("assumes=distinct_rows"), "strides");
    passed(run.case("as_a_slice"));
    passed(run.case("as_a_view"));
    let input = &run.case("as_a_view")["inputs"]["a"];
    assert_eq!([&input["strides"], &input["reversed"]].map(ToString::to_string), ["[6,1]", "[0]"]);
    assert_eq!(run.case("as_a_tensor")["status"], "skipped");
}

#[op_bench(
    configs = { fault in ["none", "empty", "long"] },
    check = |a: ArrayView2<f64>| Vec::from_iter(a.outer_iter().map(|row| row.sum()))
)]
fn sparse_row_sums(
    fault: &str,
    #[sparse(300, 300, density = 0.1)] a: &Csr<f32>,
    #[out(300)] y: &mut [f32],
) {
    for (row, y) in y
        .iter_mut()
        .enumerate()
        .filter(|(row, _)| fault != "empty" || !a.row_range(*row).is_empty())
    {
        *y =
            a.values()[a.row_range(row)].iter().take(if fault == "long" { 255 } else { 300 }).sum();
    }
}

fn sparse_rows_may_be_empty_or_full() {
    let run = check("sparse_row_sums").exits(0);
    unmarked(run.case("fault=none"));
    marked(run.case("fault=empty"), "rows");
    marked(run.case("fault=long"), "rows");
}

#[op_bench(configs = { fault in ["none", "remainder", "no_share"] }, check = crate::negated)]
fn in_shares(fault: &str, #[dense(64)] x: &[f32], #[out(64)] y: &mut [f32]) {
    let threads = rayon::current_num_threads();
    let end = match fault {
        "remainder" if threads < 64 => 64 / threads * threads,
        "no_share" if threads > 64 => 0,
        _ => 64,
    };
    crate::negate(&x[..end], y);
}

#[op_bench(op = "counts", baseline, configs = { is_atomic in [true, false] }, check = counted)]
fn counts(is_atomic: bool, #[dense(1 << 15, values = 0..1 << 15)] index: &[u32]) -> Vec<u32> {
    let bins = Vec::from_iter(index.iter().map(|_| AtomicU32::new(0)));
    index.par_iter().with_min_len(512).map(|&at| &bins[at as usize]).for_each(
        |bin| match is_atomic {
            true => drop(bin.fetch_add(1, Relaxed)),
            false => bin.store(bin.load(Relaxed) + 1, Relaxed),
        },
    );
    bins.into_iter().map(AtomicU32::into_inner).collect()
}

fn counted(index: &[u32]) -> Vec<u32> {
    let mut bins = vec![0; index.len()];
    index.iter().for_each(|&at| bins[at as usize] += 1);
    bins
}

fn thread_counts_vary_and_races_show() {
    let run = support::run("--op in_shares --check --threads 2").exits(0);
    unmarked(run.case("fault=none"));
    marked(run.case("fault=remainder"), "threads");
    marked(run.case("fault=no_share"), "threads");
    // On one thread it is right, so only the probe can find the race.
    let run = support::run("--op counts --check --threads 1 --max-time 4").exits(1);
    unmarked(run.case("is_atomic=true"));
    caught(run.case("is_atomic=false"), "its threads race");
}

thread_local! {
    static SCRATCH: RefCell<Vec<f32>> = RefCell::default();
}

#[op_bench(op = "leaves_scratch", configs = { n in [60, 100], clears in [false] }, check = |x: &[f64]| x.iter().sum::<f64>())]
#[op_bench(op = "clears_scratch", configs = { n in [60, 100], clears in [true] }, check = |x: &[f64]| x.iter().sum::<f64>())]
fn padded_sum(clears: bool, #[dense(n)] x: &[f32]) -> f32 {
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.truncate(if clears { 0 } else { 128 });
        scratch.resize(128, 0.0);
        scratch[..x.len()].copy_from_slice(x);
        scratch.iter().sum()
    })
}

fn what_another_shape_has_left_shows_and_is_replayed() {
    let run =
        support::run("--op leaves_scratch,clears_scratch --max-time 0.01 --threads 1").exits(0);
    unmarked(run.case("n=60,clears=true"));
    unmarked(run.case("n=100,clears=true"));
    let case = run.case("n=60,clears=false");
    marked(case, "history");
    let replay = case["replay"].as_str().unwrap().split_once(" -- ").unwrap().1;
    support::run(replay).exits(1).says("after a call at n=100");
}

support::tests![
    strides_may_be_negative_or_zero,
    sparse_rows_may_be_empty_or_full,
    thread_counts_vary_and_races_show,
    what_another_shape_has_left_shows_and_is_replayed,
];
