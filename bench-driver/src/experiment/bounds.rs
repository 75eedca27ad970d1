//! Setting each time against the machine's roofs, and flagging one that is impossible.

use opbench_kernels::DType;

use opbench_runtime::measure::{Level, Roofs, Series};
use opbench_runtime::plan::{Cache, CaseInfo};
use opbench_runtime::protocol::{Excess, Footprint, Note, Observation};

use crate::results::{Limit, Roof};

/// A call on less than a page measures latency, and says nothing of bandwidth.
const LEAST_BYTES_FOR_A_ROOF: u64 = 4096;
/// The roofs are measured at another moment than the case, so it can pass one by a little.
const MOST_SHARE: f64 = 1.1;
/// A time is impossible beyond these multiples of the bandwidth of its level, of that of L1, or of the peak
/// arithmetic. They leave room for the worst noise.
const BEYOND_ITS_LEVEL: f64 = 8.0;
const BEYOND_L1: f64 = 2.0;
const BEYOND_PEAK: f64 = 4.0;
/// Matrix units, which are not measured, are this much faster than vectors.
const MATRIX_UNITS: f64 = 16.0;
/// Apple's take `f32` and `f64`, and Accelerate uses them. Other processors' take only narrow types.
const HAS_WIDE_MATRIX_UNITS: bool = cfg!(all(target_vendor = "apple", target_arch = "aarch64"));
/// A card's cache is faster than its memory, by less than this factor.
const BEYOND_GPU_MEMORY: f64 = 20.0;
/// Tensor cores are this much faster than in `f16` at most, with 4 bits and on sparse matrices.
const BEYOND_F16: f64 = 8.0;
/// Those of an unknown card are faster than its other arithmetic by less than this factor.
const TENSOR_CORES: f64 = 128.0;

#[derive(Default)]
pub(super) struct Bounds {
    pub(super) limit: Option<Limit>,
    pub(super) roof: Option<Roof>,
    /// What makes the time impossible, if it is.
    pub(super) excess: Option<Excess>,
    exceeds_roof: bool,
    may_use_matrix_units: bool,
    /// Whether a call cannot have touched all its arguments, so that their size gives no rate.
    pub(super) skips_bytes: bool,
}

/// A case, and what it does in a nanosecond.
struct Rates<'a> {
    case: &'a CaseInfo,
    footprint: &'a Footprint,
    gbps: f64,
    gflops: f64,
}

impl Bounds {
    pub(super) fn of(seen: &Observation, series: Option<&Series>, roofs: &mut Roofs) -> Self {
        let Some((footprint, series)) = seen.footprint.as_ref().zip(series) else {
            return Self::default();
        };
        let (case, ns) = (&seen.case, series.time().median);
        let rates = Rates {
            case,
            footprint,
            gbps: case.bytes.unwrap_or(0) as f64 / ns,
            gflops: case.flops.unwrap_or(0.0) / ns,
        };
        let bounds = if case.is_on_gpu() {
            rates.on_gpu()
        } else {
            rates.on_host(threads_used(seen.cores), roofs)
        };
        bounds.unwrap_or_else(|excess| Self { excess: Some(excess), ..Self::default() })
    }

    pub(super) fn note(&self) -> Option<Note> {
        let may_use_matrix_units = self.may_use_matrix_units;
        self.excess
            .map(Note::Impossible)
            .or(self.exceeds_roof.then_some(Note::ExceedsRoof { may_use_matrix_units }))
    }
}

