//! Our matrices as those of `sprs`, and its own as outputs that can be checked.

use opbench::prelude::*;
use opbench::{Data, Output, Result};
use sprs::{CsMatI, CsMatViewI, TriMatIter};

/// Validates every entry, so it belongs in set-up.
pub(crate) fn sprs_view(a: &Csr<f32>) -> CsMatViewI<'_, f32, u32> {
    CsMatViewI::new((a.rows(), a.cols()), a.indptr(), a.indices(), a.values())
}

pub(crate) fn sprs_csr(x: &Coo<f32>) -> SprsCsr {
    let (shape, rows, cols) = ((x.shape()[0], x.shape()[1]), x.indices_of(0), x.indices_of(1));
    SprsCsr(TriMatIter::new(shape, x.nnz(), rows.iter(), cols.iter(), x.values().iter()).into_csr())
}

pub(crate) struct SprsCsr(pub(crate) CsMatI<f32, u32>);

impl Output for SprsCsr {
    fn to_data(&self) -> Result<Data> {
        let Self(a) = self;
        Csr::<f32>::new([a.rows(), a.cols()], &*a.proper_indptr(), a.indices(), a.data()).to_data()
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
