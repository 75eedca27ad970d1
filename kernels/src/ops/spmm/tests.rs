use ndarray::{ArrayView2, Ix2};

use super::*;
use crate::ops::coo_to_csr::coo_to_csr;
use crate::sparse::testing::{Random, pairing, with_threads, written};
use crate::{Caches, Complex32, f16};

fn check<T: Element, I: Index>(widths: &[usize]) {
    let mut random = Random::new();
    for a in random.matrices::<T, I>() {
        for &n in widths {
            let b = random.values(a.cols() * n);
            let expected = reference(&a, &b, n).unwrap();
            for simd in Simd::available() {
                let c = written(a.rows() * n, |c| cpu::spmm(simd, a.view(), &b, n, c));
                assert!(c == expected, "{:?} with n = {n} at {simd:?}", a.shape());
            }
        }
    }
}

#[test]
fn every_level_matches_the_reference() {
    with_threads(3, || {
        check::<f32, u32>(&[0, 1, 2, 3, 7, 8, 17, 33, 64, 100, 130]);
        check::<f16, u32>(&[9]);
        check::<Complex32, u64>(&[1, 5, 40]);
    });
}

/// Short rows of any length, and then long ones. Those with few columns read `b` often enough for it to be copied.
fn short_and_long_rows<T: Element>(random: &mut Random) -> [Csr<T>; 4] {
    [([40, 30], 4), ([40, 3], 4), ([3, 30], 40), ([9, 3], 40)]
        .map(|(shape, longest)| random.csr(shape, longest))
}

#[test]
fn every_width_matches_the_reference() {
    fn check<T: Element>(widths: impl Iterator<Item = usize>) {
        let mut random = Random::new();
        let matrices = short_and_long_rows::<T>(&mut random);
        for (n, a) in widths.flat_map(|n| matrices.iter().map(move |a| (n, a))) {
            let b = random.values(a.cols() * n);
            let expected = reference(a, &b, n).unwrap();
            for simd in Simd::available() {
                let c = written(a.rows() * n, |c| cpu::spmm(simd, a.view(), &b, n, c));
                assert!(c == expected, "{:?} with n = {n} at {simd:?}", a.shape());
            }
        }
    }
    check::<f32>(1..=512);
    check::<f64>(1..=80);
}

#[test]
fn a_row_of_nan_stays_in_its_row() {
    let a = Csr::<f32>::new([4, 2], [0, 1, 1, 3, 4], [0, 1, 1, 1], [1.0; 4]).unwrap();
    for simd in Simd::available() {
        let c =
            written(8, |c| cpu::spmm(simd, a.view(), &[f32::NAN, f32::INFINITY, 1.0, 2.0], 2, c));
        assert!(c[0].is_nan() && c[1..] == [f32::INFINITY, 0.0, 0.0, 2.0, 4.0, 1.0, 2.0], "{c:?}");
    }
}

#[test]
fn passes_never_change_a_wide_result() {
    let mut random = Random::new();
    for unsorted in random.matrices::<f32, u32>() {
        for a in [coo_to_csr(&unsorted.to_coo().unwrap()).unwrap(), unsorted] {
            for n in [33, 50, 70] {
                let b = Vec::from_iter((0..a.cols() * n).map(|at| 1.0 / (at + 1) as f32));
                for simd in Simd::available() {
                    let [one, three] = [1, 3].map(|passes| {
                        written(a.rows() * n, |c| cpu::in_passes(simd, a.view(), &b, n, passes, c))
                    });
                    assert!(one == three, "{:?} with n = {n} at {simd:?}", a.shape());
                }
            }
        }
    }
}

/// Rows of 20 entries whose columns are `step` apart.
fn strided_rows(step: u32) -> Csr<f32> {
    let indptr = Vec::from_iter((0..=50).map(|row| row * 20));
    let indices = Vec::from_iter((0..1000).map(|at| at % 20 * step));
    Csr::new([50, 600], indptr, indices, [1.0; 1000]).unwrap()
}

#[test]
fn only_spread_rows_take_passes() {
    let passes = |step, n| passes::for_one_call(&Caches::TINY, strided_rows(step).view(), n);
    assert_eq!([passes(30, 16), passes(1, 16), passes(30, 8)], [5, 1, 1]);
    let passes = |step, n| passes::for_prepared(&Caches::TINY, strided_rows(step).view(), n);
    assert_eq!([passes(30, 8), passes(1, 8), passes(30, 16)], [2, 1, 1]);
}

