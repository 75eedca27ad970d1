//! Fresh values, and a model's replay, for CUDA functions.

use opbench::Result;
use opbench::prelude::*;

use crate::fixtures::{Floats, block_of};
use crate::support::{self, Sandbox, run};
use crate::{QUICK, a_card, assert_timed, logged, the_stand_in};

const SOURCE: &str = r#"
__device__ float latest;

// With `remembers`, it is slow unless its input is that of the call before, as a gather from the cache is.
extern "C" __global__ void look_up(const float* x, float* y, unsigned remembers) {
    unsigned long long start, now;
    const unsigned long long ns = remembers && x[0] == latest ? 50000 : 200000;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do { asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); } while (now - start < ns);
    y[0] = latest = x[0];
}

extern "C" __global__ void gather(const float* table, const unsigned* rows, float* y) {
    float sum = 0.0f;
    for (unsigned i = threadIdx.x; i < 1024; i += 32) sum += table[rows[blockIdx.x] * 1024ull + i];
    y[blockIdx.x * 32 + threadIdx.x] = sum;
}

extern "C" __global__ void scan(const float* x, const float* w, float* y, unsigned n) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    bool is_huge = false;
    for (unsigned at = i; at < n; at += gridDim.x * blockDim.x) is_huge |= w[at] > 1e30f;
    if (i == 0 || is_huge) y[0] = x[0];
}

extern "C" __global__ void first(const float* x, const float* w, float* y) { y[threadIdx.x] = x[threadIdx.x] * w[0]; }
extern "C" __global__ void second(const float* x, const float* w, float* y) { y[threadIdx.x] = x[threadIdx.x] + w[0]; }
"#;

static LOOK_UP: CudaKernel = CudaKernel::new("look_up", SOURCE);
static GATHER: CudaKernel = CudaKernel::new("gather", SOURCE);
static SCAN: CudaKernel = CudaKernel::new("scan", SOURCE);
static LAYERS: [CudaKernel; 2] =
    [CudaKernel::new("first", SOURCE), CudaKernel::new("second", SOURCE)];

#[op_bench(configs = { remembers in [0, 1] }, tags = ["odd"])]
fn looks_up(
    gpu: &Gpu,
    remembers: u32,
    #[dense(1 << 14)] x: &Floats,
    #[out(1)] y: &mut Floats,
) -> Result<()> {
    // SAFETY: the arguments match the kernel's, and it uses the first element of each.
    unsafe { gpu.launch(&LOOK_UP, block_of(1), (x, y, remembers)) }
}

fn a_kernel_that_gains_from_repeats_gets_fresh_values() {
    let run = run("--op looks_up --max-time 0.1").exits(0);
    assert!(run.case("remembers=1")["time_ns"]["median"].as_f64().unwrap() > 190e3, "{run}");
    assert_eq!(run.stdout.matches("fresh values of `x`").count(), 1, "{run}");
}

/// For `gpu-check.py`: on a card, rows that repeat come from the cache.
#[op_bench(configs = { size in [64], n in [8] }, tags = ["calibration"])]
fn gathers(
    gpu: &Gpu,
    n: u32,
    #[dense(size, 1024)] table: &Floats,
    #[dense(n, values = 0..size)] rows: &CudaSlice<u32>,
    #[out(n, 32)] y: &mut Floats,
) -> Result<()> {
    let config = LaunchConfig { grid_dim: (n, 1, 1), ..block_of(32) };
    // SAFETY: the arguments match the kernel's, and each of `rows` is one of the table's.
    unsafe { gpu.launch(&GATHER, config, (table, rows, y)) }
}

/// For `gpu-check.py`: in a model, its weights must come from memory.
#[op_bench(configs = { n in [4096] }, tags = ["calibration"])]
fn scans(
    gpu: &Gpu,
    n: u32,
    #[dense(1)] x: &Floats,
    #[dense(n)] w: &Floats,
    #[out(1)] y: &mut Floats,
) -> Result<()> {
    // SAFETY: the arguments match the kernel's, and it stays within `n` elements.
    unsafe { gpu.launch(&SCAN, LaunchConfig::for_num_elems(n.div_ceil(8)), (x, w, y, n)) }
}

#[op_bench(configs = { kind in [0], n in [64] }, tags = ["odd"])]
fn layer(
    gpu: &Gpu,
    kind: usize,
    #[dense(32)] x: &Floats,
    #[dense(n)] w: &Floats,
    #[out(32)] y: &mut Floats,
) -> Result<()> {
    // SAFETY: the arguments match the kernels', which use 32 elements.
    unsafe { gpu.launch(&LAYERS[kind], block_of(32), (x, w, y)) }
}

const MODEL: &str = "op,kind,n,count\nlayer,0,65536,3\nlayer,1,65536,3\n";

fn a_model_gets_its_totals() {
    let sandbox = Sandbox::new();
    sandbox.write("calls.csv", MODEL);
    let run =
        sandbox.run(&format!("--workload calls.csv {QUICK}")).exits(0).never_says("not replayed");
    assert_eq!(run.cases().len(), 2);
    run.cases().iter().for_each(assert_timed);
}

fn a_model_is_replayed_in_its_order_and_its_traffic_is_on_the_card() {
    let sandbox = Sandbox::new();
    sandbox.write("calls.csv", MODEL);
    let log = logged(&sandbox, &format!("--workload calls.csv {QUICK}"));
    let is_work = |it: &&str| ["first", "second", "read_again"].contains(it);
    let work =
        Vec::from_iter(log.lines().filter_map(|it| it.strip_prefix("launch ")).filter(is_work));
    assert!(
        work.windows(4).any(|it| it == ["read_again", "first", "read_again", "first"]),
        "{work:?}"
    );
    assert!(work.ends_with(&["first", "second"].repeat(15)), "{work:?}");
}

support::tests![needs a_card: a_kernel_that_gains_from_repeats_gets_fresh_values, a_model_gets_its_totals];
support::tests![needs the_stand_in: a_model_is_replayed_in_its_order_and_its_traffic_is_on_the_card];
