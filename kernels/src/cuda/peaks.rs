//! Measuring what a card can do at best, where the driver does not tell.

use std::time::Duration;

use super::builtin::{PACK_BYTES, THREADS, blocks, source};
use super::{CudaKernel, Gpu, Stopwatch};
use crate::{DType, Result};

/// As in `peaks.cu`.
const CHAINS: usize = 16;
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
/// A launch this long makes its own start negligible.
const LEAST_TIME: Duration = Duration::from_micros(500);
const READINGS: usize = 3;

const SOURCE: &str = source!("peaks.cu");
static READ_AGAIN: CudaKernel = CudaKernel::new("read_again", SOURCE);
static MULTIPLY_ADD_F32: CudaKernel = CudaKernel::new("multiply_add_f32", SOURCE);
static MULTIPLY_ADD_F64: CudaKernel = CudaKernel::new("multiply_add_f64", SOURCE);

impl Gpu {
    /// The gigabytes a second that it reads from its L2 cache.
    #[doc(hidden)]
    pub fn measure_l2_gbps(&self) -> Result<f64> {
        // Large cards have two halves of the cache, and each may hold its own copy of a line.
        let packs = self.l2_bytes() / 4 / PACK_BYTES;
        let (x, mut sink) = (self.zeros::<u8>(packs * PACK_BYTES)?, self.zeros::<u32>(1)?);
        let config = blocks(self.full_grid())?;
        // SAFETY: the arguments match, and `x` has that many packs.
        let mut launch = |passes| unsafe {
            self.launch(&READ_AGAIN, config, (&x, packs as u32, passes, &mut sink))
        };
        Ok(x.len() as f64 * self.passes_per_ns(&mut launch)?)
    }

    /// The billions of operations a second that it makes in `f64`, or else in `f32`, with no tensor cores.
    #[doc(hidden)]
    pub fn measure_gflops(&self, dtype: DType) -> Result<f64> {
        let kernel = if dtype == DType::F64 { &MULTIPLY_ADD_F64 } else { &MULTIPLY_ADD_F32 };
        let (config, mut sink) = (blocks(self.full_grid())?, self.zeros::<u32>(1)?);
        // SAFETY: the arguments match.
        let mut launch =
            |passes| unsafe { self.launch(kernel, config, (0.75_f64, passes, &mut sink)) };
        Ok((2 * CHAINS * THREADS * self.full_grid()) as f64 * self.passes_per_ns(&mut launch)?)
    }

    fn full_grid(&self) -> usize {
        BLOCKS_PER_MULTIPROCESSOR * self.multiprocessors() as usize
    }

    fn passes_per_ns(&self, launch: &mut dyn FnMut(u32) -> Result<()>) -> Result<f64> {
        let (mut stopwatch, mut passes) = (Stopwatch::new(self)?, 16);
        launch(passes)?;
        let mut time = |passes| stopwatch.time(true, &mut || launch(passes)).map(|it| it.elapsed);
        while time(passes)? < LEAST_TIME && passes < 1 << 20 {
            passes *= 2;
        }
        let least = (0..READINGS)
            .try_fold(Duration::MAX, |least, _| time(passes).map(|it| it.min(least)))?;
        Ok(f64::from(passes) / least.as_nanos().max(1) as f64)
    }
}
