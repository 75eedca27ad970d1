//! What `--explain` and a regression say of a CUDA function's kernels.

use opbench::Result;
use opbench::prelude::*;
use serde_json::json;

use crate::fixtures::Floats;
use crate::support::{self, Sandbox, run};
use crate::{QUICK, a_card};

static STAGED: CudaKernel = CudaKernel::new(
    "staged",
    r#"extern "C" __global__ void staged(const float* x, float* y, unsigned turn) {
        __shared__ float tile[SHARED / 4];
        float own[LOCAL / 4];
        for (unsigned i = 0; i < LOCAL / 4; ++i) own[(i + turn) % (LOCAL / 4)] = x[(threadIdx.x + i) % 64];
        tile[threadIdx.x] = own[turn % (LOCAL / 4)];
        __syncthreads();
        y[threadIdx.x] = tile[63 - threadIdx.x];
    }"#,
);

fn stage(gpu: &Gpu, x: &Floats, y: &mut Floats, is_heavy: bool) -> Result<()> {
    let (shared, local, launches) = if is_heavy { (40 << 10, 1024, 3) } else { (256, 4, 1) };
    let kernel = STAGED.define("SHARED", shared).define("LOCAL", local);
    let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the arguments match the kernel's, and it uses 64 elements.
    (0..launches).try_for_each(|_| unsafe { gpu.launch(&kernel, config, (x, &mut *y, 5_u32)) })
}

#[op_bench(tags = ["odd"], #[dense(64)] x, #[out(64)] y)]
mod staging {
    #[op_bench(baseline)]
    fn light(gpu: &Gpu, x: &Floats, y: &mut Floats) -> Result<()> {
        stage(gpu, x, y, false)
    }

    /// A copy of the program that has another name stands for an earlier build.
    #[op_bench]
    fn heavy(gpu: &Gpu, x: &Floats, y: &mut Floats) -> impl FnMut() -> Result<()> {
        let is_earlier = std::env::current_exe().is_ok_and(|it| it.ends_with("earlier"));
        move || stage(gpu, x, y, !is_earlier)
    }
}

fn a_kernels_resources_are_explained() {
    let run = run(&format!("--op staging --explain {QUICK}")).exits(0);
    let [light, heavy] = ["light", "heavy"].map(|it| &run.case(it)["explanation"]["launches"][0]);
    let facts = |it: &serde_json::Value| {
        json!([it["count"], it["local_bytes"], it["shared_bytes"], it["limited_by"]])
    };
    assert_eq!(facts(heavy), json!([3, 1024, 40 << 10, "shared memory"]), "{run}");
    assert_eq!([&light["local_bytes"], &light["shared_bytes"]], [0, 256], "{run}");
    assert!(
        heavy["occupancy"].as_f64().unwrap() < light["occupancy"].as_f64().unwrap() / 2.0,
        "{run}"
    );
    assert!(light["registers"].as_u64().unwrap() > 0, "{run}");
    run.says("Kernel `staged`: 1 block of 64 threads, 3 times")
        .says("1024 bytes of local memory in place of 0");
}

fn a_regression_names_what_its_kernel_has_lost() {
    let sandbox = Sandbox::new();
    sandbox.command_of_copy("earlier", "");
    let run = sandbox.run(&format!("--exact staging/heavy/ --against ./earlier {QUICK}")).exits(0);
    run.says("the number of launches is 3 in place of 1");
}

support::tests![needs a_card: a_kernels_resources_are_explained, a_regression_names_what_its_kernel_has_lost];
