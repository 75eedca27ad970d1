//! The CUDA back end, on a GPU or on the stand-in driver of `tests/cuda-standin`.

#[cfg(feature = "cusparse")]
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

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use opbench_kernels::cuda::{Card, Gpu};
use opbench_kernels::{Element, Result, Scalar};

/// Runs a test on the GPU, or says that it was skipped.
fn with_gpu(test: impl FnOnce(&Gpu) -> Result<()>) {
    // The tests share one stream, which some of them hold and time.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    match Card::find(0) {
        // A card that is there but busy is a failure.
        Ok(_) => Gpu::new(0).and_then(|gpu| test(&gpu)).unwrap_or_else(|error| panic!("{error}")),
        Err(error) if std::env::var_os("OPBENCH_TEST_CUDA").is_some() => panic!("{error}"),
        Err(error) => say_skipped(error),
    }
}

fn say_skipped(reason: impl std::fmt::Display) {
    let line = format!("skipped {}: {reason}\n", test_name());
    // Unlike `eprintln!`, this is not captured.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

fn test_name() -> String {
    std::thread::current().name().expect("a test's thread has its name").to_owned()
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
