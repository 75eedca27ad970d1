//! What the host code of the built-in kernels shares.

use super::loan::address_of;
use super::{CudaCoo, CudaCsr, CudaKernel, CudaSlice, LaunchConfig};
use crate::sparse::Index;
use crate::tensor::check_dense_len;
use crate::{DType, Element, Error, Result};

/// The block size, as in `common.cuh`.
pub(crate) const THREADS: usize = 256;
pub(crate) const WARP: usize = 32;
/// How many blocks or warps can share the long rows, as in `long_rows.cuh`.
pub(crate) const MOST_SHARERS: usize = 8192;
/// The bytes that one instruction moves at most.
pub(crate) const PACK_BYTES: usize = 16;

/// The text of a `.cu` file beside the caller, after `common.cuh` and any other headers of this folder.
macro_rules! source {
    ($file:literal $(, $header:literal)*) => {
        concat!(
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/cuda/common.cuh")),
            $(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/cuda/", $header)),)*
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

/// Whether rows of `len` elements in these slices can be moved in whole packs.
pub(crate) fn fits_packs<T>(len: usize, slices: &[&CudaSlice<T>]) -> bool {
    len.is_multiple_of(PACK_BYTES / size_of::<T>())
        && slices.iter().all(|&slice| address_of(slice).is_multiple_of(PACK_BYTES as u64))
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

/// `SparseShape` of `common.cuh`: the rank, then the sizes. It is for `u32` indices, whose sizes fit that type.
pub(crate) fn sparse_shape(sizes: &[usize]) -> Result<[u32; 16]> {
    let (mut shape, rank) = ([0; 16], sizes.len());
    let slots = shape.get_mut(1..=rank).ok_or_else(|| {
        Error::Unsupported(format!("{rank} sparse dimensions on a GPU, where the limit is 15"))
    })?;
    slots.iter_mut().zip(sizes).for_each(|(slot, &size)| *slot = size as u32);
    shape[0] = rank as u32;
    Ok(shape)
}

/// What a kernel's source calls a type. Those that C++ lacks are in `elementwise.cu`.
pub(crate) fn c_type(dtype: DType) -> &'static str {
    match dtype {
        DType::I8 => "signed char",
        DType::I16 => "short",
        DType::I32 => "int",
        DType::I64 => "long long",
        DType::F32 => "float",
        DType::F64 => "double",
        DType::C64 => "c64",
        DType::C128 => "c128",
        other => other.name(),
    }
}

impl<T: Element, I: Index> CudaCoo<T, I> {
    /// The number of values in one entry. Checks the values, which `values_mut` lets a caller swap.
    pub(crate) fn checked_block(&self) -> Result<usize> {
        let block = self.shape[self.sparse_dim..].iter().product();
        check_dense_len("the values", self.values.len(), &[self.nnz, block])?;
        Ok(block)
    }

    pub(crate) fn sparse_shape(&self) -> Result<[u32; 16]> {
        sparse_shape(&self.shape[..self.sparse_dim])
    }
}

impl<T: Element, I: Index> CudaCsr<T, I> {
    /// The numbers of rows and entries. Checks the values, which `values_mut` lets a caller swap.
    pub(crate) fn checked_sizes(&self) -> Result<(u32, u32)> {
        check_dense_len("the values", self.values().len(), &[self.nnz()])?;
        Ok((narrow("rows", self.rows())?, narrow("entries", self.nnz())?))
    }
}
