//! The CUDA back end, on a GPU or on the stand-in driver of `tests/cuda-standin`.

mod backend;
mod cusparse;
mod dense;
mod elementwise;
mod faults;
mod launch;
mod memory;
mod merging;
mod nvrtc;
mod sparse;
mod stopwatch;
mod streams;
#[path = "../support/mod.rs"]
mod support;

use opbench::kernels::cuda::Gpu;
use opbench::kernels::{Element, Result, Scalar};
use support::{cards, test_name, tests};

/// Set in a process that runs one test with a broken driver, or a broken NVRTC.
const IN_CHILD: &str = "TEST_RUNS_IN_CHILD";

fn is_child() -> bool {
    std::env::var_os(IN_CHILD).is_some()
}

fn a_card() -> Result<(), String> {
    if is_child() { Ok(()) } else { cards::a_card() }
}

fn the_stand_in() -> Result<(), String> {
    if is_child() { Ok(()) } else { cards::the_stand_in() }
}

fn with_gpu(test: impl FnOnce(&Gpu) -> Result<()>) {
    Gpu::new(0).and_then(|gpu| test(&gpu)).unwrap_or_else(|error| panic!("{error}"));
}

fn main() -> std::process::ExitCode {
    // The tests share one stream, which some of them hold and time.
    support::run_tests(true)
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, expected: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(expected), "{expected:?} is not in {message:?}");
}

/// Names the first difference, as the arrays are too long to print.
#[track_caller]
fn assert_same<T: Element>(actual: &[T], expected: &[T], case: impl std::fmt::Debug) {
    assert_eq!(actual.len(), expected.len(), "lengths of {} {case:?}", T::DTYPE);
    for (at, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(actual, expected, "element {at} of {} {case:?}", T::DTYPE);
    }
}

struct Random(proptest::test_runner::TestRng);

impl Random {
    fn new() -> Self {
        let algorithm = proptest::test_runner::RngAlgorithm::XorShift;
        Self(proptest::test_runner::TestRng::deterministic_rng(algorithm))
    }

    fn below(&mut self, end: usize) -> usize {
        use proptest::prelude::*;
        self.0.next_u64() as usize % end
    }

    /// Integers from `low` to before `end`. Sums of small ones are exact in any order.
    fn values<T: Element>(&mut self, len: usize, low: i64, end: i64) -> Vec<T> {
        let mut value = || i128::from(low) + self.below((end - low) as usize) as i128;
        (0..len).map(|_| T::from_scalar(Scalar::Int(value()))).collect()
    }
}
