//! Where a CUDA function's buffers lie, and what it keeps from call to call.

use std::sync::OnceLock;

use opbench::Result;
use opbench::kernels::cuda::{CudaCsr, CudaTensor};
use opbench::prelude::*;

use crate::fixtures::{Floats, ONE, block_of, scale, tripled};
use crate::support::{self, run};
use crate::{QUICK, a_card, assert_failed, assert_timed};

const SOURCE: &str = r#"
// Has one fault, or none.
extern "C" __global__ void misplaced(float* x, float* y, unsigned n, unsigned fault) {
    unsigned i = threadIdx.x;
    // A load of 16 bytes faults in this way.
    if (fault == 1 && reinterpret_cast<unsigned long long>(x) % 16 != 0) __trap();
    if (i < n) y[i] = 3.0f * x[i];
    if (fault == 2 && i == 0) y[-2] = 1.0f;
    if (fault == 3 && i == 0) x[-1] = 1.0f;
    if (fault == 4 && i == 0) y[0] += 0.0f * x[-1];
}
"#;

static MISPLACED: CudaKernel = CudaKernel::new("misplaced", SOURCE);

fn misplace(gpu: &Gpu, x: &Floats, y: &mut Floats, fault: u32) -> Result<()> {
    let n = x.len() as u32;
    // SAFETY: the arguments match the kernel's. Its faults stay within the margins that opbench allocates.
    unsafe { gpu.launch(&MISPLACED, block_of(128), (x, y, n, fault)) }
}

#[op_bench(configs = { fault in [0, 1, 2, 3, 4] }, tags = ["odd"], check = tripled)]
fn placed(gpu: &Gpu, fault: u32, #[dense(99)] x: &Floats, #[out(99)] y: &mut Floats) -> Result<()> {
    misplace(gpu, x, y, fault)
}

#[op_bench(op = "others_placed", tags = ["odd"])]
fn in_a_list(
    gpu: &Gpu,
    #[dense(9, count = 3)] xs: &[CudaTensor<f32>],
    #[out(9)] y: &mut Floats,
) -> Result<()> {
    misplace(gpu, xs[2].data(), y, 3)
}

#[op_bench(op = "sparse_placed", tags = ["odd"])]
fn in_a_matrix(
    gpu: &Gpu,
    #[sparse(8, 8, nnz = 9)] a: &CudaCsr<f32>,
    #[out(9)] y: &mut Floats,
) -> Result<()> {
    misplace(gpu, a.values(), y, 3)
}

fn each_buffer_has_a_margin_in_front_and_is_misaligned_in_a_probe() {
    let run = run(&format!("--op placed,others_placed,sparse_placed --strict {QUICK}")).exits(1);
    assert_failed(&run, "fault=2", "before the start of `y`, at offset -2");
    assert_failed(&run, "fault=3", "before the start of `x`, at offset -1");
    assert_failed(&run, "in_a_list", "before the start of `xs[2]`");
    assert_failed(&run, "in_a_matrix", "before the start of `a.values`");
    for (id, cause) in
        [("fault=0", None), ("fault=1", Some("alignment")), ("fault=4", Some("overread"))]
    {
        assert_timed(run.case(id));
        assert_eq!(run.case(id)["fragile"][0]["cause"].as_str(), cause, "{run}");
    }
    let reason = run.case("fault=4")["fragile"][0]["reason"].as_str().unwrap();
    assert!(reason.contains("just before each argument"), "{reason}");
}

#[op_bench(op = "replaces", configs = ONE, tags = ["odd"], check = tripled)]
fn keeps(gpu: &Gpu, n: u32, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
    scale(gpu, x, y, n)
}

#[op_bench(op = "replaces", configs = ONE, tags = ["odd"])]
fn frees(gpu: &Gpu, n: u32, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
    *y = gpu.zeros(x.len())?;
    scale(gpu, x, y, n)
}

#[op_bench(op = "replaces", configs = ONE, tags = ["odd"])]
fn swaps(
    gpu: &Gpu,
    n: u32,
    #[dense(n)] x: &Floats,
    #[scratch(n)] room: &mut Floats,
    #[out(n)] y: &mut Floats,
) -> Result<()> {
    scale(gpu, x, room, n).map(|()| std::mem::swap(room, y))
}

fn a_function_may_replace_its_buffers() {
    let run = run(&format!("--op replaces --strict {QUICK}")).exits(0);
    assert_eq!(run.cases().len(), 3);
    run.cases().iter().for_each(assert_timed);
}

/// It sizes its grid once.
#[op_bench(configs = { n in [1000, 5000] }, tags = ["odd"], check = tripled)]
fn plans_once(gpu: &Gpu, n: u32, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
    static FIRST: OnceLock<u32> = OnceLock::new();
    scale(gpu, x, y, n.min(*FIRST.get_or_init(|| n)))
}

fn what_earlier_shapes_leave_behind_is_found() {
    let run = run("--exact plans_once/plans_once/n=5000 --check").exits(0);
    assert_eq!(run.case("n=5000")["fragile"][0]["cause"], "history", "{run}");
}

support::tests![needs a_card:
    each_buffer_has_a_margin_in_front_and_is_misaligned_in_a_probe,
    a_function_may_replace_its_buffers,
    what_earlier_shapes_leave_behind_is_found,
];
