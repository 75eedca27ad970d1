//! `coalesce` on a GPU, for `f32` and `f64` with `u32` indices.

use crate::cuda::builtin::{SparseKernel, THREADS, blocks, narrow, source, threads};
use crate::cuda::scan::scan_rows;
use crate::cuda::{ByValue, CudaCoo, CudaKernel, CudaSlice, Gpu};
use crate::sparse::Index;
use crate::{Element, Error, Result};

// As in `coalesce.cu`.
const DIGIT_BITS: usize = 8;
const TILE: usize = 2048;

const DIGITS: usize = 1 << DIGIT_BITS;

const SOURCE: &str = source!("coalesce.cu");
static MAKE_KEYS: CudaKernel = CudaKernel::new("make_keys", SOURCE);
static COUNT_DIGITS: CudaKernel = CudaKernel::new("count_digits", SOURCE);
static SCATTER_DIGITS: CudaKernel = CudaKernel::new("scatter_digits", SOURCE);
static COUNT_RUNS: CudaKernel = CudaKernel::new("count_runs", SOURCE);
static FIND_RUNS: CudaKernel = CudaKernel::new("find_runs", SOURCE);
static MERGE: SparseKernel = SparseKernel::new("merge_f32", "merge_f64", SOURCE);

/// The same tensor with sorted, distinct entries. Duplicates are added in stored order.
///
/// Unless `x` is coalesced already, this waits for the device once, to learn the result's size.
///
/// # Errors
/// If there are more than `i32::MAX` entries, or the sparse sizes' product is past `u64::MAX`.
pub fn coalesce<T: Element, I: Index>(gpu: &Gpu, x: &CudaCoo<T, I>) -> Result<CudaCoo<T, I>> {
    MERGE.of::<T, I>()?;
    if x.coalesced {
        let mut out = room_for(gpu, x, x.nnz)?;
        gpu.copy(&x.indices, &mut out.indices)?;
        gpu.copy(&x.values, &mut out.values)?;
        return Ok(out);
    }
    let key_bits = key_bits(&x.shape[..x.sparse_dim])?;
    merge(gpu, x, &Entries::of(gpu, x, &x.indices)?.sort(gpu, key_bits)?)
}

/// A tensor like `x` with `nnz` entries, which are yet to be written in order.
pub(crate) fn room_for<T: Element, I: Index>(
    gpu: &Gpu,
    x: &CudaCoo<T, I>,
    nnz: usize,
) -> Result<CudaCoo<T, I>> {
    Ok(CudaCoo {
        shape: x.shape.clone(),
        sparse_dim: x.sparse_dim,
        nnz,
        coalesced: true,
        indices: gpu.allocate(nnz * x.sparse_dim)?,
        values: gpu.allocate(nnz * x.checked_block()?)?,
    })
}

/// Makes one entry of each run of equal keys. `sorted` holds the entries of `x`.
pub(crate) fn merge<T: Element, I: Index>(
    gpu: &Gpu,
    x: &CudaCoo<T, I>,
    Entries { keys, order }: &Entries,
) -> Result<CudaCoo<T, I>> {
    let (starts, runs) = find_runs(gpu, keys)?;
    let (mut out, block) = (room_for(gpu, x, runs)?, x.checked_block()?);
    let (runs, rank, nnz) = (runs as u32, x.sparse_dim as u32, x.nnz as u32);
    let config = threads(out.nnz * block.max(1))?;
    let (indices, values) = (&mut out.indices, &mut out.values);
    let args =
        (&starts, order, runs, rank, nnz, block as u64, &x.indices, &x.values, indices, values);
    // SAFETY: the arguments match, `order` is a permutation of the entries, and `out` holds the runs.
    unsafe { gpu.launch(MERGE.of::<T, I>()?, config, args) }?;
    Ok(out)
}

/// The bits of the largest row-major position.
pub(crate) fn key_bits(sizes: &[usize]) -> Result<u32> {
    let positions = sizes.iter().try_fold(1_u64, |count, &size| count.checked_mul(size as u64));
    let positions = positions.ok_or_else(|| {
        Error::Unsupported(format!("sparse sizes {sizes:?} on a GPU, as their product overflows"))
    })?;
    Ok(u64::BITS - positions.saturating_sub(1).leading_zeros())
}

/// At most `i32::MAX` keys, each with the number of the entry that it came from.
pub(crate) struct Entries {
    pub(crate) keys: CudaSlice<u64>,
    pub(crate) order: CudaSlice<u32>,
}

impl Entries {
    /// The row-major positions of `indices`, which are those of `x` in any order.
    pub(crate) fn of<T: Element, I: Index>(
        gpu: &Gpu,
        x: &CudaCoo<T, I>,
        indices: &CudaSlice<I>,
    ) -> Result<Self> {
        let (nnz, shape) = (narrow("entries", x.nnz)?, x.sparse_shape()?);
        let mut entries = Self::allocate(gpu, x.nnz)?;
        let args = (ByValue(&shape), indices, nnz, &mut entries.keys, &mut entries.order);
        // SAFETY: the arguments match, and the outputs have an element for each entry.
        unsafe { gpu.launch(&MAKE_KEYS, threads(x.nnz)?, args) }?;
        Ok(entries)
    }

    fn allocate(gpu: &Gpu, len: usize) -> Result<Self> {
        Ok(Self { keys: gpu.allocate(len)?, order: gpu.allocate(len)? })
    }

    fn sort(mut self, gpu: &Gpu, key_bits: u32) -> Result<Self> {
        let len = self.keys.len();
        let (nnz, tiles) = (len as u32, len.div_ceil(TILE));
        let mut sorted = Self::allocate(gpu, len)?;
        let mut counts = gpu.allocate::<u32>(DIGITS * tiles)?;
        for shift in (0..key_bits).step_by(DIGIT_BITS) {
            let (keys, order) = (&mut sorted.keys, &mut sorted.order);
            // SAFETY: the arguments match, and the counts of all digits add up to the outputs' length.
            unsafe {
                gpu.launch(&COUNT_DIGITS, blocks(tiles)?, (&self.keys, nnz, shift, &mut counts))?;
                let totals = scan_rows(gpu, &mut counts, DIGITS)?;
                let args = (&self.keys, &self.order, nnz, shift, &counts, &totals, keys, order);
                gpu.launch(&SCATTER_DIGITS, blocks(tiles)?, args)?;
            }
            std::mem::swap(&mut self, &mut sorted);
        }
        Ok(self)
    }
}

/// Where each run of equal keys starts, followed by the end; and the number of runs.
fn find_runs(gpu: &Gpu, keys: &CudaSlice<u64>) -> Result<(CudaSlice<u32>, usize)> {
    let (nnz, block_count) = (keys.len() as u32, keys.len().div_ceil(THREADS));
    let mut counts = gpu.allocate::<u32>(block_count)?;
    let mut starts = gpu.allocate(keys.len() + 1)?;
    // SAFETY: the arguments match, and there are no more runs than keys.
    let total = unsafe {
        gpu.launch(&COUNT_RUNS, blocks(block_count)?, (keys, nnz, &mut counts))?;
        let total = scan_rows(gpu, &mut counts, 1)?;
        gpu.launch(&FIND_RUNS, blocks(block_count)?, (keys, nnz, &counts, &mut starts))?;
        total
    };
    Ok((starts, gpu.read_count(&total)?))
}