fn check_prepared<T: Element, I: Index>(widths: &[usize]) {
    let mut random = Random::new();
    let spread = [([700, 300], 40_000), ([700, 1000], 30_000), ([1000, 100], 9000)]
        .map(|(shape, nnz)| coo_to_csr(&random.coo::<T, I>(&shape, 2, nnz)).unwrap());
    for a in random.matrices::<T, I>().into_iter().chain(spread) {
        for &n in widths {
            let b = random.values(a.cols() * n);
            let expected = reference(&a, &b, n).unwrap();
            for simd in Simd::available() {
                let prepared = Prepared::for_machine(simd, a.view(), n);
                let c = written(a.rows() * n, |c| prepared.multiply_with(simd, &b, c));
                assert!(c == expected, "{:?} with n = {n} at {simd:?}", a.shape());
            }
        }
    }
}

#[test]
fn a_prepared_matrix_matches_the_reference() {
    with_threads(3, || {
        check_prepared::<f32, u32>(&[0, 1, 3, 7, 8, 12, 27, 150]);
        check_prepared::<f16, u32>(&[9]);
        check_prepared::<Complex32, u64>(&[5]);
    });
}

#[test]
fn the_transposed_product_matches_at_every_level() {
    let mut random = Random::new();
    for a in random.matrices::<f32, u32>() {
        let [b, cotangent] = [a.cols(), a.rows()].map(|rows| random.values(rows * 21));
        let expected = vjp_reference(&a, &b, 21, &cotangent).unwrap().1;
        for (simd, threads) in Simd::available().flat_map(|simd| [(simd, 1), (simd, 3)]) {
            let product = |c: &mut [f32]| transposed(simd, a.view(), &cotangent, 21, c).unwrap();
            assert!(with_threads(threads, || written(b.len(), product)) == expected);
        }
    }
}

#[test]
fn the_reference_is_the_dense_product() {
    let mut random = Random::new();
    let (a, b) = (random.csr::<f32, u32>([6, 5], 7), random.values(5 * 3));
    let dense = a.to_dense().unwrap();
    let dense = dense.view().into_dimensionality::<Ix2>().unwrap();
    let product = dense.dot(&ArrayView2::from_shape((5, 3), &b).unwrap());
    assert_eq!(reference(&a, &b, 3).unwrap(), product.as_slice().unwrap());
}

#[test]
fn derivatives_match_the_reference_and_each_other() {
    let mut random = Random::new();
    for a in random.matrices::<Complex32, u64>() {
        for n in [0, 1, 5] {
            let [b, d_b, d_values, cotangent] =
                [a.cols() * n, a.cols() * n, a.nnz(), a.rows() * n].map(|len| random.values(len));
            let mut grads = (random.values(a.nnz()), random.values(b.len()));
            with_threads(3, || vjp(&a, &b, n, &cotangent, &mut grads.0, &mut grads.1)).unwrap();
            assert_eq!(grads, vjp_reference(&a, &b, n, &cotangent).unwrap());
            let d_c = written(cotangent.len(), |d_c| jvp(&a, &b, n, &d_values, &d_b, d_c).unwrap());
            assert_eq!(
                pairing(&d_c, &cotangent),
                pairing(&d_values, &grads.0) + pairing(&d_b, &grads.1)
            );
        }
    }
}

#[test]
fn a_wrong_length_is_named() {
    let a = Random::new().csr::<f32, u32>([2, 3], 2);
    let error = spmm(&a, &[0.0; 6], 2, &mut [0.0; 6]).unwrap_err();
    assert_eq!(error.to_string(), "c must have shape [2, 2], but its length is 6");
    assert!(spmm(&a, &[], usize::MAX, &mut []).is_err());
    let error = Prepared::new(&a, 2).multiply(&[0.0; 3], &mut [0.0; 4]).unwrap_err();
    assert_eq!(error.to_string(), "b must have shape [3, 2], but its length is 3");
    assert!(Prepared::new(&a, usize::MAX).multiply(&[], &mut []).is_err());
}
