use super::*;
use crate::ops::coo_to_csr::coo_to_csr;
use crate::sparse::testing::{Random, for_layouts, with_threads};

#[test]
fn small_sums_match_the_dense_sum() {
    for_layouts(|random, shape, layout, nnz| {
        let [a, b] = [nnz, 5].map(|nnz| random.coo::<f32, u32>(shape, layout.n_sparse, nnz));
        let sum = coo(&a, &b).unwrap();
        assert_eq!(sum, coo_reference(&a, &b).unwrap());
        let [a, b, sum] = [a, b, sum].map(|x| x.to_dense().unwrap());
        assert_eq!(&a.view() + &b.view(), sum.view());
    });
}

#[test]
fn large_coo_sums_match_the_reference() {
    let mut random = Random::new();
    for (shape, sparse_dim) in
        [(&[200, 300][..], 2), (&[90, 80, 3], 2), (&[1 << 30; 2], 2), (&[1 << 30; 3], 3)]
    {
        for counts in [[20_000, 15_000], [3, 30_000], [0, 0]] {
            let [a, b] = counts.map(|nnz| random.coo::<f32, u32>(shape, sparse_dim, nnz));
            assert!(with_threads(3, || coo(&a, &b)) == coo_reference(&a, &b), "{shape:?}");
        }
    }
}

fn check_csr<T: Element, I: Index>() {
    let mut random = Random::new();
    for a in random.matrices::<T, I>() {
        let sorted = coo_to_csr(&a.to_coo().unwrap()).unwrap();
        for b in [
            random.csr(a.shape(), 0),
            random.csr(a.shape(), 3),
            random.csr(a.shape(), 40),
            a.clone(),
        ] {
            let expected = csr_reference(&a, &b).unwrap();
            assert!(with_threads(3, || csr(&b, &sorted)).unwrap() == expected);
            for simd in Simd::available() {
                assert!(cpu::csr(simd, &a, &b).unwrap() == expected);
            }
        }
    }
}

#[test]
fn csr_sums_match_the_reference() {
    check_csr::<f32, u32>();
    check_csr::<i32, u32>();
    check_csr::<i64, u64>();
}

#[test]
fn mismatches_are_named() {
    let mut random = Random::new();
    let [a, b, c] = [([2, 3], 2), ([3, 2], 2), ([2, 3], 1)]
        .map(|(shape, dims)| random.coo::<f32, u32>(&shape, dims, 2));
    assert_eq!(coo(&a, &b).unwrap_err().to_string(), "a has shape [2, 3], but b has shape [3, 2]");
    assert_eq!(coo(&a, &c).unwrap_err().to_string(), "a has sparse_dim 2, but b has sparse_dim 1");
    assert!(csr(&a.to_csr().unwrap(), &b.to_csr().unwrap()).is_err());
}
