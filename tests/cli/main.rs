//! The macros and the command line, through a real benchmark binary.
//!
//! A fixture with no tag is `short`, so it must pass: one test runs them all.

#[path = "../support/mod.rs"]
mod support;

mod arguments;
mod clusters;
mod comparing;
mod configs;
mod criterion_engine;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod explaining;
mod failures;
mod feeds;
mod gate;
mod inputs;
mod listed;
mod models;
mod modules;
mod overrides;
#[cfg(target_os = "linux")]
mod peers;
mod placement;
mod rare_faults;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod remains;
mod replay;
mod reports;
mod selection;
#[cfg(target_arch = "x86_64")]
mod simd;
mod survival;
mod threads;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod tiers;
mod times;
mod tuning;
mod workloads;

use std::process::ExitCode;

fn main() -> ExitCode {
    let Ok(filter) = std::env::var(criterion_engine::OWN_CRITERION) else { return support::main() };
    criterion_engine::own_main(&filter);
    ExitCode::SUCCESS
}
