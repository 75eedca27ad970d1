use opbench::kernels::cuda::cudarc::nvrtc::compile_ptx;
use opbench::kernels::cuda::{CudaKernel, CudaSlice, Gpu, LaunchConfig, Stopwatch};
use opbench::kernels::{Error, Result, f16};

use crate::{assert_fails, assert_same, with_gpu};

const SOURCE: &str = r#"
extern "C" __global__ void triple(const float* x, float* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 3.0f * x[i];
}
extern "C" __global__ void fill(unsigned char* bytes) { bytes[threadIdx.x] = 2; }
__global__ void mangled() {}
"#;
static TRIPLE: CudaKernel = CudaKernel::new("triple", SOURCE);

pub(crate) fn triple(gpu: &Gpu, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> Result<()> {
    let n = x.len().min(y.len()) as u32;
    // SAFETY: the arguments match, and the kernel stays within `n` elements.
    unsafe { gpu.launch(&TRIPLE, LaunchConfig::for_num_elems(n), (x, y, n)) }
}

pub(crate) fn one_block(threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

fn a_users_kernel_runs() {
    with_gpu(|gpu| {
        for n in [0, 1, 2500] {
            let mut y = gpu.zeros(n)?;
            triple(gpu, &gpu.upload(&Vec::from_iter((0..n).map(|i| i as f32)))?, &mut y)?;
            assert_same(&gpu.download(&y)?, &Vec::from_iter((0..n).map(|i| 3.0 * i as f32)), n);
        }
        Ok(())
    });
}

fn wrong_arguments_and_grids_are_refused() {
    with_gpu(|gpu| {
        let (x, mut y) = (gpu.zeros::<f32>(4)?, gpu.zeros::<f32>(4)?);
        // SAFETY: each launch is refused.
        unsafe {
            let too_few = gpu.launch(&TRIPLE, one_block(4), (&x, &mut y));
            assert_fails(too_few, "`triple` takes 3 arguments, not 2");
            let too_wide = gpu.launch(&TRIPLE, one_block(4), (&x, &mut y, 4_usize));
            assert_fails(too_wide, "argument 3 of kernel `triple` must have 4 bytes, not 8");
            let too_large = gpu.launch(&TRIPLE, one_block(2048), (&x, &mut y, 4_u32));
            assert_fails(
                too_large,
                "cannot launch kernel `triple` with grid (1, 1, 1), block (2048,",
            );
        }
        triple(gpu, &x, &mut y)
    });
}

fn a_bad_source_is_explained() {
    with_gpu(|gpu| {
        // SAFETY: no kernel loads.
        let launch =
            |name, source| unsafe { gpu.launch(&CudaKernel::new(name, source), one_block(1), ()) };
        let typo = "extern \"C\" __global__ void typo() {\n    int x = missing;\n}";
        assert_fails(
            launch("typo", typo),
            "typo.cu(2): error: identifier \"missing\" is undefined",
        );
        assert_fails(launch("mangled", SOURCE), "no kernel `mangled`: declare it `extern \"C\"");
        assert_fails(launch("triple", "\0"), "NUL");
        Ok(())
    });
}

fn an_invalid_bool_never_reaches_the_host() {
    static FILL: CudaKernel = CudaKernel::new("fill", SOURCE);
    with_gpu(|gpu| {
        let mut flags = gpu.zeros::<bool>(4)?;
        // SAFETY: each thread writes one of the 4 bytes.
        unsafe { gpu.launch(&FILL, one_block(4), (&mut flags,)) }?;
        assert_fails(gpu.download(&flags), "no valid bool");
        Ok(())
    });
}

static HALVES: CudaKernel = CudaKernel::new(
    "halves",
    r#"#include <cuda_fp16.h>
    extern "C" __global__ void halves(__half* x) { x[threadIdx.x] = __float2half(FIRST + STEP * threadIdx.x); }"#,
)
.options(&["-DFIRST=0.5f", "--std=c++20"]);

fn halves(gpu: &Gpu, kernel: &CudaKernel) -> Result<Vec<f32>> {
    let mut x = gpu.zeros::<f16>(2)?;
    // SAFETY: each thread writes one of the 2 elements.
    unsafe { gpu.launch(kernel, one_block(2), (&mut x,)) }?;
    Ok(gpu.download(&x)?.iter().map(|value| value.to_f32()).collect())
}

fn a_source_takes_headers_options_and_macros() {
    with_gpu(|gpu| {
        for step in [1, 2, 1] {
            assert_eq!(halves(gpu, &HALVES.define("STEP", step))?, [0.5, 0.5 + step as f32]);
        }
        assert_eq!(halves(gpu, &HALVES.define("STEP", 1).define("STEP", 2))?, [0.5, 2.5]);
        assert_fails(halves(gpu, &HALVES), "identifier \"STEP\" is undefined");
        assert_fails(halves(gpu, &HALVES.define("STEP", 1).options(&["--nonsense"])), "--nonsense");
        Ok(())
    });
}

fn a_target_is_compiled_for_or_skipped() {
    const SOURCE: &str = r#"extern "C" __global__ void fence() {
        #if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
        #error this needs sm_90a
        #endif
    }"#;
    with_gpu(|gpu| {
        // SAFETY: the kernel takes no arguments, and touches no memory.
        let launch = |kernel: CudaKernel| unsafe { gpu.launch(&kernel, one_block(1), ()) };
        assert_fails(launch(CudaKernel::new("fence", SOURCE)), "this needs sm_90a");
        let outcome = launch(CudaKernel::new("fence", SOURCE).target("sm_90a"));
        let is_hopper = gpu.stream().context().compute_capability()? == (9, 0);
        assert!(
            if is_hopper { outcome.is_ok() } else { matches!(outcome, Err(Error::Unsupported(_))) },
            "{outcome:?}"
        );
        assert_fails(
            launch(CudaKernel::new("fence", SOURCE).target("sm_50")),
            "unsupported: kernel `fence` is for sm_50",
        );
        Ok(())
    });
}

fn ready_made_code_runs() {
    with_gpu(|gpu| {
        let cubin =
            CudaKernel::from_cubin("count_cycles", Stopwatch::kernels(gpu)?.to_vec().leak());
        let mut flags = gpu.zeros::<u32>(4)?;
        // SAFETY: the kernel writes the last two of four words.
        unsafe { gpu.launch(&cubin, one_block(1), (&mut flags,)) }?;
        assert!(gpu.download(&flags)?[3] >= 4000);

        assert_fails(
            fill_three(gpu, CudaKernel::from_ptx("fill", ".version 8.0 nonsense")),
            "line 1",
        );
        assert_fails(fill_three(gpu, cubin.define("A", 1)), "takes no options or macros");
        Ok(())
    });
}

fn fill_three(gpu: &Gpu, kernel: CudaKernel) -> Result<Vec<u8>> {
    let mut bytes = gpu.zeros::<u8>(3)?;
    // SAFETY: each thread writes one of the 3 bytes.
    unsafe { gpu.launch(&kernel, one_block(3), (&mut bytes,)) }?;
    Ok(gpu.download(&bytes)?.to_vec())
}

/// cudarc looks for NVRTC in fewer places than we do, and panics if it finds none.
fn cudarcs_nvrtc() -> Result<(), String> {
    if crate::is_child() {
        return Ok(());
    }
    crate::a_card()?;
    crate::support::need(
        std::panic::catch_unwind(|| compile_ptx("").is_ok()).is_ok(),
        "an NVRTC that cudarc finds",
    )
}

fn ready_made_ptx_runs() {
    with_gpu(|gpu| {
        let ptx = compile_ptx(SOURCE).unwrap().to_src();
        assert_eq!(fill_three(gpu, CudaKernel::from_ptx("fill", ptx.leak()))?, [2; 3]);
        Ok(())
    });
}

crate::tests![needs cudarcs_nvrtc: ready_made_ptx_runs];
crate::tests![needs crate::a_card:
    a_users_kernel_runs,
    wrong_arguments_and_grids_are_refused,
    a_bad_source_is_explained,
    an_invalid_bool_never_reaches_the_host,
    a_source_takes_headers_options_and_macros,
    a_target_is_compiled_for_or_skipped,
    ready_made_code_runs,
];
