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
/// Matrix units, which are not measured, are this much faster than vectors for narrow types.
const MATRIX_UNITS: f64 = 16.0;
/// A card's cache is faster than its memory, by less than this factor.
const BEYOND_GPU_MEMORY: f64 = 20.0;
/// Tensor cores, which are not measured, are faster than its other arithmetic by less than this factor.
const TENSOR_CORES: f64 = 128.0;

#[derive(Default)]
pub(super) struct Bounds {
    pub(super) limit: Option<Limit>,
    pub(super) roof: Option<Roof>,
    /// What makes the time impossible, if it is.
    pub(super) excess: Option<Excess>,
    exceeds_roof: bool,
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

    pub(super) fn note(&self, is_on_gpu: bool) -> Option<Note> {
        self.excess
            .map(Note::Impossible)
            .or(self.exceeds_roof.then_some(Note::ExceedsRoof { is_on_gpu }))
    }
}

impl Rates<'_> {
    fn on_gpu(&self) -> Result<Bounds, Excess> {
        if self.footprint.is_at_floor {
            return Err(Excess::Launch);
        }
        let Some(card) = &self.footprint.gpu else { return Ok(Bounds::default()) };
        self.check(
            BEYOND_GPU_MEMORY * card.memory_gbps,
            card.gflops.map_or(f64::INFINITY, |peak| TENSOR_CORES * peak),
        )?;
        let level = card.cache_gbps.map_or(("memory", card.memory_gbps), |gbps| ("L2", gbps));
        let bounds = self.under(self.roof(0, level, self.case.float_type().zip(card.gflops)));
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
        let dtype = self.case.float_type().unwrap_or(DType::Bf16);
        let units = if dtype.size() < 4 { MATRIX_UNITS } else { 1.0 };
        self.check(
            most_gbps,
            self.case
                .flops
                .map_or(f64::INFINITY, |_| BEYOND_PEAK * units * roofs.gflops(dtype, threads)),
        )?;
        Ok(Bounds { skips_bytes: self.gbps > most_gbps, ..self.under(roof) })
    }

    fn check(&self, most_gbps: f64, most_gflops: f64) -> Result<(), Excess> {
        match () {
            _ if self.gbps > most_gbps && !self.footprint.may_skip_bytes => Err(Excess::Bytes),
            _ if self.gflops > most_gflops => Err(Excess::Operations),
            _ => Ok(()),
        }
    }

    /// With this roof, unless it says nothing of the case.
    fn under(&self, roof: Roof) -> Bounds {
        match () {
            _ if self.case.bytes.unwrap_or(0) < LEAST_BYTES_FOR_A_ROOF
                && roof.name == roof.level =>
            {
                Bounds::default()
            }
            _ if roof.share > MOST_SHARE => Bounds { exceeds_roof: true, ..Bounds::default() },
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
        let dtype = self.case.float_type().filter(|_| self.case.flops.is_some());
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

/// A case whose cores are not known may have used all.
fn threads_used(cores_used: Option<f64>) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    cores_used.map_or(cores, |used| (used - 0.25).ceil() as usize).clamp(1, cores)
}
