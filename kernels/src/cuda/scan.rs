//! Prefix sums of the counts that the blocks of a launch have made.

use super::builtin::{blocks, narrow, source};
use super::{CudaKernel, CudaSlice, Gpu};
use crate::Result;

static SCAN_ROWS: CudaKernel = CudaKernel::new("scan_rows", source!("scan.cu"));

/// Replaces each count with the sum of those before it in its row, and returns the rows' totals.
pub(crate) fn scan_rows(
    gpu: &Gpu,
    counts: &mut CudaSlice<u32>,
    rows: usize,
) -> Result<CudaSlice<u32>> {
    let (len, mut totals) = (narrow("counts", counts.len() / rows)?, gpu.allocate(rows)?);
    // SAFETY: the arguments match, and each block has a row and a total.
    unsafe { gpu.launch(&SCAN_ROWS, blocks(rows)?, (counts, len, &mut totals)) }?;
    Ok(totals)
}
