//! The half of `opbench` that decides what to measure, and says what it means. Depend on that crate, not on this one.
//!
//! It is cold code: nothing here is timed, or touches a tensor's elements. Each module below is a layer, and
//! imports only from those before it. No two files import each other. `tests/layers.rs` holds both rules.

// The runtime's base, printing, and writing files safely.
mod base;

// Workers and peers as processes.
mod process;

// Programs, their machine code, and what a run leaves of them.
mod program;

// Building another revision.
mod revision;

// Records, and their files.
mod results;

// What a profile shows.
mod analysis;

// The engine that measures, and the evidence from which records are built.
mod experiment;

// From records to text and pages.
mod report;

// Flags, the console, output paths.
mod cli;

// Sweep, list, merge, profile, hunt, criterion; `main`.
mod modes;

#[cfg(feature = "criterion")]
pub use modes::add_to_criterion;
pub use modes::main;
pub use program::Target;
