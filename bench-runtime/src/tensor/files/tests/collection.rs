use std::path::PathBuf;

use opbench_kernels::{Complex64, DType};
use serde::Deserialize;

use crate::tensor::files::by_extension::read_tensor;

/// SciPy's reading, with duplicates summed and zeros dropped.
#[derive(Deserialize)]
struct Expected {
    shape: [usize; 2],
    nonzeros: usize,
    /// Of `value * (row + 1) * (2 * col + 3)`.
    weighted_sum: [f64; 2],
    complex: bool,
}

#[test]
#[ignore = "needs OPBENCH_TEST_MATRICES"]
fn public_matrices_read_as_in_scipy() {
    let folder = PathBuf::from(
        std::env::var_os("OPBENCH_TEST_MATRICES").expect("OPBENCH_TEST_MATRICES is set"),
    );
    let listing = std::fs::read(folder.join("expected.json")).unwrap();
    let listing: indexmap::IndexMap<String, Expected> = serde_json::from_slice(&listing).unwrap();
    let pattern = format!("{}/**/*.mtx*", glob::Pattern::escape(folder.to_str().unwrap()));
    assert!(!listing.is_empty());
    assert_eq!(glob::glob(&pattern).unwrap().count(), listing.len(), "every file must be listed");

    for (name, expected) in listing {
        let matrix =
            read_tensor(&folder.join(&name), None, DType::U32).unwrap().into_dense().unwrap();
        assert_eq!(matrix.shape, expected.shape, "{name}");
        assert_eq!(matrix.dtype.is_complex(), expected.complex, "{name}");
        let (mut nonzeros, mut sum, mut scale) = (0, Complex64::ZERO, 0.0);
        for at in 0..matrix.len() {
            let (row, col) = (at / expected.shape[1], at % expected.shape[1]);
            let term = matrix.get(at).to_complex() * ((row + 1) * (2 * col + 3)) as f64;
            nonzeros += usize::from(term != Complex64::ZERO);
            sum += term;
            scale += term.l1_norm();
        }
        assert_eq!(nonzeros, expected.nonzeros, "{name}");
        let [re, im] = expected.weighted_sum;
        assert!((sum - Complex64::new(re, im)).l1_norm() <= 1e-12 * scale, "{name}: {sum}");
    }
}
