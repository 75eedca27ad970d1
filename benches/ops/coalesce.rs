//! Sorting entries and adding up their duplicates.
//!
//! `sprs` and `faer` do that only on the way to CSR, and are spared the way back.

use crate::common::*;

#[op_bench(check = ops::coalesce::reference::<f32, u32>)]
#[op_bench(configs = MATRICES * BOTH)]
#[op_bench(configs = FILES, tags = ["convert"], #[file(matrix)] x)]
#[op_bench(#[sparse(rows, cols, nnz = nnz, pattern = pattern, raw = true)] x)]
mod coalesce {
    #[op_bench(baseline)]
    fn sprs(x: &Coo<f32>) -> SprsCsr {
        sprs_csr(x)
    }

    #[cfg(feature = "faer")]
    #[op_bench]
    fn faer(x: &Coo<f32>) -> impl FnMut() -> FaerResult {
        faer_csr(x)
    }

    #[op_bench(baseline, configs = MATRICES * CUDA)]
    fn cusparse(gpu: &Gpu, x: &CudaCoo<f32>) -> Result<impl FnMut() -> Result<CudaCoo<f32>>> {
        let mut plan = Plan::coalesce(gpu, x)?;
        Ok(move || plan.run())
    }

    #[op_bench]
    fn opbench<B: Backend>(backend: &B, x: &B::Coo<f32>) -> Result<B::Coo<f32>> {
        backend.coalesce(x)
    }
}

#[op_bench(
    op = "coalesce", configs = SPARSE_UNARY, tags = ["fuzz"],
    #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)] x,
    check = ops::coalesce::reference::<f32, u32>,
)]
mod any_rank {
    #[op_bench(baseline)]
    fn plain(x: &Coo<f32>) -> Result<Coo<f32>> {
        sort_and_add(&[x])
    }

    #[op_bench]
    fn opbench(x: &Coo<f32>) -> Coo<f32> {
        ops::coalesce::coalesce(x)
    }
}

/// The coalesced sum of tensors of one shape, by the standard library's sort of row-major positions.
pub(crate) fn sort_and_add(terms: &[&Coo<f32>]) -> Result<Coo<f32>> {
    let (sparse, dense) = terms[0].shape().split_at(terms[0].sparse_dim());
    let block: usize = dense.iter().product();
    let mut entries = Vec::new();
    for (term, x) in terms.iter().enumerate() {
        entries.extend((0..x.nnz()).map(|entry| (position(x, entry), term as u32, entry as u32)));
    }
    entries.sort_by_key(|&(position, ..)| position);
    let (mut indices, mut values) = (vec![Vec::new(); sparse.len()], Vec::new());
    for duplicates in entries.chunk_by(|a, b| a.0 == b.0) {
        let ((_, term, entry), start) = (duplicates[0], values.len());
        for (dim, indices) in indices.iter_mut().enumerate() {
            indices.push(terms[term as usize].indices_of(dim)[entry as usize]);
        }
        values.resize(start + block, 0.0);
        for &(_, term, entry) in duplicates {
            let added = &terms[term as usize].values()[entry as usize * block..];
            values[start..].iter_mut().zip(added).for_each(|(sum, value)| *sum += value);
        }
    }
    Coo::new(terms[0].shape(), sparse.len(), indices.concat(), values)
}

/// An entry's row-major position in the sparse dimensions.
pub(crate) fn position(x: &Coo<f32>, entry: usize) -> usize {
    (0..x.sparse_dim()).fold(0, |at, dim| at * x.shape()[dim] + x.indices_of(dim)[entry] as usize)
}
