use super::*;
use crate::sparse::testing::{Random, pairing, with_threads, written};
use crate::{Complex32, f16};

fn check<T: Element, I: Index>(widths: &[usize]) {
    let mut random = Random::new();
    for a in random.matrices::<T, I>() {
        for &k in widths {
            let (x, y) = (random.values(a.rows() * k), random.values(a.cols() * k));
            let expected = reference(&a, &x, &y, k).unwrap();
            for simd in Simd::available() {
                let out = written(a.nnz(), |out| {
                    sampled_dots(simd, a.view(), Some(a.values()), &x, &y, k, out)
                });
                assert!(out == expected, "{:?} with k = {k} at {simd:?}", a.shape());
            }
        }
    }
}

#[test]
fn every_level_matches_the_reference() {
    with_threads(3, || {
        check::<f32, u32>(&[0, 1, 3, 4, 7, 8, 16, 17, 33, 64, 100, 130]);
        check::<f64, u32>(&[1, 4, 9, 32, 45]);
        check::<f16, u32>(&[19]);
        check::<Complex32, u64>(&[1, 5, 20]);
    });
}

#[test]
fn every_width_matches_the_reference() {
    let mut random = Random::new();
    // The second matrix reads `y` often enough for it to be copied.
    for a in [random.csr::<f32, u32>([40, 9], 4), random.csr([9, 3], 40)] {
        for k in 1..=512 {
            let (x, y) = (random.values(a.rows() * k), random.values(a.cols() * k));
            let expected = reference(&a, &x, &y, k).unwrap();
            for simd in Simd::available() {
                let scales = Some(a.values());
                let out =
                    written(a.nnz(), |out| sampled_dots(simd, a.view(), scales, &x, &y, k, out));
                assert!(out == expected, "{:?} with k = {k} at {simd:?}", a.shape());
            }
        }
    }
}

#[test]
fn infinity_stays_in_the_entries_that_read_it() {
    let a = Csr::<f32>::new([2, 2], [0, 1, 2], [0, 1], [1.0; 2]).unwrap();
    for (k, simd) in (1..40).flat_map(|k| Simd::available().map(move |simd| (k, simd))) {
        let x = [vec![1.0; k], vec![f32::INFINITY; k]].concat();
        let out = written(2, |out| sampled_dots(simd, a.view(), None, &x, &x, k, out));
        assert_eq!(out, [k as f32, f32::INFINITY], "at {simd:?}");
    }
}

#[test]
fn the_reference_scales_each_dot_product() {
    let a = Csr::<f32>::new([2, 2], [0, 1, 3], [1, 0, 0], [1.0, 2.0, -1.0]).unwrap();
    let out = reference(&a, &[1.0, 2.0, 3.0, 4.0], &[1.0, 10.0, 100.0, 1000.0], 2);
    assert_eq!(out.unwrap(), [2100.0, 86.0, -43.0]);
}

#[test]
fn derivatives_match_the_reference_and_each_other() {
    let mut random = Random::new();
    for a in random.matrices::<Complex32, u64>() {
        for k in [0, 1, 5] {
            let mut draw = || [a.nnz(), a.rows() * k, a.cols() * k].map(|len| random.values(len));
            let ([cotangent, x, y], [d_values, d_x, d_y]) = (draw(), draw());
            let [mut grad_values, mut grad_x, mut grad_y] = draw();
            vjp(&a, &x, &y, k, &cotangent, &mut grad_values, &mut grad_x, &mut grad_y).unwrap();
            let d_out =
                written(a.nnz(), |out| jvp(&a, &x, &y, k, &d_values, &d_x, &d_y, out).unwrap());
            assert_eq!(
                pairing(&d_out, &cotangent),
                pairing(&d_values, &grad_values) + pairing(&d_x, &grad_x) + pairing(&d_y, &grad_y)
            );
            assert_eq!(
                (grad_values, grad_x, grad_y),
                vjp_reference(&a, &x, &y, k, &cotangent).unwrap()
            );
        }
    }
}

#[test]
fn a_wrong_length_is_named() {
    let a = Random::new().csr::<f32, u32>([2, 3], 2);
    let error = sddmm(&a, &[0.0; 4], &[0.0; 4], 2, &mut []).unwrap_err();
    assert_eq!(error.to_string(), "y must have shape [3, 2], but its length is 4");
}
