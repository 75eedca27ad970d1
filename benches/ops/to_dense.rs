//! From COO into an existing dense array. The large matrix would fill 40 GB, so it has no row here.
//!
//! `sprs` and `faer` take CSR, which they get in set-up. So does `opbench_csr`.

#[cfg(feature = "faer")]
use faer::sparse::{CreationError, Triplet};

use crate::common::*;

#[op_bench(check = |x: &Coo<f32>| ops::to_dense::reference(x))]
#[op_bench(configs = SMALL * BOTH)]
#[op_bench(configs = FILES, tags = ["convert"], #[file(matrix)] x)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern)] x, #[out(x.shape())] out)]
mod to_dense {
    #[op_bench(baseline)]
    fn sprs(x: &Coo<f32>, mut out: ArrayViewMut2<f32>) -> impl FnMut() {
        let x = sprs_csr(x).0;
        move || {
            out.fill(0.0);
            sprs::assign_to_dense(out.view_mut(), x.view());
        }
    }

    /// `faer`'s own `to_dense` would allocate its output.
    #[cfg(feature = "faer")]
    #[op_bench(configs = SMALL * CPU)]
    fn faer(x: &Coo<f32>, mut out: ArrayViewMut2<f32>) -> Result<impl FnMut(), CreationError> {
        let x = faer_csr(x)()?.0;
        Ok(move || {
            out.fill(0.0);
            x.triplet_iter().for_each(|Triplet { row, col, val }| out[[row, col]] = *val);
        })
    }

    #[op_bench]
    fn opbench_csr(x: &Coo<f32>, out: &mut [f32]) -> Result<impl FnMut() -> Done> {
        let x = ops::coo_to_csr::coo_to_csr(x)?;
        Ok(move || ops::to_dense::to_dense(&x, out))
    }

    #[op_bench(baseline, configs = SMALL * CUDA)]
    fn cusparse<'a>(
        gpu: &Gpu,
        x: &'a CudaCoo<f32>,
        out: &'a mut Floats,
    ) -> Result<impl FnMut() -> Done> {
        let mut plan = Plan::to_dense(gpu, x, out)?;
        Ok(move || plan.run())
    }

    #[op_bench]
    fn opbench<B: Backend>(backend: &B, x: &B::Coo<f32>, out: &mut B::Slice<f32>) -> Done {
        backend.to_dense(x, out)
    }
}

#[op_bench(
    op = "to_dense", configs = SPARSE_UNARY, tags = ["fuzz"],
    #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)] x,
    #[out(x.shape())] out, check = |x: &Coo<f32>| ops::to_dense::reference(x),
)]
mod any_rank {
    #[op_bench(baseline)]
    fn plain(x: &Coo<f32>, out: &mut [f32]) {
        let block: usize = x.shape()[x.sparse_dim()..].iter().product();
        out.fill(0.0);
        for (entry, values) in x.values().chunks(block).enumerate() {
            let cells = &mut out[crate::coalesce::position(x, entry) * block..];
            cells.iter_mut().zip(values).for_each(|(cell, value)| *cell += value);
        }
    }

    #[op_bench]
    fn opbench(x: &Coo<f32>, out: &mut [f32]) -> Done {
        ops::to_dense::to_dense(x, out)
    }
}
