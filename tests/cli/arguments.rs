//! What functions take and return. Each fixture asserts what it is given, also while it is timed.

use std::collections::{HashMap, HashSet};

use opbench::kernels::Host;
use opbench::kernels::ndarray::{Array2, Axis};
use opbench::prelude::*;
use opbench::{Data, Input, Output, Source};
use serde_json::json;

use crate::support::{Run, run, tests};

fn timed(op: &str) -> Run {
    let run = run(&format!("--op {op} --max-time 0.003")).exits(0);
    assert!(run.cases().iter().any(|case| case["time_ns"].is_object()), "{run}");
    run
}

#[op_bench(op = "transpose", baseline, configs = { (r, c) in [(3, 5)] }, flops = 2 * r * c)]
fn slices(r: usize, c: usize, #[dense(r, c)] a: &[f32], #[out(c, r)] b: &mut [f32]) {
    (0..r * c).for_each(|at| b[at % c * r + at / c] = a[at]);
}

#[op_bench(op = "transpose", configs = { (r, c) in [(3, 5)] }, bytes = a.len() + 1)]
fn views(#[dense(r, c)] a: ArrayView2<f32>, #[out(a.cols(), a.rows())] mut b: ArrayViewMut2<f32>) {
    b.assign(&a.t());
}

#[op_bench(op = "transpose", configs = { (r, c) in [(3, 5)] })]
fn returned(#[dense(r, c)] a: &Array2<f32>) -> Array2<f32> {
    a.t().to_owned()
}

fn rivals_take_inputs_and_give_outputs_in_any_form() {
    let run = timed("transpose");
    let (baseline, views) = (run.case("slices"), run.case("views"));
    assert_eq!([&baseline["check"], &views["check"]], ["none", "passed"]);
    assert_eq!(run.case("returned")["check"], "passed");
    assert_eq!(views["versus"]["id"], "transpose/slices/r=3,c=5");
    assert_eq!(views["outputs"]["b"]["shape"], json!([5, 3]));
    assert_eq!([&baseline["bytes"], &views["bytes"]], [120, 16]);
    assert_eq!(baseline["flops"], 30.0);
}

#[op_bench(configs = { n in [2, 40_000] })]
fn in_place(#[dense(n, values = 1..100)] x: &mut [i32]) {
    assert!(x[0] != 0 && x[x.len() - 1] != 0, "the input is stale");
    x.fill(0);
}

#[op_bench(op = "in_place", configs = { n in [2, 40_000] })]
fn in_place_after_set_up(#[dense(n, values = 1..100)] x: &mut [i32]) -> impl FnMut() {
    move || in_place(x)
}

fn an_in_place_input_is_fresh_for_every_call() {
    let run = timed("in_place");
    assert_eq!(run.case("in_place/in_place/n=2")["inputs"]["x"]["in_place"], true);
    assert_eq!(run.case("set_up/n=2")["check"], "passed");
}

#[op_bench(configs = { n in [8] }, check = |x: &[i32]| Vec::from_iter(x.iter().map(|v| 2 * v)))]
fn set_up<'a>(
    #[dense(n)] x: &'a [i32],
    #[out(n)] y: &'a mut [i32],
) -> opbench::Result<impl FnMut() + 'a> {
    std::thread::sleep(std::time::Duration::from_millis(5));
    let doubled = Vec::from_iter(x.iter().map(|v| 2 * v));
    Ok(move || y.copy_from_slice(&doubled))
}

fn only_the_returned_closure_is_timed() {
    let run = timed("set_up");
    assert_eq!(run.case("n=8")["check"], "passed");
    assert!(run.case("n=8")["time_ns"]["min"].as_f64().unwrap() < 5e6, "{run}");
}

#[op_bench(configs = { sets in [1, 5] }, rotate = sets)]
fn rotating(sets: usize, #[dense(4)] x: &[f64]) {
    println!("saw {sets} {:?}", x[0]);
}

#[op_bench(op = "rotating", configs = { sets in [3] }, rotate = sets)]
fn rotating_in_place(sets: usize, #[dense(4)] x: &mut [f64]) {
    rotating(sets, x);
    x[0] = -1.0;
}

#[op_bench(op = "rotating", configs = { sets in [2] }, rotate = sets)]
fn rotating_set_up(sets: usize, #[dense(4)] x: &[f64]) -> impl FnMut() {
    move || rotating(sets, x)
}

