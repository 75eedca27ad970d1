//! A user's own CUDA kernels, sound and unsound.

use std::sync::atomic::{AtomicU32, Ordering};

use opbench::Result;
use opbench::kernels::bf16;
use opbench::prelude::*;

const SOURCE: &str = r#"
extern "C" __global__ void scale(const float* x, float* y, unsigned n, float factor) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = factor * x[i];
}

// Traps on a value that was doubled before.
extern "C" __global__ void double_once(float* x, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && x[i] > 3.0f) __trap();
    if (i < n) x[i] *= 2.0f;
}

extern "C" __global__ void spin(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do { asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); } while (now - start < ns);
}

// Has one fault, or none.
extern "C" __global__ void unsound(float* x, float* y, unsigned n, unsigned fault) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (fault == 1 && i == n) y[i] = 0.0f;
    if (i >= n || (fault == 2 && i == 0)) return;
    y[i] = 3.0f * (fault == 3 ? fminf(x[i], 100.0f) : x[i]);
    if (fault == 4 && i == 7) x[i] = 9.0f;
    if (fault == 5 && i == n - 1) y[i] += 0.0f * x[n];
}

extern "C" __global__ void fault() { __trap(); }
"#;

static SCALE: CudaKernel = CudaKernel::new("scale", SOURCE);
static DOUBLE_ONCE: CudaKernel = CudaKernel::new("double_once", SOURCE);
static UNSOUND: CudaKernel = CudaKernel::new("unsound", SOURCE);
static SPIN: CudaKernel = CudaKernel::new("spin", SOURCE);
static FAULT: CudaKernel = CudaKernel::new("fault", SOURCE);
static TYPO: CudaKernel =
    CudaKernel::new("typo", "extern \"C\" __global__ void typo() {\n\n    undeclared = 1;\n}");

pub(crate) type Floats = CudaSlice<f32>;

pub(crate) fn block_of(threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

pub(crate) fn scale(gpu: &Gpu, x: &Floats, y: &mut Floats, n: u32) -> Result<()> {
    // SAFETY: the arguments match the kernel's, and callers pass at most the slices' length.
    unsafe { gpu.launch(&SCALE, LaunchConfig::for_num_elems(n), (x, y, n, 3.0_f32)) }
}

fn launch_bare(gpu: &Gpu, kernel: &CudaKernel, threads: u32) -> Result<()> {
    // SAFETY: these kernels take no arguments, and touch no memory.
    unsafe { gpu.launch(kernel, block_of(threads), ()) }
}

pub(crate) fn tripled(x: &[f32]) -> Vec<f32> {
    x.iter().map(|value| 3.0 * value).collect()
}

configs! {
    pub(crate) ONE { n in [1000] }
}

#[op_bench(configs = { n in [1000, 4099] }, check = tripled)]
fn triple(gpu: &Gpu, n: u32, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
    scale(gpu, x, y, n)
}

#[op_bench(configs = ONE, check = |x: &[f32]| Vec::from_iter(x.iter().map(|value| 2.0 * value)))]
fn in_place(gpu: &Gpu, n: u32, #[dense(n, values = 2.0..3.0)] x: &mut Floats) -> Result<()> {
    // SAFETY: the arguments match the kernel's, and it stays within `n` elements.
    unsafe { gpu.launch(&DOUBLE_ONCE, LaunchConfig::for_num_elems(n), (x, n)) }
}

#[op_bench(configs = ONE, check = tripled)]
fn returns(gpu: &Gpu, n: u32, #[dense(n)] x: &Floats) -> Result<Floats> {
    let mut y = gpu.zeros(x.len())?;
    scale(gpu, x, &mut y, n).map(|()| y)
}

#[op_bench(configs = ONE)]
fn on_the_host(#[dense(n)] x: &[f32]) -> f32 {
    x.iter().sum()
}

#[op_bench(configs = { ns in [0, 100_000] }, tags = ["calibration"])]
fn spin(gpu: &Gpu, ns: u64) -> Result<()> {
    // SAFETY: the argument matches, and the kernel touches no memory.
    unsafe { gpu.launch(&SPIN, block_of(1), (ns,)) }
}

/// The bandwidth that other kernels are held against.
#[op_bench(configs = { n in [1000, 1 << 26] }, tags = ["calibration"])]
fn copy(gpu: &Gpu, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
    gpu.copy(x, y)
}

static PRODUCT: CudaKernel = CudaKernel::new(
    "product",
    r#"extern "C" __global__ void product(const unsigned short* a, const unsigned short* b, unsigned short* c, unsigned n) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i >= n * n) return;
        float sum = 0.0f;
        for (unsigned k = 0; k < n; ++k) {
            sum += __uint_as_float(unsigned(a[i / n * n + k]) << 16) * __uint_as_float(unsigned(b[k * n + i % n]) << 16);
        }
        c[i] = (__float_as_uint(sum) + 0x7fff + (__float_as_uint(sum) >> 16 & 1)) >> 16;
    }"#,
);

