//! Setting a time on the GPU against the card's roofs. Only a process that has opened the card can measure them.

use std::sync::OnceLock;

use opbench_kernels::DType;

use super::bounds::{float_type, roof_of};
use crate::base::gpu;
use crate::results::{Cache, Record, Roof};

/// Data of up to this many times the L2's size can still come from it in good part.
const PARTLY_CACHED: u64 = 4;

/// `working_set` is the bytes that the calls cycle through.
pub(super) fn gpu_roof(record: &Record, working_set: u64) -> Option<Roof> {
    static L2_GBPS: OnceLock<Option<f64>> = OnceLock::new();
    let (gpu, memory_gbps) = (gpu::get().ok()?, gpu::peak_gbps()?);
    let (reached, l2_bytes) = (record.gbps().unwrap_or(0.0), gpu.l2_bytes() as u64);
    let is_cached = working_set <= l2_bytes
        || (reached > memory_gbps && working_set <= PARTLY_CACHED * l2_bytes);
    let (level, gbps) = match record.cache {
        Cache::Hot if is_cached => ("L2", (*L2_GBPS.get_or_init(|| gpu.measure_l2_gbps().ok()))?),
        _ => ("memory", memory_gbps),
    };
    let dtype = float_type(record).filter(|_| record.flops.is_some());
    Some(roof_of(record, 0, (level, gbps), dtype.and_then(|it| Some((it, peak_gflops(it)?)))))
}

/// Narrower types have none. Their peak is that of the tensor cores, which each architecture reaches in its own way.
fn peak_gflops(dtype: DType) -> Option<f64> {
    static PEAKS: [OnceLock<Option<f64>>; 2] = [const { OnceLock::new() }; 2];
    let peak = &PEAKS[[DType::F32, DType::F64].iter().position(|&it| it == dtype)?];
    *peak.get_or_init(|| gpu::get().ok()?.measure_gflops(dtype).ok())
}
