//! What the host code of the built-in kernels shares.

use super::{CudaCoo, CudaCsr, CudaKernel, LaunchConfig};
use crate::sparse::Index;
use crate::tensor::check_dense_len;
use crate::{DType, Element, Error, Result};

/// The block size, as in `common.cuh`.
pub(crate) const THREADS: usize = 256;
/// The bytes that one instruction moves at most.
pub(crate) const PACK_BYTES: usize = 16;

/// The text of a `.cu` file beside the caller, after `common.cuh`.
macro_rules! source {
    ($file:literal) => {
        concat!(
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/cuda/common.cuh")),
            concat!("#line 1 \"", $file, "\"\n"),
            include_str!($file)
        )
    };
}
pub(crate) use source;

/// A grid of `count` blocks of [`THREADS`] threads.
pub(crate) fn blocks(count: usize) -> Result<LaunchConfig> {
    let grid_dim = (narrow("blocks", count)?, 1, 1);
    Ok(LaunchConfig { grid_dim, block_dim: (THREADS as u32, 1, 1), shared_mem_bytes: 0 })
}

/// A grid of at least `count` threads.
pub(crate) fn threads(count: usize) -> Result<LaunchConfig> {
    blocks(count.div_ceil(THREADS))
}

/// A count for a kernel's 32-bit arithmetic, with room to step past its end.
pub(crate) fn narrow(what: &str, count: usize) -> Result<u32> {
    i32::try_from(count).map(i32::unsigned_abs).map_err(|_| {
        Error::Unsupported(format!("{count} {what} on a GPU, where the limit is {}", i32::MAX))
    })
}

/// Whether rows of `len` elements that start at these addresses can be moved in whole packs.
pub(crate) fn fits_packs<T>(len: usize, addresses: [u64; 2]) -> bool {
    len.is_multiple_of(PACK_BYTES / size_of::<T>())
        && addresses.iter().all(|address| address.is_multiple_of(PACK_BYTES as u64))
}

/// A sparse kernel for each type of value.
pub(crate) struct SparseKernel {
    f32: CudaKernel,
    f64: CudaKernel,
}

impl SparseKernel {
    pub(crate) const fn new(f32: &'static str, f64: &'static str, source: &'static str) -> Self {
        Self { f32: CudaKernel::new(f32, source), f64: CudaKernel::new(f64, source) }
    }

    pub(crate) fn of<T: Element, I: Index>(&self) -> Result<&CudaKernel> {
        match (T::DTYPE, I::DTYPE) {
            (DType::F32, DType::U32) => Ok(&self.f32),
            (DType::F64, DType::U32) => Ok(&self.f64),
            (values, indices) => Err(unsupported_types(values, indices)),
        }
    }
}

pub(crate) fn unsupported_types(values: DType, indices: DType) -> Error {
    Error::Unsupported(format!(
        "{values} values with {indices} indices on a GPU; use f32 or f64 with u32"
    ))
}

/// `SparseShape` of `common.cuh`: the rank, then the sizes.
pub(crate) type SparseShape = [u32; 16];

impl<T: Element, I: Index> CudaCoo<T, I> {
    /// The number of values in one entry. Checks the values, which `values_mut` lets a caller swap.
    pub(crate) fn checked_block(&self) -> Result<usize> {
        let block = self.shape[self.sparse_dim..].iter().product();
        check_dense_len("the values", self.values.len(), &[self.nnz, block])?;
        Ok(block)
    }

    /// For `u32` indices, whose sizes fit that type.
    pub(crate) fn sparse_shape(&self) -> Result<SparseShape> {
        let (mut shape, rank) = (SparseShape::default(), self.sparse_dim);
        let sizes = shape.get_mut(1..=rank).ok_or_else(|| {
            Error::Unsupported(format!("{rank} sparse dimensions on a GPU, where the limit is 15"))
        })?;
        sizes.iter_mut().zip(&self.shape).for_each(|(slot, &size)| *slot = size as u32);
        shape[0] = rank as u32;
        Ok(shape)
    }
}

impl<T: Element, I: Index> CudaCsr<T, I> {
    /// The numbers of rows and entries. Checks the values, which `values_mut` lets a caller swap.
    pub(crate) fn checked_sizes(&self) -> Result<(u32, u32)> {
        check_dense_len("the values", self.values().len(), &[self.nnz()])?;
        Ok((narrow("rows", self.rows())?, narrow("entries", self.nnz())?))
    }
}
