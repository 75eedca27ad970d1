use super::*;
use crate::sparse::testing::{Random, for_layouts, with_threads};
use crate::{Buffer, f16};

#[test]
fn small_tensors_keep_their_dense_form() {
    for_layouts(|random, shape, layout, nnz| {
        let x = random.coo::<f32, u32>(shape, layout.n_batch + layout.n_sparse, nnz);
        assert_eq!(coalesce(&x), reference(&x));
        assert_eq!(coalesce(&x).to_dense(), x.to_dense());
    });
}

#[test]
fn keys_of_every_length_sort() {
    const BILLION: usize = 1_000_000_000;
    let mut random = Random::new();
    for (shape, sparse_dim) in [
        (&[3][..], 1),
        (&[1, 1], 2),
        (&[700, 900], 2),
        (&[300, 1, 70, 3], 3),
        (&[1 << 18, 1 << 18], 2),
        (&[BILLION; 2], 2),
        (&[1, u32::MAX as usize, u32::MAX as usize], 3),
        (&[BILLION; 3], 3),
    ] {
        for nnz in [40, 500, 30_000] {
            let x = random.coo::<f32, u32>(shape, sparse_dim, nnz);
            let expected = reference(&x);
            for simd in Simd::available() {
                assert!(with_threads(3, || *cpu::coalesce(simd, &x) == expected), "{shape:?}");
            }
        }
    }
    for shape in [&[usize::MAX][..], &[usize::MAX; 2]] {
        let x = random.coo::<i64, u64>(shape, shape.len(), 300);
        assert_eq!(coalesce(&x), reference(&x));
    }
}

#[test]
fn keys_that_cluster_sort() {
    let mut random = Random::new();
    for size in [1 << 13, 1 << 20, 1 << 30] {
        for nnz in [13, 100, 5000] {
            let indices = (0..nnz).map(|_| (random.below(3) * size / 3 + random.below(200)) as u32);
            let x =
                Coo::<f32>::new(&[size], 1, Vec::from_iter(indices), random.values(nnz)).unwrap();
            for simd in Simd::available() {
                assert!(*cpu::coalesce(simd, &x) == reference(&x), "{nnz} of {size} at {simd:?}");
            }
        }
    }
}

#[test]
fn duplicates_add_in_stored_order_at_any_thread_count() {
    let mut random = Random::new();
    for shape in [&[40, 50][..], &[40, 50, 2]] {
        let mut x = random.coo::<f32, u32>(shape, 2, 50_000);
        x.values_mut().iter_mut().for_each(|value| *value = 1.0 / (1 + random.below(999)) as f32);
        for threads in [1, 2, 5] {
            assert_eq!(with_threads(threads, || coalesce(&x)).to_dense(), x.to_dense());
        }
    }
}

#[test]
fn half_floats_add_in_f32() {
    for block in [1, 2] {
        let x = Coo::<f16>::new(&[1, block], 1, Buffer::zeros(4096), vec![f16::ONE; 4096 * block]);
        assert_eq!(coalesce(&x.unwrap()).values()[0].to_f32(), 4096.0);
    }
}
