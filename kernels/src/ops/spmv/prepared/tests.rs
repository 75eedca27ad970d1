use super::layout::Slice;
use super::*;
use crate::ops::coo_to_csr::coo_to_csr;
use crate::ops::spmv::reference;
use crate::sparse::testing::{Random, with_threads, written};
use crate::{Caches, Complex32, f16};

/// A matrix whose row `r` has the columns `columns_of(r)` that are within bounds.
fn patterned<T: Element, I: Index>(
    shape: [usize; 2],
    columns_of: impl Fn(usize) -> Vec<usize>,
) -> Csr<T, I> {
    let (mut indptr, mut indices) = (vec![I::ZERO], Vec::new());
    for row in 0..shape[0] {
        let columns = columns_of(row).into_iter().filter(|&col| col < shape[1]);
        indices.extend(columns.map(I::from_index));
        indptr.push(I::from_index(indices.len()));
    }
    let values = Random::new().values(indices.len());
    Csr::new(shape, indptr, indices, values).unwrap()
}

fn stencil<T: Element, I: Index>() -> Csr<T, I> {
    patterned([900, 900], |row| [0, 29, 30, 31, 60].map(|at| (row + at).wrapping_sub(30)).into())
}

fn blocks<T: Element, I: Index>() -> Csr<T, I> {
    patterned([203, 3000], |row| Vec::from_iter((0..20).map(|at| at * 150 + row / 12)))
}

fn sorted<T: Element, I: Index>(a: Csr<T, I>) -> Csr<T, I> {
    coo_to_csr(&a.to_coo().unwrap()).unwrap()
}

fn matrices<T: Element, I: Index>() -> Vec<Csr<T, I>> {
    let mut random = Random::new();
    let mut all = Vec::from(random.matrices());
    all.extend([
        stencil(),
        blocks(),
        sorted(random.csr([700, 5000], 60)),
        random.csr([300, 70_000], 3),
        random.csr([20, 50], 600),
    ]);
    all
}

fn check<T: Element, I: Index>() {
    for a in matrices::<T, I>() {
        let x = Random::new().values(a.cols());
        let expected = reference(&a, &x).unwrap();
        for simd in Simd::available() {
            let prepared = with_threads(3, || Prepared::for_machine(simd, a.view()));
            for threads in [1, 2] {
                let multiply = |y: &mut [T]| prepared.multiply_with(simd, &x, y);
                let y = with_threads(threads, || written(a.rows(), multiply));
                assert!(y == expected, "{:?} at {simd:?}", a.shape());
            }
        }
    }
}

#[test]
fn every_form_matches_the_reference() {
    check::<f32, u32>();
    check::<f64, u32>();
    check::<f16, u32>();
    check::<Complex32, u64>();
}

#[test]
fn the_form_suits_the_matrix() {
    let tiny = Simd::available().next().unwrap();
    let first_bands = |a: &Csr<f32>| match Prepared::for_machine(tiny, a.view()).form {
        Form::Narrow(a) => Some(a.windows[1].bands.clone()),
        _ => None,
    };
    let mut random = Random::new();
    assert_eq!(first_bands(&stencil()).unwrap()[0].slices[0].0, Slice::Diagonal { len: 5 });
    assert!(matches!(first_bands(&blocks()).unwrap()[0].slices[0].0, Slice::Block { .. }));
    assert_eq!(first_bands(&sorted(random.csr([700, 2048], 60))).unwrap().len(), 4);
    assert!(first_bands(&random.csr([300, 1 << 20], 3)).is_none());
}

#[test]
fn a_window_has_no_more_rows_than_16_bits_count() {
    let mut simd = Simd::best();
    simd.caches = &Caches { first: 1 << 20, ..Caches::TINY };
    let a = patterned::<f32, u32>([70_000, 9], |row| vec![row % 7]);
    let x = Random::new().values(9);
    let prepared = with_threads(1, || Prepared::for_machine(simd, a.view()));
    assert!(
        written(a.rows(), |y| prepared.multiply_with(simd, &x, y)) == reference(&a, &x).unwrap()
    );
}

#[test]
fn infinity_stays_in_the_rows_that_read_it() {
    for mut a in matrices::<f32, u32>() {
        a.values_mut().fill(1.0);
        let x = Vec::from_iter((0..a.cols()).map(|col| [f32::INFINITY, 1.0][(col % 97).min(1)]));
        for simd in Simd::available() {
            let prepared = Prepared::for_machine(simd, a.view());
            let y = written(a.rows(), |y| prepared.multiply_with(simd, &x, y));
            assert!(y == reference(&a, &x).unwrap(), "{:?} at {simd:?}", a.shape());
        }
    }
}

#[test]
fn a_wrong_length_is_named() {
    let a = Prepared::new(&Random::new().csr::<f32, u32>([2, 3], 2));
    let error = a.multiply(&[0.0; 2], &mut [0.0; 2]).unwrap_err();
    assert_eq!(error.to_string(), "x must have shape [3], but its length is 2");
    assert!(a.multiply(&[0.0; 3], &mut [0.0; 3]).is_err());
}
