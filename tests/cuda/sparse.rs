use opbench::kernels::cuda::{CudaBcoo, CudaBcsr, CudaCoo, CudaCsr, CudaSparse, CudaTensor, Gpu};
use opbench::kernels::ops::dot_general::{self, Dims};
use opbench::kernels::ops::{coalesce, sddmm, spmm, spmv, to_dense};
use opbench::kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Layout, SparseTensor};
use opbench::kernels::{Backend, Element, Error, Result, Tensor};

use crate::{Random, assert_fails, assert_same, with_gpu};

pub(crate) fn random_coo<T: Element>(
    shape: &[usize],
    sparse_dim: usize,
    nnz: usize,
) -> Result<Coo<T>> {
    let mut random = Random::new();
    let (sparse, dense) = shape.split_at(sparse_dim);
    let indices =
        sparse.iter().flat_map(|&size| random.values(nnz, 0, size as i64)).collect::<Vec<_>>();
    Coo::new(
        shape,
        sparse_dim,
        indices,
        random.values(nnz * dense.iter().product::<usize>(), -4, 5),
    )
}

/// Some of its entries are padding, and some are duplicates.
pub(crate) fn random_bcoo<T: Element>(
    random: &mut Random,
    shape: &[usize],
    layout: Layout,
    nse: usize,
) -> Result<Bcoo<T>> {
    let [batch, sparse, dense] = layout.split(shape)?;
    let entries = batch.iter().product::<usize>() * nse;
    let sizes = sparse.iter().cycle().take(entries * sparse.len());
    let indices = Vec::from_iter(sizes.map(|&size| random.below(size + 1) as u32));
    Bcoo::new(
        shape,
        layout,
        nse,
        indices,
        random.values(entries * dense.iter().product::<usize>(), -4, 5),
    )
}

/// It has both kinds of padding.
pub(crate) fn random_bcsr<T: Element>(
    random: &mut Random,
    shape: &[usize],
    layout: Layout,
    nse: usize,
) -> Result<Bcsr<T>> {
    let [batch, sparse, dense] = layout.split(shape)?;
    let (batches, mut indptr) = (batch.iter().product::<usize>(), Vec::new());
    for _ in 0..batches {
        let mut ends = random.values::<u32>(sparse[0], 0, nse as i64 + 1);
        ends.sort_unstable();
        indptr.extend([0].into_iter().chain(ends));
    }
    let indices = random.values::<u32>(batches * nse, 0, sparse[1] as i64 + 1);
    Bcsr::new(
        shape,
        layout,
        nse,
        indptr,
        indices,
        random.values(batches * nse * dense.iter().product::<usize>(), -4, 5),
    )
}

/// Shapes, with their `sparse_dim` and `nnz`.
pub(crate) const COO_CASES: &[(&[usize], usize, usize)] = &[
    (&[5, 7], 2, 0),
    (&[5, 7], 2, 1),
    (&[1], 1, 300),
    (&[3], 0, 4),
    (&[4, 0], 1, 9),
    (&[256], 1, 2048),
    (&[257], 1, 2049),
    (&[9, 11, 3], 2, 500),
    (&[30, 40, 50], 3, 5000),
];

fn coalesce_matches_the_reference() {
    fn check<T: Element>(gpu: &Gpu, x: &Coo<T>) -> Result<()> {
        let expected = coalesce::reference(x);
        let once = gpu.coalesce(&CudaCoo::upload(gpu, x)?)?;
        for actual in [gpu.coalesce(&once)?, once] {
            assert!(actual.is_coalesced());
            let actual = actual.download(gpu)?;
            assert_same(actual.indices(), expected.indices(), x.shape());
            assert_same(actual.values(), expected.values(), x.shape());
        }
        Ok(())
    }
    with_gpu(|gpu| {
        for &(shape, sparse_dim, nnz) in COO_CASES {
            check(gpu, &random_coo::<f32>(shape, sparse_dim, nnz)?)?;
        }
        // Keys of 64 bits, and more blocks than one scan takes at once.
        check(gpu, &random_coo::<f64>(&[u32::MAX as usize; 2], 2, 700)?)?;
        check(gpu, &random_coo::<f64>(&[200], 1, 66_000)?)
    });
}

fn coalesce_adds_in_stored_order() {
    with_gpu(|gpu| {
        let values = Vec::from_iter((1..=5000).map(|i| 1.0 / i as f32));
        let x = Coo::<f32>::new(&[300], 1, Random::new().values(5000, 0, 300), values)?;
        let actual = gpu.coalesce(&CudaCoo::upload(gpu, &x)?)?.download(gpu)?;
        assert_same(actual.values(), coalesce::coalesce(&x).values(), "harmonic");
        Ok(())
    });
}

