//! The roofs of the card. Only a process that has opened it can measure them.

use std::sync::OnceLock;

use opbench_kernels::DType;

use crate::base::gpu;
use crate::plan::{Cache, CaseInfo};
use crate::protocol::GpuRoofs;

/// Data of up to this many times the L2's size can still come from it in good part.
const PARTLY_CACHED: u64 = 4;

/// `working_set` is the bytes that the calls cycle through, and `ns` the time of one.
pub(super) fn gpu_roofs(case: &CaseInfo, working_set: u64, ns: f64) -> Option<GpuRoofs> {
    static L2_GBPS: OnceLock<Option<f64>> = OnceLock::new();
    let (gpu, memory_gbps) = (gpu::get().ok()?, gpu::peak_gbps()?);
    let (reached, l2_bytes) = (case.bytes.unwrap_or(0) as f64 / ns, gpu.l2_bytes() as u64);
    let is_cached = case.cache == Cache::Hot
        && (working_set <= l2_bytes
            || (reached > memory_gbps && working_set <= PARTLY_CACHED * l2_bytes));
    let flops_in = case.float_type().filter(|_| case.flops.is_some());
    Some(GpuRoofs {
        memory_gbps,
        cache_gbps: is_cached
            .then(|| *L2_GBPS.get_or_init(|| gpu.measure_l2_gbps().ok()))
            .flatten(),
        gflops: flops_in.and_then(peak_gflops),
        tensor_gflops: flops_in.and_then(|dtype| gpu.tensor_gflops(dtype)),
        f16_tensor_gflops: gpu.tensor_gflops(DType::F16),
    })
}

/// With no tensor cores. Narrower types are held to the peak of those alone.
fn peak_gflops(dtype: DType) -> Option<f64> {
    static PEAKS: [OnceLock<Option<f64>>; 2] = [const { OnceLock::new() }; 2];
    let peak = &PEAKS[[DType::F32, DType::F64].iter().position(|&it| it == dtype)?];
    *peak.get_or_init(|| gpu::get().ok()?.measure_gflops(dtype).ok())
}
