//! What a card can do at best, where the driver does not tell.

use std::time::Duration;

use cudarc::driver::sys::CUdevice_attribute as Attribute;

use super::builtin::{PACK_BYTES, THREADS, blocks, source};
use super::hold::READ_AGAIN;
use super::{CudaKernel, Gpu, Stopwatch};
use crate::{DType, Result};

/// As in `peaks.cu`.
const CHAINS: usize = 16;
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
/// A launch this long makes its own start negligible.
const LEAST_TIME: Duration = Duration::from_micros(500);
const READINGS: usize = 3;

const SOURCE: &str = source!("peaks.cu");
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

    /// The billions of operations a second that its tensor cores make in theory, on dense matrices and at the
    /// highest clock. For `f32` that is in TF32. `None` if it has none for this type, or is of an unknown kind.
    ///
    /// This is not measured: only each architecture's own instructions reach it.
    #[doc(hidden)]
    pub fn tensor_gflops(&self, dtype: DType) -> Option<f64> {
        let khz = self.context().attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE).ok()?;
        let each = tensor_operations(self.0.card.architecture, dtype)?;
        Some(f64::from(each * self.multiprocessors()) * f64::from(khz) / 1e6)
    }

    pub(super) fn full_grid(&self) -> usize {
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

/// What one multiprocessor's tensor cores make in a cycle. Some GeForce cards make half of it, unless they add in `f16`.
fn tensor_operations(architecture: u32, dtype: DType) -> Option<u32> {
    let in_f16 = match architecture {
        70 | 72 | 75 | 86 | 89 | 120 | 121 => 1024,
        80 | 87 => 2048,
        90 => 4096,
        100 | 103 => 8192,
        _ => return None,
    };
    match (dtype, architecture) {
        (DType::F16, _) | (DType::Bf16, 80..) => Some(in_f16),
        (DType::F32, 80..) => Some(in_f16 / 2),
        (DType::F8E4M3 | DType::F8E5M2, 89..) => Some(2 * in_f16),
        (DType::F64, 80 | 100) => Some(128),
        (DType::F64, 90) => Some(256),
        _ => None,
    }
}

#[cfg(test)]
#[test]
fn tensor_cores_reach_what_the_data_sheets_say() {
    // The architecture, multiprocessors and gigahertz, the type, and NVIDIA's figure in TFLOP/s.
    for (card, architecture, count, gigahertz, dtype, published) in [
        ("V100", 70, 80, 1.53, DType::F16, 125.0),
        ("T4", 75, 40, 1.59, DType::F16, 65.0),
        ("A100", 80, 108, 1.41, DType::Bf16, 312.0),
        ("A100", 80, 108, 1.41, DType::F32, 156.0),
        ("A100", 80, 108, 1.41, DType::F64, 19.5),
        ("A40", 86, 84, 1.74, DType::Bf16, 149.7),
        ("L40S", 89, 142, 2.52, DType::F8E4M3, 733.0),
        ("H100", 90, 132, 1.83, DType::Bf16, 989.4),
        ("H100", 90, 132, 1.98, DType::F64, 66.9),
        ("RTX 5090", 120, 170, 2.407, DType::F16, 419.0),
    ] {
        let each = tensor_operations(architecture, dtype).unwrap();
        let ratio = f64::from(each * count) * gigahertz / 1e3 / published;
        assert!((ratio - 1.0).abs() < 0.01, "{card} in {dtype}: {ratio}");
    }
    assert_eq!([tensor_operations(75, DType::Bf16), tensor_operations(140, DType::F16)], [None; 2]);
}
