use super::lists::{List, Merge, Room, SLACK};
use super::*;
use crate::ops::coo_to_csr::coo_to_csr;
use crate::simd::words::plain::Plain;
use crate::sparse::testing::{Random, for_layouts, with_threads};
use crate::{Buffer, f16};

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
fn sixteen_lanes_merge_on_any_cpu() {
    let mut random = Random::new();
    for row_len in [1, 9, 70] {
        let [a, b] = [(); 2]
            .map(|()| coo_to_csr(&random.coo::<f32, u32>(&[50, 90], 2, 50 * row_len)).unwrap());
        let [list_a, list_b] = [&a, &b].map(|x| List { keys: x.indices(), values: x.values() });
        let runs = (0..50).map(|row| [a.row_range(row), b.row_range(row)]);
        let room = a.nnz() + b.nnz() + SLACK;
        let mut keys = Buffer::unwritten(room);
        let mut values = Buffer::unwritten(room);
        let mut indptr = vec![0];
        let len = bitonic::merge(
            Plain([0; 16]),
            Merge { a: list_a, b: list_b },
            runs,
            &mut Room { keys: &mut keys, values: &mut values },
            |end| indptr.push(end as u32),
        );
        // SAFETY: the merge has written this many.
        let sum =
            unsafe { Csr::new([50, 90], indptr, keys.into_written(len), values.into_written(len)) };
        assert_eq!(sum, csr_reference(&a, &b));
    }
}

#[test]
fn half_floats_are_rounded_only_once() {
    let [a, b] = [&[60000.0, 60000.0][..], &[-60000.0]].map(|values| {
        let values = Vec::from_iter(values.iter().copied().map(f16::from_f32));
        Coo::<f16>::new(&[1, 1], 2, vec![0; 2 * values.len()], values).unwrap()
    });
    let expected = [f16::from_f32(60000.0)];
    assert_eq!(coo(&a, &b).unwrap().values(), expected);
    assert_eq!(csr(&a.to_csr().unwrap(), &b.to_csr().unwrap()).unwrap().values(), expected);
}

#[test]
fn a_lone_negative_zero_keeps_its_sign() {
    let zero = Coo::<f64>::new(&[2], 1, [0], [-0.0]).unwrap();
    let one = Coo::<f64>::new(&[2], 1, [1], [1.0]).unwrap();
    assert!(coo(&zero, &one).unwrap().values()[0].is_sign_negative());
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
