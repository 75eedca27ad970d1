//! The harness of the tests that drive a real benchmark binary.
//!
//! A test target with `harness = false` holds `#[op_bench]` fixtures and test functions, lists the latter in
//! [`tests!`], and calls [`main`]. A test starts that same executable as the benchmark binary, through a
//! [`Sandbox`].
//!
//! ```ignore
//! #[op_bench(configs = { n in [4] })]
//! fn twice(n: usize) -> usize { 2 * n }
//!
//! fn a_case_is_checked() {
//!     let run = support::run("--op twice --check").exits(0);
//!     assert_eq!(run.case("twice/twice/n=4")["status"], "ok");
//! }
//!
//! support::tests![a_case_is_checked];
//! ```

#![allow(dead_code, unused_imports, reason = "each target uses a part")]

pub(crate) mod blocks;
pub(crate) mod cards;
mod harness;
mod sandbox;

use std::process::ExitCode;

pub(crate) use harness::*;
pub(crate) use sandbox::{Run, Sandbox, run};

/// Set where this executable is the benchmark binary. Its workers inherit it.
const AS_BENCHMARK: &str = "TEST_RUNS_AS_BENCHMARK";

mod benchmark {
    opbench::main!();

    pub(super) fn run() -> std::process::ExitCode {
        main()
    }
}

pub(crate) fn main() -> ExitCode {
    main_with(|| run_tests(false))
}

pub(crate) fn main_with(tests: fn() -> ExitCode) -> ExitCode {
    if std::env::var_os(AS_BENCHMARK).is_some() { benchmark::run() } else { tests() }
}
