//! `histogram`, `batched` and `histc` on a GPU.

use super::{Bin, Float, check_batches, check_len, check_range};
use crate::cuda::builtin::{THREADS, WARP, c_type, narrow, source, threads};
use crate::cuda::{ByValue, CudaKernel, CudaSlice, CudaTensor, Gpu, LaunchConfig};
use crate::{Element, Result};

/// As in `histogram.cu`.
const BLOCK: u32 = 1024;
/// The fewest bytes of values that are worth a block.
const BYTES_PER_BLOCK: usize = 64 << 10;
/// Each window reads all values, so past this many, the cache takes over.
const MOST_WINDOWS: u32 = 4;
/// Copies of the counters are made up to this many in all, which gives 256 bins one for each lane.
const COPIED_COUNTERS: u32 = 8192;
/// A row with no more values and bins than this gets one warp.
const MOST_FOR_A_WARP: usize = 1024;
/// The limit of a grid's third dimension.
const ROWS_PER_LAUNCH: usize = 65535;

const SOURCE: &str = source!("histogram.cu");
static WINDOWS: CudaKernel = CudaKernel::new("histogram_windows", SOURCE);
static CACHE: CudaKernel = CudaKernel::new("histogram_cache", SOURCE);
static WARPS: CudaKernel = CudaKernel::new("histogram_warps", SOURCE);
static ATOMICS: CudaKernel = CudaKernel::new("histogram_atomics", SOURCE);

/// Queues setting `counts[v]` to the number of times that `v` occurs in `x`.
///
/// # Errors
/// If `x` has more than `u32::MAX` values, or there are more than `i32::MAX` bins.
pub fn histogram<T: Bin>(gpu: &Gpu, x: &CudaSlice<T>, counts: &mut CudaSlice<u32>) -> Result<()> {
    Task::of_row(x, counts)?.in_shared_memory(gpu)
}

/// Queues one [`histogram`] for each row: `x` has shape `[batch.., n]` and `counts` has `[batch.., bins]`.
pub fn batched<T: Bin>(gpu: &Gpu, x: &CudaTensor<T>, counts: &mut CudaTensor<u32>) -> Result<()> {
    Task::of_rows(x, counts)?.in_shared_memory(gpu)
}

/// Queues counting floats into equal bins. Each value gets the bin that [`histc`](super::histc) gives it.
pub fn histc<T: Float>(
    gpu: &Gpu,
    x: &CudaSlice<T>,
    min: T,
    max: T,
    counts: &mut CudaSlice<u32>,
) -> Result<()> {
    Task::of_row(x, counts)?.between(min.into(), max.into())?.in_shared_memory(gpu)
}

/// The rival of [`histogram`]: one atomic addition in global memory for each value.
pub fn global_atomics<T: Bin>(
    gpu: &Gpu,
    x: &CudaSlice<T>,
    counts: &mut CudaSlice<u32>,
) -> Result<()> {
    Task::of_row(x, counts)?.in_global_memory(gpu)
}

/// The rival of [`batched`], by the method of [`global_atomics`].
pub fn batched_by_atomics<T: Bin>(
    gpu: &Gpu,
    x: &CudaTensor<T>,
    counts: &mut CudaTensor<u32>,
) -> Result<()> {
    Task::of_rows(x, counts)?.in_global_memory(gpu)
}

/// The rival of [`histc`], by the method of [`global_atomics`].
pub fn histc_by_atomics<T: Float>(
    gpu: &Gpu,
    x: &CudaSlice<T>,
    min: T,
    max: T,
    counts: &mut CudaSlice<u32>,
) -> Result<()> {
    Task::of_row(x, counts)?.between(min.into(), max.into())?.in_global_memory(gpu)
}

/// `x` holds `rows` rows of `n` values, and `counts` as many of `bins`.
struct Task<'a, T> {
    x: &'a CudaSlice<T>,
    counts: &'a mut CudaSlice<u32>,
    rows: usize,
    n: usize,
    bins: u32,
    /// `Range` of `histogram.cu`.
    range: [f64; 3],
}

impl<'a, T: Element> Task<'a, T> {
    fn of_row(x: &'a CudaSlice<T>, counts: &'a mut CudaSlice<u32>) -> Result<Self> {
        check_len(x.len())?;
        Ok(Self {
            bins: narrow("bins", counts.len())?,
            x,
            counts,
            rows: 1,
            n: x.len(),
            range: [0.0; 3],
        })
    }

