//! Our matrices as those of `sprs` and `faer`, and theirs as outputs that can be checked.

use faer::sparse::{SparseRowMat, SparseRowMatRef, SymbolicSparseRowMatRef, Triplet};
use opbench::prelude::*;
use opbench::{Data, Output, Result};
use sprs::{CsMatI, CsMatViewI, TriMatIter};

/// Validates every entry, so it belongs in set-up.
pub(crate) fn sprs_view(a: &Csr<f32>) -> CsMatViewI<'_, f32, u32> {
    CsMatViewI::new((a.rows(), a.cols()), a.indptr(), a.indices(), a.values())
}

/// Validates every entry, so it belongs in set-up.
pub(crate) fn faer_view(a: &Csr<f32>) -> SparseRowMatRef<'_, u32, f32> {
    let structure =
        SymbolicSparseRowMatRef::new_checked(a.rows(), a.cols(), a.indptr(), None, a.indices());
    SparseRowMatRef::new(structure, a.values())
}

pub(crate) fn sprs_csr(x: &Coo<f32>) -> SprsCsr {
    let (shape, rows, cols) = ((x.shape()[0], x.shape()[1]), x.indices_of(0), x.indices_of(1));
    SprsCsr(TriMatIter::new(shape, x.nnz(), rows.iter(), cols.iter(), x.values().iter()).into_csr())
}

pub(crate) type FaerResult = Result<FaerCsr, faer::sparse::CreationError>;

/// Only the closure converts. Listing the entries as `faer` takes them is set-up.
pub(crate) fn faer_csr(x: &Coo<f32>) -> impl FnMut() -> FaerResult {
    let entries = x.indices_of(0).iter().zip(x.indices_of(1)).zip(x.values());
    let triplets = Vec::from_iter(entries.map(|((&row, &col), &it)| Triplet::new(row, col, it)));
    move || SparseRowMat::try_new_from_triplets(x.shape()[0], x.shape()[1], &triplets).map(FaerCsr)
}

pub(crate) struct SprsCsr(pub(crate) CsMatI<f32, u32>);

impl Output for SprsCsr {
    fn to_data(&self) -> Result<Data> {
        let Self(a) = self;
        Csr::<f32>::new([a.rows(), a.cols()], &*a.proper_indptr(), a.indices(), a.data()).to_data()
    }
}

pub(crate) struct FaerCsr(pub(crate) SparseRowMat<u32, f32>);

impl Output for FaerCsr {
    fn to_data(&self) -> Result<Data> {
        let Self(a) = self;
        Csr::<f32>::new([a.nrows(), a.ncols()], a.row_ptr(), a.col_idx(), a.val()).to_data()
    }
}

pub(crate) fn sprs_spmv(a: &Csr<f32>, x: &[f32], y: &mut [f32]) -> impl FnMut() {
    let a = sprs_view(a);
    move || {
        y.fill(0.0);
        sprs::prod::mul_acc_mat_vec_csr(a, x, &mut *y);
    }
}

pub(crate) fn sprs_spmm(
    a: &Csr<f32>,
    b: ArrayView2<f32>,
    mut c: ArrayViewMut2<f32>,
) -> impl FnMut() {
    let a = sprs_view(a);
    move || {
        c.fill(0.0);
        sprs::prod::csr_mulacc_dense_rowmaj(a, b, c.view_mut());
    }
}