fn to_dense_matches_the_reference() {
    fn check<T: Element>(gpu: &Gpu) -> Result<()> {
        for &(shape, sparse_dim, nnz) in COO_CASES {
            let raw = random_coo::<T>(shape, sparse_dim, nnz)?;
            let expected = to_dense::reference(&raw)?;
            for x in [coalesce::reference(&raw), raw] {
                let mut out = gpu.upload(&vec![T::ONE; expected.len()])?;
                gpu.to_dense(&CudaCoo::upload(gpu, &x)?, &mut out)?;
                assert_same(&gpu.download(&out)?, &expected, shape);
            }
        }
        Ok(())
    }
    with_gpu(|gpu| check::<f32>(gpu).and(check::<f64>(gpu)));
}

/// Matrices with empty, short and very long rows, unsorted and with duplicates.
pub(crate) fn matrices<T: Element>() -> Result<Vec<Csr<T>>> {
    let mut random = Random::new();
    let mut skewed = random.values::<usize>(300, 0, 4);
    (skewed[1], skewed[2], skewed[299]) = (1100, 513, 600);
    let mut many_empty = vec![0; 5000];
    (many_empty[0], many_empty[3000], many_empty[3001]) = (1024, 90, 3100);
    let row_lengths = [
        vec![],
        vec![0; 3],
        vec![1],
        many_empty,
        random.values(70, 0, 40),
        vec![200, 2100, 0, 130],
        skewed,
    ];
    let build = |lengths: Vec<usize>| {
        let ends = lengths.iter().scan(0, |end, &length| {
            *end += length as u32;
            Some(*end)
        });
        let (indptr, nnz) = (Vec::from_iter([0].into_iter().chain(ends)), lengths.iter().sum());
        Csr::new([lengths.len(), 37], indptr, random.values(nnz, 0, 37), random.values(nnz, -4, 5))
    };
    row_lengths.into_iter().map(build).collect()
}

fn check_products<T: Element>(gpu: &Gpu, widths: &[usize]) -> Result<()> {
    let mut random = Random::new();
    let stale = |len| gpu.upload(&vec![T::ONE; len]);
    for a in matrices::<T>()? {
        let on_gpu = CudaCsr::upload(gpu, &a)?;
        let (x, mut y) = (random.values(a.cols(), -4, 5), stale(a.rows())?);
        gpu.spmv(&on_gpu, &gpu.upload(&x)?, &mut y)?;
        assert_same(&gpu.download(&y)?, &spmv::reference(&a, &x)?, ("spmv", a.shape()));
        for &n in widths {
            let [x, b] = a.shape().map(|rows| random.values(rows * n, -4, 5));
            let (mut c, mut out) = (stale(a.rows() * n)?, stale(a.nnz())?);
            gpu.spmm(&on_gpu, &gpu.upload(&b)?, n, &mut c)?;
            assert_same(&gpu.download(&c)?, &spmm::reference(&a, &b, n)?, ("spmm", a.shape(), n));
            gpu.sddmm(&on_gpu, &gpu.upload(&x)?, &gpu.upload(&b)?, n, &mut out)?;
            let expected = sddmm::reference(&a, &x, &b, n)?;
            assert_same(&gpu.download(&out)?, &expected, ("sddmm", a.shape(), n));
        }
    }
    Ok(())
}

fn products_match_the_references() {
    with_gpu(|gpu| {
        check_products::<f32>(gpu, &[0, 1, 7, 64, 67])?;
        check_products::<f64>(gpu, &[3, 70])
    });
}

fn products_read_only_what_the_entries_name() {
    with_gpu(|gpu| {
        let a = CudaCsr::upload(gpu, &Csr::<f32>::new([1, 2], [0, 1], [1], [2.0])?)?;
        let (x, mut y) = (gpu.upload(&[f32::NAN, 3.0])?, gpu.zeros(1)?);
        gpu.spmv(&a, &x, &mut y)?;
        assert_eq!(*gpu.download(&y)?, [6.0]);
        gpu.spmm(&a, &x, 1, &mut y)?;
        assert_eq!(*gpu.download(&y)?, [6.0]);
        Ok(())
    });
}

fn wrong_lengths_and_types_are_refused() {
    with_gpu(|gpu| {
        let coo = random_coo::<f32>(&[2, 3], 2, 4)?;
        let (x, mut a) = (CudaCoo::upload(gpu, &coo)?, CudaCsr::upload(gpu, &coo.to_csr()?)?);
        let (three, mut two) = (gpu.zeros(3)?, gpu.zeros(2)?);
        assert_fails(gpu.to_dense(&x, &mut two), "out must have shape [2, 3]");
        assert_fails(gpu.spmv(&a, &gpu.zeros(4)?, &mut two), "x must have shape [3]");
        assert_fails(gpu.spmm(&a, &three, 2, &mut two), "b must have shape [3, 2]");
        assert_fails(gpu.sddmm(&a, &three, &three, 1, &mut two), "x must have shape [2, 1]");
        *a.values_mut() = gpu.zeros(0)?;
        assert_fails(gpu.spmv(&a, &three, &mut two), "the values must have shape");

        let integers = CudaCoo::upload(gpu, &random_coo::<i32>(&[2], 1, 4)?)?;
        assert!(matches!(gpu.coalesce(&integers), Err(Error::Unsupported(_))));
        let vast = CudaCoo::upload(gpu, &random_coo::<f32>(&[1 << 30; 3], 3, 9)?)?;
        assert_fails(gpu.coalesce(&vast), "their product overflows");
        Ok(())
    });
}

