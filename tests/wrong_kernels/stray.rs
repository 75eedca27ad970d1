//! Kernels that write where they must not.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};

use opbench::kernels::ndarray::Array1;
use opbench::kernels::ops::spmv;
use opbench::prelude::*;
use opbench::{Input, Source};

use crate::{caught, check, negate, negated, passed, support, timed};

/// Writes one element at this offset, whatever is there.
fn poke<T>(start: *const T, offset: isize, value: T) {
    // SAFETY: none. This is the fault under test, and it stays within the margins that opbench allocates.
    unsafe { black_box(start.cast_mut()).offset(offset).write_volatile(value) }
}

#[op_bench(configs = { offset in [-3, -1, 0, 37, 60] }, check = negated)]
fn beside_output(offset: isize, #[dense(37)] x: &[f32], #[out(37)] y: &mut [f32]) {
    poke(y.as_mut_ptr(), offset, 0.0);
    negate(x, y);
}

fn a_write_outside_an_output_names_the_argument_and_the_offset() {
    let run = check("beside_output").exits(1);
    passed(run.case("offset=0"));
    for (offset, place) in
        [(-3, "before the start"), (-1, "before the start"), (37, "past the end")]
    {
        let words = format!("it wrote {place} of `y`, at offset {offset};");
        caught(run.case(&format!("offset={offset}")), &words);
    }
    caught(run.case("offset=60"), "at offset 60; the buffer has 37 elements");
}

#[op_bench(check = |x: ArrayView1<f64>| x.to_owned())]
fn between_elements(
    #[dense(8)] x: ArrayView1<f32>,
    #[out(8, steps = 2)] mut y: ArrayViewMut1<f32>,
) {
    y.assign(&x);
    poke(y.as_mut_ptr(), 5, 0.0);
}

#[op_bench(check = negated)]
fn past_in_place(#[dense(9)] x: &mut [f32]) {
    x.iter_mut().for_each(|x| *x = -*x);
    poke(x.as_mut_ptr(), 9, 0.0);
}

#[op_bench(check = negated)]
fn past_input(#[dense(9)] x: &[f32], #[out(9)] y: &mut [f32]) {
    negate(x, y);
    poke(x.as_ptr(), 10, 1.0);
}

#[op_bench(check = |a: ArrayView2<f64>, x: ArrayView1<f64>| -> Array1<f64> { a.dot(&x) })]
fn into_sparse(
    #[sparse(9, 9, nnz = 30)] a: &Csr<f32>,
    #[dense(9)] x: &[f32],
    #[out(9)] y: &mut [f32],
) -> opbench::Result<()> {
    spmv::spmv(a, x, y).map(|()| poke(a.values().as_ptr(), 4, 0.0))
}

/// It has neither a reference nor a rival.
#[op_bench]
fn unchecked(#[dense(9)] x: &Tensor<i64>) {
    poke(x.storage().as_ptr(), 2, -5);
}

fn every_kind_of_argument_is_watched() {
    let run = check("between_elements,past_in_place,past_input,into_sparse,unchecked");
    caught(run.case("between_elements"), "between the elements of `y`, at offset 5");
    caught(run.case("past_in_place"), "past the end of `x`, at offset 9");
    caught(run.case("past_input"), "past the end of `x`, at offset 10");
    caught(run.case("into_sparse"), "into `a.values`, which it takes as shared, at offset 4");
    caught(run.case("unchecked"), "into `x`, which it takes as shared, at offset 2");
}

#[op_bench(op = "spoilt", name = "before", baseline, configs = { from_call in [0, 40] })]
#[op_bench(op = "spoilt", name = "after", configs = { from_call in [0, 40] })]
fn bystander(#[dense(300)] x: &[f32], #[out(300)] y: &mut [f32]) {
    negate(x, y);
}

#[op_bench(op = "spoilt", configs = { from_call in [0, 40] })]
fn between(from_call: usize, #[dense(300)] x: &[f32], #[out(300)] y: &mut [f32]) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    negate(x, y);
    if CALLS.fetch_add(1, Ordering::Relaxed) >= from_call {
        poke(x.as_ptr(), 123, 9.0);
    }
}

fn only_the_writer_of_a_shared_input_is_blamed() {
    for call in [0, 40] {
        let run = support::run(&format!("--op spoilt --set from_call={call} --max-time 0.02"));
        caught(run.case("between"), "into `x`, which it takes as shared, at offset 123");
        assert!(run.case("between")["time_ns"].is_null());
        timed(run.case("before"));
        timed(run.case("after"));
        passed(run.exits(1).case("after"));
    }
}

/// Each of these frees or changes what it was built from. At this size, freed memory is soon used again.
struct Freed(f32);
struct Doubled(Tensor<f32>);

impl Input for Freed {
    fn build(source: &Source<'_>) -> opbench::Result<Self> {
        let [first, again] =
            [Vec::<f32>::build(source)?[0], Tensor::<f32>::build(source)?.storage()[0]];
        black_box(vec![7_u8; 1 << 14]);
        Ok(Self(first.midpoint(again)))
    }
}

impl Input for Doubled {
    fn build(source: &Source<'_>) -> opbench::Result<Self> {
        let mut tensor = Tensor::<f32>::build(source)?;
        tensor.view_mut().mapv_inplace(|it| 2.0 * it);
        Ok(Self(tensor))
    }
}

#[op_bench(check = |a: &[f64], b: &[f64]| a[0] + 2.0 * b[0], configs = { overruns in [false, true] })]
fn own_types(overruns: bool, #[dense(64, 64)] a: &Freed, #[dense(9)] b: &Doubled) -> f32 {
    if overruns {
        poke(b.0.storage().as_ptr(), 9, 1.0);
    }
    a.0 + b.0.view().iter().next().unwrap()
}

fn a_type_of_the_user_s_may_free_or_change_what_it_is_built_from() {
    let run = support::run("--op own_types --max-time 0.02 --strict");
    passed(run.case("overruns=false"));
    assert!(run.case("overruns=false")["fragile"].is_null(), "{run}");
    caught(run.case("overruns=true"), "past the end of `b`");
}

support::tests![
    a_type_of_the_user_s_may_free_or_change_what_it_is_built_from,
    a_write_outside_an_output_names_the_argument_and_the_offset,
    every_kind_of_argument_is_watched,
    only_the_writer_of_a_shared_input_is_blamed,
];
