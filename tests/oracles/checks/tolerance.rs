//! The tolerances of `close`.

use opbench_kernels::{Element, bf16, f16};
use opbench_runtime::Result;
use opbench_runtime::check::{DenseOp, Tolerance, close};

use crate::{fails, passes};

const DEFAULT: Tolerance = Tolerance::DEFAULT;

#[test]
fn each_type_has_its_default() {
    fn limit<T: Element>(rtol: f64) {
        let off_by = |error: f64| close([(1.0 + error).cast::<T>()], [T::ONE], DEFAULT);
        passes(off_by(0.7 * rtol), T::DTYPE);
        fails(off_by(1.3 * rtol), "the result: got");
    }
    limit::<bf16>(3e-2);
    limit::<f16>(4e-3);
    limit::<f32>(1e-4);
    limit::<opbench_kernels::Complex32>(1e-4);
    limit::<f64>(1e-10);
    fails(close(u64::MAX, u64::MAX - 1, DEFAULT), "they must be equal");
}

#[test]
fn given_tolerances_replace_the_default_and_zero_is_exact() -> Result<()> {
    close(1.01_f32, 1.0_f32, DEFAULT.rtol(0.02))?;
    close(0.01_f32, 0.0_f32, DEFAULT.atol(0.02))?;
    close(101, 100, DEFAULT.atol(1.0))?;
    fails(close(1.03_f32, 1.0_f32, DEFAULT.rtol(0.01).atol(0.01)), "tolerance 2.0e-2");
    for exact in [Tolerance::EXACT, DEFAULT.rtol(0.0), DEFAULT.atol(0.0)] {
        close(-0.0_f32, 0.0_f32, exact)?;
        fails(close(1.0 + f32::EPSILON, 1.0_f32, exact), "they must be equal");
    }
    Ok(())
}

#[test]
fn a_tolerance_that_is_no_size_is_an_error() {
    for bad in [f64::NAN, -1.0, f64::INFINITY] {
        fails(close(2.0, 1.0, DEFAULT.rtol(bad)), "finite and not negative");
        fails(close(1.0, 1.0, DEFAULT.atol(bad)), "finite and not negative");
    }
}

#[test]
fn special_values_equal_only_themselves() {
    let special = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 0.0];
    for (a, b) in special.iter().flat_map(|&a| special.map(|b| (a, b))) {
        assert_eq!(close(a, f64::from(b), DEFAULT).is_ok(), a.to_bits() == b.to_bits(), "{a}, {b}");
    }
}

#[test]
fn a_huge_element_hides_no_error_in_the_others() {
    fails(close([1e9_f32, 1.01], [1e9_f32, 1.0], DEFAULT), "the worst is at [1]");
    let copy = DenseOp::new(|x: Vec<f64>| x);
    fails(copy.check([1e9_f32, 1e-9, 1e-9], [1e9_f32, 1e-9, 1.01e-9]), "the worst is at [2]");
}