fn a_row_that_holds_most_of_a_matrix_gives_the_same_sums_every_time() {
    with_gpu(|gpu| {
        let (mut random, long) = (Random::new(), 40_000);
        let values = Vec::from_iter((1..=long + 9).map(|i| 1.0 / i as f32));
        let a = Csr::new(
            [5, 50],
            [0, 4, 4, long + 4, long + 4, long + 9],
            random.values(values.len(), 0, 50),
            values,
        )?;
        let on_gpu = CudaCsr::upload(gpu, &a)?;
        for n in [1, 12] {
            let (b, mut c) = (random.values(50 * n, 1, 5), gpu.zeros(5 * n)?);
            let mut product = || {
                let b = gpu.upload(&b)?;
                gpu.fill_zeros(&mut c)?;
                if n == 1 {
                    gpu.spmv(&on_gpu, &b, &mut c)
                } else {
                    gpu.spmm(&on_gpu, &b, n, &mut c)
                }?;
                gpu.download(&c)
            };
            let first = product()?;
            assert_same(&product()?, &first, n);
            for (actual, expected) in first.iter().zip(spmm::reference(&a, &b, n)?) {
                assert!((actual - expected).abs() <= 1e-5 * expected, "{actual} for {expected}");
            }
        }
        Ok(())
    });
}

fn check_dot_general<T: Element>(
    gpu: &Gpu,
    on_gpu: &impl CudaSparse<T>,
    a: &impl SparseTensor<T>,
    dims: &Dims,
    b_shape: &[usize],
) -> Result<()> {
    let b = Tensor::new(b_shape, Random::new().values(b_shape.iter().product(), -4, 5))?;
    let expected = dot_general::reference(a, b.view(), dims)?;
    let mut out =
        CudaTensor::new(expected.shape(), gpu.upload(&vec![T::ONE; expected.storage().len()])?)?;
    dot_general::cuda::dot_general(gpu, on_gpu, &CudaTensor::upload(gpu, &b)?, dims, &mut out)?;
    assert_same(out.download(gpu)?.storage(), expected.storage(), (dims, b_shape));
    Ok(())
}

fn dot_general_matches_the_reference_in_every_format_and_layout() {
    let dims = |contracting: [&[usize]; 2], batch: [&[usize]; 2]| Dims {
        contracting: contracting.map(<[_]>::to_vec),
        batch: batch.map(<[_]>::to_vec),
    };
    let products: [(Dims, &[usize]); 5] = [
        (dims([&[2], &[1]], [&[0], &[0]]), &[3, 6, 37]),
        (dims([&[2], &[0]], [&[], &[]]), &[6]),
        (dims([&[0, 2], &[3, 0]], [&[1], &[2]]), &[6, 2, 5, 3, 3]),
        (dims([&[], &[]], [&[], &[]]), &[2]),
        (dims([&[1], &[0]], [&[], &[]]), &[5, 0]),
    ];
    with_gpu(|gpu| {
        let (mut random, shape) = (Random::new(), [3, 5, 6]);
        for (dims, b) in &products {
            for (n_batch, n_sparse, nse) in
                [(0, 3, 5000), (1, 2, 9), (0, 2, 7), (1, 1, 3), (2, 0, 2), (1, 2, 0)]
            {
                let layout = Layout::new(n_batch, n_sparse, 3 - n_batch - n_sparse);
                let a = random_bcoo::<f32>(&mut random, &shape, layout, nse)?;
                check_dot_general(gpu, &CudaBcoo::upload(gpu, &a)?, &a, dims, b)?;
                if n_sparse == 2 {
                    let a = random_bcsr::<f64>(&mut random, &shape, layout, nse)?;
                    check_dot_general(gpu, &CudaBcsr::upload(gpu, &a)?, &a, dims, b)?;
                }
            }
            let a = random_coo::<f32>(&shape, 2, 20)?;
            check_dot_general(gpu, &CudaCoo::upload(gpu, &a)?, &a, dims, b)?;
        }
        let a = random_coo::<f32>(&[9, 6], 2, 20)?.to_csr()?;
        check_dot_general(
            gpu,
            &CudaCsr::upload(gpu, &a)?,
            &a,
            &dims([&[0], &[1]], [&[], &[]]),
            &[4, 9],
        )
    });
}

crate::tests![needs crate::a_card:
    coalesce_matches_the_reference,
    coalesce_adds_in_stored_order,
    to_dense_matches_the_reference,
    products_match_the_references,
    products_read_only_what_the_entries_name,
    wrong_lengths_and_types_are_refused,
    a_row_that_holds_most_of_a_matrix_gives_the_same_sums_every_time,
    dot_general_matches_the_reference_in_every_format_and_layout,
];
