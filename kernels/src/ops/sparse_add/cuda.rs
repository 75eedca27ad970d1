//! `sparse_add` on a GPU, for `f32` and `f64` with `u32` indices.
//!
//! A sum gets room for both inputs' entries, so all work is queued before the one wait for its size.
//! An input that is not coalesced costs one more wait.

use super::{check_coo, check_shapes};
use crate::cuda::builtin::{SparseKernel, THREADS, blocks, narrow, source, threads};
use crate::cuda::scan::scan_rows;
use crate::cuda::{CudaCoo, CudaCsr, CudaKernel, CudaSlice, Gpu};
use crate::ops::coalesce::cuda::{coalesce, room_for};
use crate::ops::coo_to_csr::cuda::coalesce_rows;
use crate::sparse::Index;
use crate::{Element, Result};

const SOURCE: &str = source!("sparse_add.cu");
static MATCH_CSR: CudaKernel = CudaKernel::new("match_csr", SOURCE);
static MATCH_COO: CudaKernel = CudaKernel::new("match_coo", SOURCE);
static PLACE_CSR: SparseKernel = SparseKernel::new("place_csr_f32", "place_csr_f64", SOURCE);
static PLACE_COO: SparseKernel = SparseKernel::new("place_coo_f32", "place_coo_f64", SOURCE);

/// `a + b` for CSR matrices.
pub fn csr<T: Element, I: Index>(
    gpu: &Gpu,
    a: &CudaCsr<T, I>,
    b: &CudaCsr<T, I>,
) -> Result<CudaCsr<T, I>> {
    check_shapes(&a.shape, &b.shape)?;
    let place = PLACE_CSR.of::<T, I>()?;
    match (a.coalesced, b.coalesced) {
        (false, _) => return csr(gpu, &coalesce_rows(gpu, a)?, b),
        (_, false) => return csr(gpu, a, &coalesce_rows(gpu, b)?),
        _ => {}
    }
    let ((rows, a_nnz), (_, b_nnz)) = (a.checked_sizes()?, b.checked_sizes()?);
    let most = narrow("entries", a.nnz() + b.nnz())? as usize;
    let (mut matches, mut twins) = room_for_matches(gpu, a.nnz())?;
    let (mut indptr, mut indices, mut values) =
        (gpu.allocate(a.rows() + 1)?, gpu.allocate(most)?, gpu.allocate(most)?);
    // SAFETY: the arguments match, and the outputs have room for the entries of both inputs.
    let total = unsafe {
        let config = blocks(twins.len())?;
        let args = (
            &a.indptr,
            &a.indices,
            a_nnz,
            &b.indptr,
            &b.indices,
            b_nnz,
            rows,
            &mut matches,
            &mut twins,
        );
        gpu.launch(&MATCH_CSR, config, args)?;
        let total = scan_rows(gpu, &mut twins, 1)?;
        #[rustfmt::skip]
        let args = (
            &a.indptr, &a.indices, &a.values, a_nnz,
            &b.indptr, &b.indices, &b.values, b_nnz,
            rows, &matches, &twins, &mut indptr, &mut indices, &mut values,
        );
        gpu.launch(place, threads(most.max(a.rows() + 1))?, args)?;
        total
    };
    let nnz = most - gpu.read_count(&total)?;
    let (indices, values) = (gpu.truncate(indices, nnz), gpu.truncate(values, nnz));
    Ok(CudaCsr { shape: a.shape, indptr, indices, values, coalesced: true })
}

/// `a + b` for COO tensors with the same `sparse_dim`.
pub fn coo<T: Element, I: Index>(
    gpu: &Gpu,
    a: &CudaCoo<T, I>,
    b: &CudaCoo<T, I>,
) -> Result<CudaCoo<T, I>> {
    check_coo(a, b)?;
    let place = PLACE_COO.of::<T, I>()?;
    match (a.coalesced, b.coalesced) {
        (false, _) => return coo(gpu, &coalesce(gpu, a)?, b),
        (_, false) => return coo(gpu, a, &coalesce(gpu, b)?),
        _ => {}
    }
    let (block, most) =
        (a.checked_block().and(b.checked_block())?, narrow("entries", a.nnz + b.nnz)? as usize);
    let (a_nnz, b_nnz, rank) = (a.nnz as u32, b.nnz as u32, a.sparse_dim as u32);
    let (mut matches, mut twins) = room_for_matches(gpu, a.nnz)?;
    let mut sum = room_for(gpu, a, most)?;
    // SAFETY: the arguments match, and the outputs have room for the entries of both inputs.
    let total = unsafe {
        let config = blocks(twins.len())?;
        let args = (&a.indices, a_nnz, &b.indices, b_nnz, rank, &mut matches, &mut twins);
        gpu.launch(&MATCH_COO, config, args)?;
        let total = scan_rows(gpu, &mut twins, 1)?;
        #[rustfmt::skip]
        let args = (
            &a.indices, &a.values, a_nnz,
            &b.indices, &b.values, b_nnz,
            rank, block as u64, &matches, &twins, &mut sum.indices, &mut sum.values,
        );
        gpu.launch(place, threads(most * block.max(1))?, args)?;
        total
    };
    let nnz = most - gpu.read_count(&total)?;
    let indices = gpu.truncate(sum.indices, nnz * a.sparse_dim);
    Ok(CudaCoo { nnz, indices, values: gpu.truncate(sum.values, nnz * block), ..sum })
}

/// A `Match` of `sparse_add.cu` for each entry and for the end, and a count for each block of those.
fn room_for_matches(gpu: &Gpu, nnz: usize) -> Result<(CudaSlice<u64>, CudaSlice<u32>)> {
    Ok((gpu.allocate(nnz + 1)?, gpu.allocate((nnz + 1).div_ceil(THREADS))?))
}
