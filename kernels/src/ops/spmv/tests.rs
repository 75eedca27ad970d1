use super::*;
use crate::sparse::testing::{Random, pairing, with_threads, written};
use crate::{Complex32, f16};

fn check<T: Element, I: Index>() {
    let mut random = Random::new();
    for a in random.matrices::<T, I>() {
        let x = random.values(a.cols());
        let expected = reference(&a, &x).unwrap();
        for simd in Simd::available() {
            assert_eq!(
                written(a.rows(), |y| cpu::spmv(simd, a.view(), &x, y)),
                expected,
                "{simd:?}"
            );
        }
    }
}

#[test]
fn every_level_matches_the_reference() {
    with_threads(3, || {
        check::<f32, u32>();
        check::<f64, u32>();
        check::<f16, u32>();
        check::<Complex32, u64>();
    });
}

#[test]
fn a_nan_stays_in_its_rows() {
    for longest in [3, 40] {
        let mut a = Random::new().csr::<f32, u32>([50, 200], longest);
        a.values_mut()[20] = f32::NAN;
        let mut x = [1.0; 200];
        x[0] = f32::NAN;
        let nans = |y: Vec<f32>| Vec::from_iter(y.iter().map(|y| y.is_nan()));
        for simd in Simd::available() {
            assert_eq!(
                nans(written(50, |y| cpu::spmv(simd, a.view(), &x, y))),
                nans(reference(&a, &x).unwrap())
            );
        }
    }
}

#[test]
fn derivatives_match_the_reference_and_each_other() {
    let mut random = Random::new();
    for a in random.matrices::<Complex32, u64>() {
        let [x, d_x, d_values, cotangent] =
            [a.cols(), a.cols(), a.nnz(), a.rows()].map(|len| random.values(len));
        let mut grads = (random.values(a.nnz()), random.values(a.cols()));
        with_threads(3, || vjp(&a, &x, &cotangent, &mut grads.0, &mut grads.1)).unwrap();
        assert_eq!(grads, vjp_reference(&a, &x, &cotangent).unwrap());
        let d_y = written(a.rows(), |d_y| jvp(&a, &x, &d_values, &d_x, d_y).unwrap());
        assert_eq!(
            pairing(&d_y, &cotangent),
            pairing(&d_values, &grads.0) + pairing(&d_x, &grads.1)
        );
    }
}

#[test]
fn a_wrong_length_is_named() {
    let a = Random::new().csr::<f32, u32>([2, 3], 2);
    let error = spmv(&a, &[0.0; 2], &mut [0.0; 2]).unwrap_err();
    assert_eq!(error.to_string(), "x must have shape [3], but its length is 2");
    assert!(spmv(&a, &[0.0; 3], &mut [0.0; 3]).is_err());
}

#[test]
fn long_rows_over_a_large_x_match_the_reference() {
    let mut random = Random::new();
    let a = random.csr::<f32, u32>([900, 20_000], 90);
    let x = random.values(a.cols());
    for simd in Simd::available() {
        let y = with_threads(3, || written(a.rows(), |y| cpu::spmv(simd, a.view(), &x, y)));
        assert!(y == reference(&a, &x).unwrap(), "at {simd:?}");
    }
}
