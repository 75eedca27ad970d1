use super::*;
use crate::sparse::sort::Duplicates;
use crate::sparse::testing::{Random, with_threads};

#[test]
fn matches_the_reference() {
    let mut random = Random::new();
    let shapes = [
        [0, 4],
        [4, 0],
        [1, 1],
        [1, 90_000],
        [90_000, 1],
        [300, 500],
        [40_000, 1 << 22],
        [5000, 1 << 31],
    ];
    for shape in shapes {
        for nnz in [0, 7, 30_000] {
            let x = random.coo::<f32, u32>(&shape, 2, nnz);
            let expected = reference(&x).unwrap();
            assert!(expected.is_coalesced());
            for simd in Simd::available() {
                let csr = with_threads(3, || cpu::coo_to_csr(simd, &x, shape).unwrap());
                assert!(csr == expected, "{shape:?} at {simd:?}");
            }
            assert!(coo_to_csr(&expected.to_coo().unwrap()).unwrap() == expected);
            assert!(coo_to_csr(&x.to_index::<u64>().unwrap()) == expected.to_index());
        }
    }
    let wide = random.coo::<f32, u64>(&[9, usize::MAX], 2, 99);
    assert_eq!(coo_to_csr(&wide), reference(&wide));
}

#[test]
fn dense_keys_add_up_in_stored_order_and_keep_a_negative_zero() {
    let x = Coo::<f32>::new(&[2, 2], 2, [1, 0, 1, 1, 0, 1, 0, 0], [1e9, -0.0, -1e9, 1.0]).unwrap();
    for simd in Simd::available() {
        let sorted =
            coalesce::cpu::sort_entries::<u32, _, _, _>(simd, &x, x.values(), Duplicates::Sum);
        let values =
            sorted.entries[sorted.buckets[0].entries.clone()].iter().map(|it| it.value.to_bits());
        assert_eq!(Vec::from_iter(values), [-0.0, 1.0].map(f32::to_bits));
    }
}

#[test]
fn threads_share_a_long_row() {
    let mut random = Random::new();
    for rows in [1, 2, 5] {
        let x = random.coo::<f32, u32>(&[rows, 1 << 20], 2, 100_000);
        assert!(with_threads(3, || coo_to_csr(&x)) == reference(&x));
    }
}

#[test]
fn entries_in_column_order_may_still_hold_duplicates() {
    let raw = Random::new().coo::<f32, u32>(&[30, 40], 2, 500);
    for (by_column, is_distinct) in [(reference(&raw), true), (raw.to_csr(), false)] {
        let by_column = by_column.unwrap().to_coo().unwrap();
        let indices = [by_column.indices_of(1), by_column.indices_of(0)].concat();
        let x = Coo::<f32>::new(&[40, 30], 2, indices, by_column.values()).unwrap();
        assert_eq!(coalesce::cpu::by_rows_alone(&x).is_some(), is_distinct);
        assert_eq!(coo_to_csr(&x), reference(&x));
        assert_eq!(coalesce::coalesce(&x), coalesce::reference(&x));
    }
}

#[test]
fn takes_hybrid_matrices_but_no_other_rank() {
    let mut random = Random::new();
    for sparse_dim in [0, 1] {
        let x = random.coo::<f32, u32>(&[4, 3], sparse_dim, 6);
        assert_eq!(coo_to_csr(&x), reference(&x));
    }
    let error = coo_to_csr(&random.coo::<f32, u32>(&[4, 3, 2], 2, 6)).unwrap_err();
    assert_eq!(error.to_string(), "CSR needs a matrix, but the shape is [4, 3, 2]");
}
