//! The ops whose results are new sparse tensors.

use opbench::kernels::cuda::{CudaBcoo, CudaBcsr, CudaCoo, CudaCsr, Gpu};
use opbench::kernels::ops::{coalesce, coo_to_csr, sparse_add, sparse_cat};
use opbench::kernels::sparse::{Coo, Layout};
use opbench::kernels::{Backend, Element, Result};

use crate::sparse::{COO_CASES, matrices, random_bcoo, random_bcsr, random_coo};
use crate::{Random, assert_fails, with_gpu};

fn coo_to_csr_matches_the_reference() {
    with_gpu(|gpu| {
        let cases = [
            ([5, 7], 2, 0),
            ([700, 3], 2, 40),
            ([9, 900], 2, 3000),
            ([6, 4], 1, 5),
            ([3, 2], 0, 2),
        ];
        for (shape, sparse_dim, nnz) in cases {
            let x = random_coo::<f32>(&shape, sparse_dim, nnz)?;
            let actual = gpu.coo_to_csr(&CudaCoo::upload(gpu, &x)?)?;
            assert!(actual.is_coalesced());
            assert_eq!(actual.download(gpu)?, coo_to_csr::coo_to_csr(&x)?, "{shape:?}");
        }
        let cube = CudaCoo::upload(gpu, &random_coo::<f32>(&[2, 2, 2], 3, 1)?)?;
        assert_fails(gpu.coo_to_csr(&cube), "CSR needs a matrix");
        Ok(())
    });
}

/// A tensor with about half of the entries of `x`, and as many others.
fn overlapping<T: Element>(x: &Coo<T>) -> Result<Coo<T>> {
    let (mut random, mut indices) = (Random::new(), x.indices().to_vec());
    for index in indices.iter_mut().take(x.nnz()).filter(|_| random.below(2) == 0) {
        *index = x.shape()[0] as u32 - 1 - *index;
    }
    Coo::new(x.shape(), x.sparse_dim(), indices, random.values(x.values().len(), -4, 5))
}

fn sums_of_coo_tensors_match_the_reference() {
    with_gpu(|gpu| {
        for &(shape, sparse_dim, nnz) in COO_CASES {
            let a = random_coo::<f64>(shape, sparse_dim, nnz)?;
            for b in [overlapping(&a)?, coalesce::reference(&a), random_coo(shape, sparse_dim, 0)?]
            {
                let sum = sparse_add::cuda::coo(
                    gpu,
                    &CudaCoo::upload(gpu, &b)?,
                    &CudaCoo::upload(gpu, &a)?,
                )?;
                assert_eq!(sum.download(gpu)?, sparse_add::coo_reference(&b, &a)?, "{shape:?}");
            }
        }
        Ok(())
    });
}

fn sums_of_csr_matrices_match_the_reference() {
    with_gpu(|gpu| {
        let wide = random_coo::<f32>(&[40, 900], 2, 2500)?.to_csr()?;
        for a in matrices::<f32>()?.into_iter().chain([wide]) {
            let b = coo_to_csr::reference(&overlapping(&a.to_coo()?)?)?;
            let sum = gpu.sparse_add(&CudaCsr::upload(gpu, &a)?, &CudaCsr::upload(gpu, &b)?)?;
            assert_eq!(sum.download(gpu)?, sparse_add::csr_reference(&a, &b)?, "{:?}", a.shape());
        }
        Ok(())
    });
}

fn check_joins(gpu: &Gpu, layout: Layout, dim: usize, count: usize) -> Result<()> {
    let mut random = Random::new();
    let mut form = || {
        let mut shape = [2, 3, 4, 2][..layout.rank()].to_vec();
        shape[dim] = random.below(4);
        (shape, random.below(6))
    };
    let forms = Vec::from_iter((0..count).map(|_| form()));
    let case = (layout, dim, count);

    let inputs =
        forms.iter().map(|(shape, nse)| random_bcoo::<f32>(&mut random, shape, layout, *nse));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let on_gpu = inputs.iter().map(|x| CudaBcoo::upload(gpu, x)).collect::<Result<Vec<_>>>()?;
    let joined = sparse_cat::cuda::bcoo(gpu, &on_gpu, dim as isize)?.download(gpu)?;
    assert_eq!(joined, sparse_cat::bcoo(&inputs, dim as isize)?, "{case:?}");
    if layout.n_sparse != 2 {
        return Ok(());
    }
    let inputs =
        forms.iter().map(|(shape, nse)| random_bcsr::<f64>(&mut random, shape, layout, *nse));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let on_gpu = inputs.iter().map(|x| CudaBcsr::upload(gpu, x)).collect::<Result<Vec<_>>>()?;
    let joined = sparse_cat::cuda::bcsr(gpu, &on_gpu, dim as isize)?.download(gpu)?;
    assert_eq!(joined, sparse_cat::bcsr(&inputs, dim as isize)?, "{case:?}");
    Ok(())
}

fn joins_match_those_on_the_host() {
    with_gpu(|gpu| {
        for (n_batch, n_sparse, n_dense) in
            [(0, 1, 0), (0, 2, 0), (2, 2, 0), (1, 2, 1), (1, 0, 1), (0, 3, 1)]
        {
            for (dim, count) in
                (0..n_batch + n_sparse).flat_map(|dim| [(dim, 1), (dim, 5), (dim, 35)])
            {
                check_joins(gpu, Layout::new(n_batch, n_sparse, n_dense), dim, count)?;
            }
        }
        Ok(())
    });
}

crate::tests![needs crate::a_card:
    coo_to_csr_matches_the_reference,
    sums_of_coo_tensors_match_the_reference,
    sums_of_csr_matrices_match_the_reference,
    joins_match_those_on_the_host,
];
