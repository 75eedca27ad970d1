//! Setting each time against the machine's roofs, and flagging one that is impossible.

use opbench_kernels::DType;

use crate::measure::{Level, Roofs};
use crate::results::{Cache, Record, Roof, Workload};

/// A call on less than a page measures latency, and says nothing of bandwidth.
const LEAST_BYTES_FOR_A_ROOF: u64 = 4096;
/// The roofs are measured at another moment than the case, so it can pass one by a little.
const MOST_SHARE: f64 = 1.1;
/// A time is impossible beyond these multiples of the bandwidth of its level, of that of L1, or of the peak
/// arithmetic. They leave room for the worst noise.
const BEYOND_ITS_LEVEL: f64 = 8.0;
const BEYOND_L1: f64 = 2.0;
const BEYOND_PEAK: f64 = 4.0;
/// Matrix units, which are not measured, are this much faster than vectors for narrow types.
const MATRIX_UNITS: f64 = 16.0;
/// A card's cache is faster than its memory, by less than this factor.
const BEYOND_GPU_MEMORY: f64 = 20.0;
/// Tensor cores, which are not measured, are faster than its other arithmetic by less than this factor.
const TENSOR_CORES: f64 = 128.0;

/// For the records of one group.
pub(super) fn add_bounds(records: &mut [Record], roofs: &mut Roofs) {
    for record in records.iter_mut() {
        let Some(workload) = record.workload else { continue };
        let excess = match record.device == "cpu" {
            true => bound_on_host(record, workload, roofs),
            false => bound_on_gpu(record, workload),
        };
        if let Some(excess) = excess {
            (record.impossible, record.limit, record.roof) = (true, None, None);
            record.note(format!(
                "impossible: {excess}. If the work was optimised away, return its result; if a call needs less, declare its `bytes` and `flops`"
            ));
        }
    }
    let impossible =
        Vec::from_iter(records.iter().filter(|it| it.impossible).map(|it| it.id.clone()));
    for record in records {
        for versus in [&mut record.versus, &mut record.lead] {
            versus.take_if(|it| record.impossible || impossible.contains(&it.id));
        }
    }
}

const MOVES: &str = "this machine cannot move that many bytes in that time";
const COMPUTES: &str = "this machine cannot make that many operations in that time";

/// Keeps the roof that the worker has set, or returns what makes the time impossible.
fn bound_on_gpu(record: &mut Record, workload: Workload) -> Option<&'static str> {
    let roof = record.roof.take();
    let peak_gflops = roof.as_ref().and_then(|roof| roof.gflops);
    if workload.is_at_floor {
        return Some("no launch on a GPU is that quick");
    } else if record.limit.is_some_and(|it| it.share > BEYOND_GPU_MEMORY)
        && !workload.may_skip_bytes
    {
        return Some(MOVES);
    } else if record.gflops().zip(peak_gflops).is_some_and(|(it, peak)| it > TENSOR_CORES * peak) {
        return Some(COMPUTES);
    }
    keep_roof(record, roof?);
    None
}

/// Sets the record's roof, or returns what makes its time impossible.
fn bound_on_host(
    record: &mut Record,
    workload: Workload,
    roofs: &mut Roofs,
) -> Option<&'static str> {
    let mut roof = roof_above(record, workload, roofs);
    if roof.share > 1.0 {
        roofs.is_in_doubt = true;
        roof = roof_above(record, workload, roofs);
        roofs.is_in_doubt = false;
    }
    let most_gbps =
        (BEYOND_ITS_LEVEL * roof.gbps).min(BEYOND_L1 * roofs.level_gbps(Level::L1, roof.threads));
    if workload.is_at_floor || (record.gbps() > Some(most_gbps) && !workload.may_skip_bytes) {
        return Some(MOVES);
    }
    // Integers have no roof of their own. They are no faster than the narrowest floats.
    let dtype = float_type(record).unwrap_or(DType::Bf16);
    let units = if dtype.size() < 4 { MATRIX_UNITS } else { 1.0 };
    if record
        .gflops()
        .is_some_and(|it| it > BEYOND_PEAK * units * roofs.gflops(dtype, roof.threads))
    {
        return Some(COMPUTES);
    }
    if let Some(gbps) = keep_roof(record, roof).map(|roof| roof.gbps) {
        record.set_limit(|| Some(gbps));
    }
    None
}

/// Gives the record this roof, unless it says nothing of the case.
fn keep_roof(record: &mut Record, roof: Roof) -> Option<&Roof> {
    if record.bytes < Some(LEAST_BYTES_FOR_A_ROOF) && roof.name == roof.level {
        return None;
    }
    if roof.share > MOST_SHARE {
        let why = "it exceeds the roof, so it has no limit: a call takes fewer `bytes` or `flops` than are counted";
        let or_else = if record.device == "cpu" { "" } else { ", or it uses tensor cores" };
        record.note(format!("{why}{or_else}"));
        record.limit = None;
        return None;
    }
    Some(record.roof.insert(roof))
}

fn roof_above(record: &Record, Workload { working_set, .. }: Workload, roofs: &mut Roofs) -> Roof {
    let threads = threads_used(record);
    let (level, gbps) = match record.cache {
        Cache::Cold => (Level::Memory, roofs.level_gbps(Level::Memory, threads)),
        Cache::Hot => (Level::holding(working_set, threads), roofs.gbps(working_set, threads)),
    };
    let dtype = float_type(record).filter(|_| record.flops.is_some());
    let arithmetic = dtype.map(|dtype| (dtype, roofs.gflops(dtype, threads)));
    roof_of(record, threads, (level.name(), gbps), arithmetic)
}

/// From a level's bandwidth and a type's peak arithmetic.
pub(super) fn roof_of(
    record: &Record,
    threads: usize,
    (level, gbps): (&str, f64),
    arithmetic: Option<(DType, f64)>,
) -> Roof {
    let (dtype, gflops) = arithmetic.unzip();
    let moved = record.gbps().unwrap_or(0.0) / gbps;
    let computed = record.gflops().zip(gflops).map_or(0.0, |(reached, peak)| reached / peak);
    let name = dtype.filter(|_| computed > moved).map_or(level, |dtype| dtype.name());
    Roof {
        name: name.to_owned(),
        share: moved.max(computed),
        threads,
        level: level.to_owned(),
        gbps,
        dtype: dtype.map(|dtype| dtype.name().to_owned()),
        gflops,
    }
}

/// A case whose cores are not known may have used all.
fn threads_used(record: &Record) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    record.cores.map_or(cores, |used| (used - 0.25).ceil() as usize).clamp(1, cores)
}

/// The narrowest float among the case's tensors, which has the highest peak. A complex number counts as its parts.
pub(super) fn float_type(record: &Record) -> Option<DType> {
    let has = |name: &str| {
        record.inputs.values().chain(record.outputs.values()).any(|it| it.dtype == name)
    };
    let types = [DType::Bf16, DType::F16, DType::F32, DType::C64, DType::F64, DType::C128];
    types.into_iter().find(|dtype| has(dtype.name())).map(|dtype| match dtype {
        DType::C64 => DType::F32,
        DType::C128 => DType::F64,
        real => real,
    })
}
