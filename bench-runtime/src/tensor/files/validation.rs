//! Checking sparse buffers that come from a file.

use opbench_kernels::sparse::Layout;

use super::convert;
use crate::base::{Result, ensure};
use crate::tensor::array::Array;
use crate::tensor::sparse::{Format, SparseArray};

pub(super) const MATRIX: Layout = Layout::new(0, 2, 0);

/// Checks all that [`SparseArray`] promises.
pub(super) fn validate(tensor: &SparseArray) -> Result<()> {
    let SparseArray { format, layout, values, indices, .. } = tensor;
    let [batch, sparse, dense] = layout.split(&tensor.shape)?;
    let has_layout = match format {
        Format::Coo => batch.is_empty(),
        Format::Csr => *layout == MATRIX,
        Format::Bcoo => true,
        Format::Bcsr => sparse.len() == 2,
    };
    ensure!(has_layout, "{format} cannot have the layout {layout}");
    convert::check_index_fits(sparse, indices.dtype)?;

    let nse = values.shape.get(batch.len()).copied().unwrap_or(0);
    check_shape("the values", values, &[batch, &[nse], dense].concat())?;
    check_shape("the indices", indices, &format.index_shape(batch, sparse.len(), nse))?;
    if let Some(indptr) = &tensor.indptr {
        convert::check_index_fits(&[nse], indptr.dtype)?;
        check_indptr(indptr, batch, sparse[0], nse, *format == Format::Bcsr)?;
    }
    // In the batched formats an index out of bounds is padding.
    let bounded = match format {
        Format::Coo => sparse,
        Format::Csr => &sparse[1..],
        Format::Bcoo | Format::Bcsr => &[],
    };
    for (dim, &size) in bounded.iter().enumerate() {
        for entry in 0..nse {
            let index = indices.index(dim * nse + entry);
            ensure!(index < size, "entry {entry} has index {index} in a dimension of size {size}");
        }
    }
    Ok(())
}

pub(super) fn check_shape(what: &str, array: &Array, shape: &[usize]) -> Result<()> {
    ensure!(array.shape == shape, "{what} must have shape {shape:?}, not {:?}", array.shape);
    Ok(())
}

/// Checks that each batch's offsets rise from 0 to `nse`, or to less if the rest may be `padded`.
pub(super) fn check_indptr(
    indptr: &Array,
    batch: &[usize],
    rows: usize,
    nse: usize,
    padded: bool,
) -> Result<()> {
    let len = rows.saturating_add(1);
    check_shape("indptr", indptr, &[batch, &[len]].concat())?;
    for first in (0..indptr.len()).step_by(len) {
        let mut end = indptr.index(first);
        ensure!(end == 0, "indptr starts at {end}, not 0");
        for row in 0..rows {
            let start = std::mem::replace(&mut end, indptr.index(first + row + 1));
            ensure!(start <= end, "indptr falls from {start} to {end} at position {row}");
        }
        let is_whole = end == nse || (padded && end < nse);
        ensure!(is_whole, "indptr ends at {end}, but there are {nse} entries");
    }
    Ok(())
}