/// A plain product, beside which `gpu-check.py` puts one that uses the tensor cores.
#[op_bench(configs = { n in [64] }, flops = 2 * n * n * n, tags = ["calibration"])]
fn product(
    gpu: &Gpu,
    n: u32,
    #[dense(n, n)] a: &CudaSlice<bf16>,
    #[dense(n, n)] b: &CudaSlice<bf16>,
    #[out(n, n)] c: &mut CudaSlice<bf16>,
) -> Result<()> {
    // SAFETY: the arguments match the kernel's, and each has `n * n` elements.
    unsafe { gpu.launch(&PRODUCT, LaunchConfig::for_num_elems(n * n), (a, b, c, n)) }
}

#[op_bench(
    configs = { fault in ["none", "past_the_end", "rare", "remembers", "clips", "input", "overread"] },
    tags = ["odd"],
    check = tripled
)]
fn audited(
    gpu: &Gpu,
    fault: &str,
    #[dense(99)] x: &Floats,
    #[out(99)] y: &mut Floats,
) -> Result<()> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let code: u32 = match fault {
        "past_the_end" => 1,
        "rare" if CALLS.fetch_add(1, Ordering::Relaxed) % 50 == 43 => 2,
        "remembers" if gpu.download(y)?[0] == 3.0 * gpu.download(x)?[0] => return Ok(()),
        "clips" => 3,
        "input" => 4,
        "overread" => 5,
        _ => 0,
    };
    // SAFETY: the arguments match the kernel's. Its faults stay within the margins that opbench allocates.
    unsafe { gpu.launch(&UNSOUND, block_of(128), (x, y, 99_u32, code)) }
}

fuzzed_params! {
    SIZES { n in loguniform(1..=4096) }
}

/// Leaves the last element unwritten at some sizes.
#[op_bench(configs = SIZES, tags = ["odd"], check = tripled)]
fn tail(gpu: &Gpu, n: u32, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
    scale(gpu, x, y, n - u32::from(n % 32 == 31))
}

/// Rivals that each fail in their own way, between two that are sound.
macro_rules! rivals {
    ($($name:ident($gpu:ident) => $also:expr;)+) => {$(
        #[op_bench(op = "fails", configs = ONE, tags = ["odd"], check = tripled)]
        fn $name($gpu: &Gpu, n: u32, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
            scale($gpu, x, y, n)?;
            $also
        }
    )+};
}

rivals! {
    sound_first(gpu) => Ok(());
    does_not_compile(gpu) => launch_bare(gpu, &TYPO, 1);
    too_many_threads(gpu) => launch_bare(gpu, &FAULT, 2048);
    too_much_memory(gpu) => gpu.zeros::<u8>(1 << 50).map(drop);
    faults(gpu) => launch_bare(gpu, &FAULT, 1);
    faults_while_timed(gpu) => {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        match CALLS.fetch_add(1, Ordering::Relaxed) {
            ..7 => Ok(()),
            _ => launch_bare(gpu, &FAULT, 1),
        }
    };
    sound_last(gpu) => Ok(());
}

static BY_ITEMS: CudaKernel = CudaKernel::new(
    "by_items",
    r#"static_assert(ITEMS != 3, "three items do not compile");
    extern "C" __global__ void by_items(const float* x, float* y, unsigned n) {
        unsigned first = blockIdx.x * blockDim.x * ITEMS + threadIdx.x;
        for (unsigned i = 0; i < ITEMS; ++i) {
            if (first + i * blockDim.x < n) y[first + i * blockDim.x] = 3.0f * x[first + i * blockDim.x];
        }
    }"#,
);

/// Some variants do not compile, and some cannot be launched.
#[op_bench(configs = { n in [1 << 22] }, tags = ["odd"], check = tripled)]
#[op_bench(tune = { ITEMS in [1, 3, 4], block in [32, 64, 128, 256, 512, 2048] })]
fn tuned<const ITEMS: u32>(
    gpu: &Gpu,
    n: u32,
    block: u32,
    #[dense(n)] x: &Floats,
    #[out(n)] y: &mut Floats,
) -> Result<()> {
    let config = LaunchConfig { grid_dim: (n.div_ceil(block * ITEMS), 1, 1), ..block_of(block) };
    // SAFETY: the arguments match the kernel's, and it stays within `n` elements.
    unsafe { gpu.launch(&BY_ITEMS.define("ITEMS", ITEMS), config, (x, y, n)) }
}
