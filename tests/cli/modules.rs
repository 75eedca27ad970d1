//! An op as a module, rivals that join one, tags on lists, and `formats`.

use opbench::kernels::Result;
use opbench::prelude::*;
use serde_json::json;

use crate::support::{Run, Sandbox, run, tests};

configs! {
    FEW { n in [4], tags = ["few"] }
    TAGGED = (FEW + { n in [4, 9], tags = ["more", "most"] }) * { tags = ["modules"] };
}

fn all_pass(run: &Run) -> bool {
    !run.cases().is_empty() && run.cases().iter().all(|case| case["check"] == "passed")
}

#[op_bench(check = exact, flops = a.len(), exempt = [large])]
#[op_bench(configs = TAGGED * { shift in [1] })]
mod minus {
    fn exact(b: &[f64], shift: f64, a: &[f64]) -> Vec<f64> {
        a.iter().zip(b).map(|(a, b)| a - b + shift).collect()
    }

    #[op_bench]
    pub(super) fn first(
        shift: f32,
        #[dense(n)] a: &[f32],
        #[dense(a.len())] b: &[f32],
        #[out(b.shape())] y: &mut [f32],
    ) {
        (0..y.len()).for_each(|at| y[at] = a[at] - b[at] + shift);
    }

    #[op_bench(baseline, flops = 2 * n)]
    fn reordered(y: &mut [f32], b: &[f32], a: &[f32], shift: f32) {
        first(shift, a, b, y);
    }

    #[op_bench(name = "returning", tune = { copy in [1, 2] })]
    fn returns(_copy: u8, a: ArrayView1<f32>, b: ArrayView1<f32>) -> Vec<f32> {
        (&a - &b + 1.0).to_vec()
    }

    #[cfg(any())]
    #[op_bench]
    fn absent(a: &[Missing], b: &[f32], missing: usize) {}

    /// It has its own configs, and an input that depends on one of the op's.
    #[op_bench(configs = { n in [2], shift in [1] }, tags = ["own"], check = |a: &[f32], b: &[f32], _: &[u8]| [a[0] - b[0], a[1] - b[1]])]
    fn alone(a: &[f32], b: &[f32], #[dense(a.len(), 3)] _scratch: &[u8]) -> [f32; 2] {
        [a[0] - b[0], a[1] - b[1]]
    }
}

#[op_bench(op = minus)]
fn outside(shift: f32, a: &[f32], b: &[f32], y: &mut [f32]) {
    minus::first(shift, a, b, y);
}

#[op_bench(op = self::minus, tags = ["wrong"])]
fn swapped(shift: f32, b: &[f32], a: &[f32], y: &mut [f32]) {
    minus::first(shift, b, a, y);
}

fn rivals_inherit_what_the_module_describes() {
    let run = run("--op minus --tag few --skip-tag wrong --check").exits(0);
    let names = ["reordered", "first", "returning[copy=1]", "returning[copy=2]", "outside"];
    assert_eq!(run.ids(), names.map(|name| format!("minus/{name}/n=4,shift=1")));
    assert!(all_pass(&run));
    assert_eq!([&run.case("reordered")["flops"], &run.case("outside")["flops"]], [8.0, 4.0]);
    assert_eq!(run.case("outside")["outputs"]["y"]["shape"], json!([4]));
    assert_eq!(run.case("reordered")["baseline"], true);
}

fn tensors_go_by_their_names_and_not_their_order() {
    let run = run("minus/swapped/n=9 --check").exits(1).says("differs from the reference");
    assert_eq!(run.case("swapped")["check"], "failed");
}

fn a_rival_may_bring_its_own_configs_and_keys() {
    let run = run("--op minus --tag own --check").exits(0);
    assert!(run.ids() == ["minus/alone/n=2,shift=1"] && all_pass(&run));
    assert_eq!(run.case("alone")["inputs"]["scratch"]["shape"], json!([2, 3]));
    assert_eq!(run.case("alone")["flops"], 2.0);
}

fn each_config_has_the_tags_of_its_lists() {
    let listed = run("minus/first --list").exits(0);
    assert_eq!(listed.case("n=4")["tags"], json!(["few", "modules", "more", "most"]));
    assert_eq!(listed.case("n=9")["tags"], json!(["more", "most", "modules"]));
    assert!(run("--op minus --tag short --list").exits(0).cases().is_empty());
    let set = run("minus/first --tag few --set n=7 --list").exits(0);
    assert_eq!(set.ids(), ["minus/first/n=7,shift=1"]);
}

#[op_bench(op = opbench_tests::lent)]
fn generic<E: Element + std::ops::Mul<Output = E>>(factor: u8, x: &[E], y: &mut [E]) {
    let factor = E::from_scalar(f32::from(factor).to_scalar());
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = factor * x);
}

#[op_bench(op = opbench_tests::lent)]
fn concrete(x: &[bf16]) -> Vec<bf16> {
    x.iter().map(|&x| x + x).collect()
}

