//! `coo_to_csr` on a GPU, for `f32` and `f64` with `u32` indices.

use crate::cuda::builtin::{narrow, source, threads};
use crate::cuda::{CudaCoo, CudaCsr, CudaKernel, Gpu};
use crate::ops::coalesce::cuda::coalesce;
use crate::sparse::Index;
use crate::{Element, Result};

const SOURCE: &str = source!("coo_to_csr.cu");
static COMPRESS_ROWS: CudaKernel = CudaKernel::new("compress_rows", SOURCE);
static EXPAND_ROWS: CudaKernel = CudaKernel::new("expand_rows", SOURCE);

/// The same matrix with each row sorted and its duplicates added up, in stored order.
///
/// Unless `x` is coalesced already, this waits for the device once, to learn the result's size.
pub fn coo_to_csr<T: Element, I: Index>(gpu: &Gpu, x: &CudaCoo<T, I>) -> Result<CudaCsr<T, I>> {
    let shape = x.matrix_shape()?;
    let rows = narrow("rows", shape[0])?;
    crate::sparse::index::check_fits::<I>(&shape)?;
    let x = coalesce(gpu, x)?;
    let nnz = narrow("entries", x.values.len())?;
    let (mut indptr, mut indices) = (gpu.allocate(shape[0] + 1)?, gpu.allocate(x.values.len())?);
    let (entries, sparse_dim, cols) = (x.nnz as u32, x.sparse_dim as u32, shape[1] as u32);
    let args = (&x.indices, entries, sparse_dim, rows, cols, nnz, &mut indptr, &mut indices);
    // SAFETY: the arguments match, as `coalesce` takes only `u32` indices. The outputs have these sizes.
    unsafe { gpu.launch(&COMPRESS_ROWS, threads(nnz.max(rows + 1) as usize)?, args) }?;
    Ok(CudaCsr { shape, indptr, indices, values: x.values, coalesced: true })
}

/// A copy of a matrix with each row sorted and its duplicates added up. Its indices must be `u32`.
pub(crate) fn coalesce_rows<T: Element, I: Index>(
    gpu: &Gpu,
    a: &CudaCsr<T, I>,
) -> Result<CudaCsr<T, I>> {
    assert_eq!(size_of::<I>(), 4);
    let (rows, nnz) = a.checked_sizes()?;
    let (mut indices, mut values) = (gpu.allocate(2 * a.nnz())?, gpu.allocate(a.nnz())?);
    gpu.copy(&a.values, &mut values)?;
    let args = (&a.indptr, &a.indices, rows, nnz, &mut indices);
    // SAFETY: the arguments match, and the output has two indices for each entry.
    unsafe { gpu.launch(&EXPAND_ROWS, threads(a.nnz())?, args) }?;
    let shape = a.shape.to_vec();
    coo_to_csr(
        gpu,
        &CudaCoo { shape, sparse_dim: 2, nnz: a.nnz(), indices, values, coalesced: false },
    )
}