fn rotation_cycles_through_that_many_inputs() {
    let run = timed("rotating");
    for sets in [1, 2, 3, 5] {
        let lines = run.stdout.lines().filter(|line| line.starts_with(&format!("saw {sets} ")));
        let mut counts = HashMap::new();
        lines.for_each(|line| *counts.entry(line).or_insert(0) += 1);
        // Audits and probes make a few calls on other values.
        assert_eq!(counts.values().filter(|&&calls| calls > 6).count(), sets, "{counts:?}");
    }
}

#[op_bench(configs = { (n, skew) in [(1, 0), (1000, 3)] }, types = [u8, f64])]
fn aligned<T: Element>(
    skew: usize,
    #[dense(n)] plain: &[T],
    #[dense(n, offset = skew)] x: &[T],
    #[dense(n, offset = skew)] view: ArrayView1<T>,
    #[dense(n, offset = skew)] copy: &mut [T],
    #[out(n, offset = skew)] y: &mut [T],
) {
    let starts = [x.as_ptr(), view.as_ptr(), copy.as_ptr(), y.as_ptr()];
    assert_eq!(starts.map(|start| start.addr() % 64), [skew * size_of::<T>(); 4]);
    assert_eq!(plain.as_ptr().addr() % 64, 0);
    y.copy_from_slice(x);
}

fn buffers_are_aligned_unless_an_offset_is_asked_for() {
    assert_eq!(timed("aligned").case("skew=3,dtype=u8")["inputs"]["x"]["offset"], 3);
}

#[op_bench(configs = { n in [500] })]
#[expect(clippy::too_many_arguments, reason = "one of each kind")]
fn declared(
    #[dense(n)] floats: &[f32],
    #[dense(n)] integers: &[i8],
    #[dense(n, values = -n..=-499)] range: &[i32],
    #[dense(n, values = 2.5)] constant: &[f64],
    #[dense(n, values = from_fn(|at, _| at as f64))] positions: &[u16],
    #[dense(n, nonzeros = 7)] few: &[f32],
    #[dense(2, 3, order = [1, 0], steps = [1, 2])] strided: ArrayView2<f32>,
    #[dense(1, 3, broadcast = [4, 3])] stretched: ArrayView2<f32>,
    #[dense([2; n / 100])] cube: ArrayViewD<f32>,
) {
    assert!(floats.iter().all(|v| (0.0..1.0).contains(v)));
    assert!(integers.iter().all(|v| (1..=126).contains(v)));
    assert_eq!(HashSet::from_iter(range), HashSet::<_>::from([&-500, &-499]));
    assert_eq!((constant[499], positions[499]), (2.5, 499));
    assert_eq!(few.iter().filter(|&&v| v != 0.0).count(), 7);
    assert_eq!((strided.strides(), stretched.strides()), (&[1, 4][..], &[0, 1][..]));
    assert_eq!(cube.shape(), [2; 5]);
}

fn attributes_decide_values_and_layouts() {
    timed("declared");
}

fn total_rows(shapes: Vec<Vec<usize>>) -> usize {
    shapes.iter().map(|shape| shape[0]).sum()
}

#[op_bench(configs = { shapes in [[(1, 4), (2, 4)], [(10..=90, 4), (10..=90, 4)]] })]
fn tensor_lists(
    #[dense(shapes)] parts: &[ArrayView2<u8>],
    #[dense(1..=50, count = 20)] ragged: &[&[f32]],
    #[out(total_rows(parts), 4)] mut whole: ArrayViewMut2<u8>,
) {
    assert!(ragged.iter().any(|item| item.len() != ragged[0].len()));
    whole.assign(&opbench::kernels::ndarray::concatenate(Axis(0), parts).unwrap());
}

fn drawn_sizes_depend_on_the_config_alone() {
    let [first, second] =
        [1, 2].map(|seed| run(&format!("--op tensor_lists --check --seed {seed}")));
    assert_eq!(first.case("[[1,4],[2,4]]")["outputs"]["whole"]["shape"], json!([3, 4]));
    assert_eq!(first.case("10..=90")["inputs"]["ragged"]["count"], 20);
    assert_eq!(first.exits(0).cases(), second.cases());
}

#[op_bench(op = "formats", baseline, configs = { n in [30] })]
fn csr(#[sparse(n, n, density = 0.1)] a: &Csr<f64>) -> f64 {
    a.values().iter().sum()
}