fn a_rival_in_another_crate_inherits_types_and_private_items() {
    let run = run("--op lent --set n=3 --check").exits(0);
    let cases = [
        ("added", "f32"),
        ("generic", "f32"),
        ("added", "bf16"),
        ("generic", "bf16"),
        ("concrete", "bf16"),
    ];
    let mut expected = cases.map(|(name, dtype)| format!("lent/{name}/n=3,factor=2,dtype={dtype}"));
    let mut ids = run.ids();
    ids.sort_unstable();
    expected.sort_unstable();
    assert_eq!(ids, expected);
    assert!(all_pass(&run) && run.cases().iter().all(|case| case["flops"] == 3.0));
}

#[op_bench(tags = ["modules"], check = |a: &[f64]| a.iter().sum::<f64>())]
#[op_bench(configs = { device in [Cpu, Cuda] }, #[sparse(6, 6, nnz = 5)] a)]
#[op_bench(op = "stored_total", configs = { path in ["a.mtx"] }, #[file(path)] a)]
mod drawn_total {
    #[op_bench(baseline)]
    fn host(a: &Coo<f32>) -> f32 {
        a.values().iter().sum()
    }

    #[op_bench(baseline, configs = { device in [Cuda] })]
    fn card(_: &Gpu, _a: &opbench::kernels::cuda::CudaCoo<f32>) -> Result<f32> {
        Err(opbench::skip("it is only listed"))
    }

    #[op_bench(formats = [Csr<f32>, Bcoo<f32>])]
    fn any<S: Stored>(a: &S) -> f32 {
        a.stored().iter().sum()
    }
}

trait Stored {
    fn stored(&self) -> &[f32];
}

impl Stored for Csr<f32> {
    fn stored(&self) -> &[f32] {
        self.values()
    }
}

impl Stored for Bcoo<f32> {
    fn stored(&self) -> &[f32] {
        self.values()
    }
}

fn a_rival_takes_only_the_devices_that_it_runs_on() {
    let run = run("--op drawn_total --list").exits(0);
    let ids = [
        "host/device=cpu",
        "any[format=csr]/device=cpu",
        "any[format=bcoo]/device=cpu",
        "card/device=cuda",
    ];
    assert_eq!(run.ids(), ids.map(|id| format!("drawn_total/{id}")));
}

fn a_list_may_describe_a_tensor_in_its_own_way() {
    let sandbox = Sandbox::new();
    sandbox.write("a.mtx", "%%MatrixMarket matrix coordinate real general\n2 3 1\n1 2 0.5\n");
    let run = sandbox.run("--op stored_total,drawn_total --device cpu --check").exits(0);
    assert!(run.cases().len() == 6 && all_pass(&run));
    assert_eq!(run.case("stored_total/host")["inputs"]["a"]["shape"], json!([2, 3]));
    assert_eq!(run.case("drawn_total/any[format=csr]")["inputs"]["a"]["format"], "csr");
}

#[op_bench(configs = { format in ["bcoo", "csr"] }, formats = [Csr<f32>, Bcoo<f32>], tags = ["modules"])]
fn follows<S: Stored>(#[sparse(6, 6, nnz = 5)] a: &S) -> u32 {
    a.stored().len() as u32
}

#[op_bench(configs = { op in [1] }, check = |x: &[u8], op: usize| x[op], tags = ["modules"])]
fn named_like_a_key(#[dense(2)] x: &[u8], op: usize) -> u8 {
    x[op]
}

fn a_closure_s_argument_is_no_key() {
    assert!(all_pass(&run("--op named_like_a_key --check").exits(0)));
}

#[op_bench(tune = { (A, b) in [(1, 2), (3, 4)] }, configs = { n in [1] }, tags = ["modules"])]
mod shared_axes {
    #[op_bench]
    fn untuned(_n: u8) {}

    #[op_bench]
    fn tuned<const A: u8>(_b: u8) {}

    #[op_bench(tune = { b in [9] })]
    fn own(_b: u8) {}

    /// It sees the items of the op around it, and keeps its own.
    #[op_bench(tags = ["modules"])]
    mod r#in {
        #[op_bench]
        fn nested() {}
    }
}

fn a_module_s_axes_are_for_the_functions_that_have_them() {
    let names = ["untuned", "tuned[A=1,b=2]", "tuned[A=3,b=4]", "own[b=9]"];
    assert_eq!(run("--op in --check").exits(0).ids(), ["in/nested/"]);
    let run = run("--op shared_axes --check").exits(0);
    assert_eq!(run.ids(), names.map(|name| format!("shared_axes/{name}/n=1")));
}

fn formats_follow_a_parameter_of_that_name() {
    let both = run("--op follows --check").exits(0);
    assert_eq!(both.ids(), ["follows/follows/format=bcoo", "follows/follows/format=csr"]);
    assert!(
        both.cases().iter().all(|case| case["inputs"]["a"]["format"] == case["params"]["format"])
    );
    run("--op follows --set format=coo").exits(2).says("no variant is compiled for coo");
}

tests![
    rivals_inherit_what_the_module_describes,
    tensors_go_by_their_names_and_not_their_order,
    a_rival_may_bring_its_own_configs_and_keys,
    each_config_has_the_tags_of_its_lists,
    a_rival_in_another_crate_inherits_types_and_private_items,
    a_rival_takes_only_the_devices_that_it_runs_on,
    a_list_may_describe_a_tensor_in_its_own_way,
    formats_follow_a_parameter_of_that_name,
    a_closure_s_argument_is_no_key,
    a_module_s_axes_are_for_the_functions_that_have_them,
];
