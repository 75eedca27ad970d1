//! Our matrices as those of `faer`, and its own as outputs that can be checked.

use faer::sparse::{SparseRowMat, SparseRowMatRef, SymbolicSparseRowMatRef, Triplet};
use opbench::prelude::*;
use opbench::{Data, Output, Result};

/// Validates every entry, so it belongs in set-up.
pub(crate) fn faer_view(a: &Csr<f32>) -> SparseRowMatRef<'_, u32, f32> {
    let structure =
        SymbolicSparseRowMatRef::new_checked(a.rows(), a.cols(), a.indptr(), None, a.indices());
    SparseRowMatRef::new(structure, a.values())
}

pub(crate) type FaerResult = Result<FaerCsr, faer::sparse::CreationError>;

/// Only the closure converts. Listing the entries as `faer` takes them is set-up.
pub(crate) fn faer_csr(x: &Coo<f32>) -> impl FnMut() -> FaerResult {
    let entries = x.indices_of(0).iter().zip(x.indices_of(1)).zip(x.values());
    let triplets = Vec::from_iter(entries.map(|((&row, &col), &it)| Triplet::new(row, col, it)));
    move || SparseRowMat::try_new_from_triplets(x.shape()[0], x.shape()[1], &triplets).map(FaerCsr)
}

pub(crate) struct FaerCsr(pub(crate) SparseRowMat<u32, f32>);

impl Output for FaerCsr {
    fn to_data(&self) -> Result<Data> {
        let Self(a) = self;
        Csr::<f32>::new([a.nrows(), a.ncols()], a.row_ptr(), a.col_idx(), a.val()).to_data()
    }
}