impl Rates<'_> {
    fn on_gpu(&self) -> Result<Bounds, Excess> {
        if self.footprint.is_at_floor {
            return Err(Excess::Launch);
        }
        let Some(card) = &self.footprint.gpu else { return Ok(Bounds::default()) };
        let most_gflops = (card.f16_tensor_gflops.map(|peak| BEYOND_F16 * peak))
            .or(card.gflops.map(|peak| TENSOR_CORES * peak));
        self.check(BEYOND_GPU_MEMORY * card.memory_gbps, most_gflops.unwrap_or(f64::INFINITY))?;
        let level = card.cache_gbps.map_or(("memory", card.memory_gbps), |gbps| ("L2", gbps));
        // Only its speed shows that a kernel in `f32` or `f64` uses the tensor cores.
        let is_beyond_plain = card.gflops.is_none_or(|peak| self.gflops > MOST_SHARE * peak);
        let tensor = card.tensor_gflops.filter(|_| is_beyond_plain);
        let mut roof = self.roof(0, level, self.case.float_type().zip(tensor.or(card.gflops)));
        if tensor.is_some() {
            roof.dtype = roof.dtype.map(|it| format!("tensor {it}"));
            if roof.name != roof.level {
                roof.name = format!("tensor {}", roof.name);
            }
        }
        let bounds = self.under(roof, card.tensor_gflops.is_none());
        // A card's limit is its memory's, wherever the data lies.
        Ok(Bounds {
            limit: self.limit(card.memory_gbps).filter(|_| !bounds.exceeds_roof),
            ..bounds
        })
    }

    fn on_host(&self, threads: usize, roofs: &mut Roofs) -> Result<Bounds, Excess> {
        let mut roof = self.roof_on_host(threads, roofs);
        if roof.share > 1.0 {
            roof = roofs.in_doubt(|roofs| self.roof_on_host(threads, roofs));
        }
        if self.footprint.is_at_floor {
            return Err(Excess::Bytes);
        }
        let most_gbps =
            (BEYOND_ITS_LEVEL * roof.gbps).min(BEYOND_L1 * roofs.level_gbps(Level::L1, threads));
        // Integers have no roof of their own. They are no faster than the narrowest floats.
        let dtype = self.host_type().unwrap_or(DType::Bf16);
        let units = matrix_units(dtype, HAS_WIDE_MATRIX_UNITS);
        self.check(
            most_gbps,
            self.case
                .flops
                .map_or(f64::INFINITY, |_| BEYOND_PEAK * units * roofs.gflops(dtype, threads)),
        )?;
        Ok(Bounds { skips_bytes: self.gbps > most_gbps, ..self.under(roof, units > 1.0) })
    }

    /// No peak is known for 8 bits.
    fn host_type(&self) -> Option<DType> {
        self.case.float_type().filter(|it| it.size() > 1)
    }

    fn check(&self, most_gbps: f64, most_gflops: f64) -> Result<(), Excess> {
        match () {
            _ if self.gbps > most_gbps && !self.footprint.may_skip_bytes => Err(Excess::Bytes),
            _ if self.gflops > most_gflops => Err(Excess::Operations),
            _ => Ok(()),
        }
    }

    /// With this roof, unless it says nothing of the case.
    fn under(&self, roof: Roof, may_have_matrix_units: bool) -> Bounds {
        match () {
            _ if self.case.bytes.unwrap_or(0) < LEAST_BYTES_FOR_A_ROOF
                && roof.name == roof.level =>
            {
                Bounds::default()
            }
            _ if roof.share > MOST_SHARE => Bounds {
                exceeds_roof: true,
                may_use_matrix_units: may_have_matrix_units && roof.name != roof.level,
                ..Bounds::default()
            },
            _ => Bounds { limit: self.limit(roof.gbps), roof: Some(roof), ..Bounds::default() },
        }
    }

    fn limit(&self, gbps: f64) -> Option<Limit> {
        Some(Limit { gbps, share: self.gbps / gbps })
            .filter(|it| it.share > 0.0 && it.share.is_finite())
    }

    fn roof_on_host(&self, threads: usize, roofs: &mut Roofs) -> Roof {
        let bytes = self.footprint.working_set;
        let (level, gbps) = match self.case.cache {
            Cache::Cold => (Level::Memory, roofs.level_gbps(Level::Memory, threads)),
            Cache::Hot => (Level::holding(bytes, threads), roofs.gbps(bytes, threads)),
        };
        let dtype = self.host_type().filter(|_| self.case.flops.is_some());
        self.roof(
            threads,
            (level.name(), gbps),
            dtype.map(|dtype| (dtype, roofs.gflops(dtype, threads))),
        )
    }

    /// From a level's bandwidth and a type's peak arithmetic.
    fn roof(
        &self,
        threads: usize,
        (level, gbps): (&str, f64),
        arithmetic: Option<(DType, f64)>,
    ) -> Roof {
        let (dtype, gflops) = arithmetic.unzip();
        let moved = self.gbps / gbps;
        let computed = gflops.map_or(0.0, |peak| self.gflops / peak);
        Roof {
            name: dtype.filter(|_| computed > moved).map_or(level, |dtype| dtype.name()).to_owned(),
            share: moved.max(computed),
            threads,
            level: level.to_owned(),
            gbps,
            dtype: dtype.map(|dtype| dtype.name().to_owned()),
            gflops,
        }
    }
}

/// How much faster than its vectors a processor may compute in this type.
fn matrix_units(dtype: DType, has_wide_units: bool) -> f64 {
    if dtype.size() < 4 || has_wide_units { MATRIX_UNITS } else { 1.0 }
}

/// A case whose cores are not known may have used all.
fn threads_used(cores_used: Option<f64>) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores_used.map_or(cores, |used| (used - 0.25).ceil() as usize).clamp(1, cores)
}

#[cfg(test)]
mod tests {
    use opbench_runtime::protocol::GpuRoofs;

    use super::*;

    #[test]
    fn a_product_on_apples_matrix_units_is_possible() {
        // Published figures for an M4, in GFLOP/s: its matrix unit, and one core's vectors.
        let (reached, peak) = (2000.0, 110.0);
        assert!(reached < BEYOND_PEAK * matrix_units(DType::F32, true) * peak);
        assert!(reached > BEYOND_PEAK * matrix_units(DType::F32, false) * peak);
    }

    /// On a card like an H100.
    fn roof_of(dtype: &str, teraflops: f64) -> Result<Option<(String, f64)>, Excess> {
        let mut case = CaseInfo { bytes: Some(1 << 20), flops: Some(1.0), ..CaseInfo::default() };
        case.inputs.entry("x".into()).or_default().dtype = dtype.into();
        let card = GpuRoofs {
            memory_gbps: 3e3,
            cache_gbps: None,
            gflops: (dtype == "f32").then_some(60e3),
            tensor_gflops: Some(if dtype == "f32" { 500e3 } else { 1000e3 }),
            f16_tensor_gflops: Some(1000e3),
        };
        let footprint = Footprint {
            working_set: 0,
            may_skip_bytes: false,
            is_at_floor: false,
            gpu: Some(card),
        };
        let rates =
            Rates { case: &case, footprint: &footprint, gbps: 3.0, gflops: 1e3 * teraflops };
        Ok(rates.on_gpu()?.roof.map(|it| (it.name, it.share)))
    }

    #[test]
    fn tensor_cores_are_the_roof_of_narrow_types_and_of_what_passes_the_plain_one() {
        assert_eq!(roof_of("f32", 30.0), Ok(Some(("f32".into(), 0.5))));
        assert_eq!(roof_of("f32", 250.0), Ok(Some(("tensor f32".into(), 0.5))));
        assert_eq!(roof_of("bf16", 250.0), Ok(Some(("tensor bf16".into(), 0.25))));
        assert_eq!(roof_of("bf16", 1900.0), Ok(None));
        assert_eq!(roof_of("bf16", 9000.0), Err(Excess::Operations));
    }
}