#[op_bench(op = "formats", configs = { n in [30] }, flops = a.nnz())]
fn coo(#[sparse(n, n, density = 0.1)] a: &Coo<f64>) -> f64 {
    a.values().iter().sum()
}

fn rivals_take_one_sparse_input_in_different_formats() {
    let run = run("--op formats --check").exits(0);
    assert_eq!(run.case("coo")["check"], "passed");
    assert_eq!(run.case("coo")["flops"], 90.0);
}

#[derive(Clone)]
struct Reversed(Vec<u32>);

impl Input for Reversed {
    fn build(source: &Source<'_>) -> opbench::Result<Self> {
        assert_eq!(source.shape(), [source.param::<usize>("n")?]);
        Ok(Self(source.build::<Vec<u32>>()?.into_iter().rev().collect()))
    }

    fn restore(&mut self, original: &Self) -> opbench::Result<()> {
        self.clone_from(original);
        Ok(())
    }
}

impl Output for Reversed {
    fn to_data(&self) -> opbench::Result<Data> {
        Vec::from_iter(self.0.iter().rev().copied()).to_data()
    }
}

#[op_bench(op = "own_types", baseline, configs = { n in [9] })]
fn plain(#[dense(n, values = 0..99)] x: &[u32]) -> Vec<u32> {
    x.iter().map(|v| v + 1).collect()
}

#[op_bench(op = "own_types", configs = { n in [9] })]
fn own_result(#[dense(n, values = 0..99)] x: &Reversed) -> Reversed {
    Reversed(x.0.iter().map(|v| v + 1).collect())
}

#[op_bench(op = "own_types", configs = { n in [9] })]
fn own_in_place(#[dense(n, values = 0..99)] x: &mut Reversed) {
    x.0.iter_mut().for_each(|v| *v += 1);
}

#[op_bench(op = "own_types", configs = { n in [9] })]
fn unreadable(#[input(n)] other: &Reversed) -> HashSet<u32> {
    other.0.iter().copied().collect()
}

fn users_add_input_and_output_types() {
    let run = timed("own_types");
    assert_eq!(["own_result", "own_in_place"].map(|id| &run.case(id)["check"]), ["passed"; 2]);
    assert_eq!(run.case("unreadable")["check"], "none");
    run.says("not checked");
}

#[op_bench(configs = { n in [4], device in [Cpu, Cuda] }, types = [f32])]
fn generic<T: Element, B: Backend>(_: &B, device: Device, #[dense(n)] _x: &B::Tensor<T>) {
    let is_host = std::any::type_name::<B>() == std::any::type_name::<Host>();
    assert_eq!(is_host, device == Device::Cpu);
}

fn a_generic_function_follows_the_device() {
    let all = run("--op generic --check").exits(0);
    let on_gpu = all.case("device=cuda");
    assert_eq!([&all.case("device=cpu")["status"], &on_gpu["device"]], ["ok", "cuda"]);
    let has_gpu = all.json["machine"]["gpu"].is_string();
    assert_eq!(on_gpu["status"], if has_gpu { "ok" } else { "skipped" });
    assert_eq!(on_gpu["reason"].is_null(), has_gpu);
    run("--op generic --check --device cuda").exits(if has_gpu { 0 } else { 2 });
    assert_eq!(run("--op generic --check --device cpu").exits(0).ids().len(), 1);
}

#[op_bench(configs = { n in [1, 2] }, check = |n: usize| n)]
fn fallible(n: usize) -> Result<usize, Box<dyn std::error::Error>> {
    if n == 2 { Err(opbench::skip("needs an odd size").into()) } else { Ok(n) }
}

fn a_case_may_skip_itself() {
    let run = timed("fallible").says("needs an odd size");
    assert_eq!(run.case("n=1")["check"], "passed");
    assert_eq!(
        [&run.case("n=2")["status"], &run.case("n=2")["reason"]],
        ["skipped", "needs an odd size"]
    );
}

tests![
    rivals_take_inputs_and_give_outputs_in_any_form,
    an_in_place_input_is_fresh_for_every_call,
    only_the_returned_closure_is_timed,
    rotation_cycles_through_that_many_inputs,
    buffers_are_aligned_unless_an_offset_is_asked_for,
    attributes_decide_values_and_layouts,
    drawn_sizes_depend_on_the_config_alone,
    rivals_take_one_sparse_input_in_different_formats,
    users_add_input_and_output_types,
    a_generic_function_follows_the_device,
    a_case_may_skip_itself,
];