    fn of_rows(x: &'a CudaTensor<T>, counts: &'a mut CudaTensor<u32>) -> Result<Self> {
        check_batches(x.shape(), counts.shape())?;
        x.check_len().and(counts.check_len())?;
        let last = x.shape().len() - 1;
        let (n, bins) = (x.shape()[last], narrow("bins", counts.shape()[last])?);
        let rows = x.data().len().checked_div(n).unwrap_or(0);
        Ok(Self { x: x.data(), counts: counts.data_mut(), rows, n, bins, range: [0.0; 3] })
    }

    fn between(self, min: f64, max: f64) -> Result<Self> {
        check_range(min, max, self.bins as usize)?;
        Ok(Self { range: [min, max, f64::from(self.bins) / (max - min)], ..self })
    }

    fn typed(kernel: &CudaKernel) -> CudaKernel {
        kernel.define("VALUE", c_type(T::DTYPE))
    }

    fn in_global_memory(self, gpu: &Gpu) -> Result<()> {
        let Self { x, counts, rows, n, bins, range } = self;
        gpu.fill_zeros(counts)?;
        let args = (x, n as u64, counts, bins, ByValue(&range), rows as u64);
        // SAFETY: the arguments match, and the slices have `rows` rows.
        unsafe { gpu.launch(&Self::typed(&ATOMICS), threads(x.len())?, args) }
    }

    fn in_shared_memory(self, gpu: &Gpu) -> Result<()> {
        if self.x.is_empty() || self.bins == 0 {
            return gpu.fill_zeros(self.counts);
        }
        if self.n.max(self.bins as usize) > MOST_FOR_A_WARP {
            return self.by_blocks(gpu);
        }
        let Self { x, counts, rows, n, bins, range } = self;
        let shared_mem_bytes = 4 * bins * (THREADS / WARP) as u32;
        let config = LaunchConfig { shared_mem_bytes, ..threads(rows * WARP)? };
        let args = (x, n as u64, counts, bins, ByValue(&range), rows as u64);
        // SAFETY: the arguments match, the slices have `rows` rows, and each warp has room for its counters.
        unsafe { gpu.launch(&Self::typed(&WARPS), config, args) }
    }

    fn by_blocks(self, gpu: &Gpu) -> Result<()> {
        let Self { x, counts, rows, n, bins, range } = self;
        let windows =
            Some(bins.div_ceil(gpu.max_shared_bytes() / 4)).filter(|&it| it <= MOST_WINDOWS);
        // A block fills a multiprocessor, so more blocks would only add counters to clear and to sum.
        let most = gpu.multiprocessors() as usize / (rows * windows.unwrap_or(1) as usize);
        let columns = (n * size_of::<T>()).div_ceil(BYTES_PER_BLOCK).min(most.max(1)) as u32;
        if columns > 1 || windows.is_none() {
            gpu.fill_zeros(counts)?;
        }
        for first_row in (0..rows).step_by(ROWS_PER_LAUNCH) {
            let config = |windows, shared_mem_bytes| LaunchConfig {
                grid_dim: (columns, windows, ROWS_PER_LAUNCH.min(rows - first_row) as u32),
                block_dim: (BLOCK, 1, 1),
                shared_mem_bytes,
            };
            let (n, counts, range, first_row) =
                (n as u64, &mut *counts, ByValue(&range), first_row as u64);
            let Some(windows) = windows else {
                let args = (x, n, counts, bins, range, first_row);
                // SAFETY: the arguments match, and the slices have the grid's rows.
                unsafe { gpu.launch(&Self::typed(&CACHE), config(1, 0), args) }?;
                continue;
            };
            let window = bins.div_ceil(windows);
            let copies = 1_u32 << (COPIED_COUNTERS / window).clamp(1, 32).ilog2();
            let args = (x, n, counts, bins, range, first_row, window, copies);
            // SAFETY: as above, and the shared memory holds every copy of a window.
            unsafe {
                gpu.launch(&Self::typed(&WINDOWS), config(windows, 4 * window * copies), args)
            }?;
        }
        Ok(())
    }
}
