//! The harness behind `opbench`. Depend on that crate, not on this one.
//!
//! Each module below is a layer, and imports only from those before it. A case passes through them in that
//! order. No two files import each other. `tests/layers.rs` holds both rules.

#[cfg(not(unix))]
compile_error!(
    "opbench supervises its cases through Unix sockets and signals; on Windows, use WSL"
);

// Errors, seeds, units, catching panics, opening the GPU.
mod base;

// Machine code: reading it, moving it, and telling whether it has changed.
mod program;

// Values, lists of configs, the fuzzer, and their spelling.
mod params;

// Tensors of any type: held, generated, read and written.
mod tensor;

// Compares two tensors. Calls no contender.
pub mod check;

// Records, and their files.
mod results;

// The sampler and its statistics.
mod measure;

// From an attribute to an argument.
mod input;

// What the macros emit and bind to.
mod registry;

// Which cases run, with which options.
mod plan;

// Child processes and their messages.
mod ipc;

// A case's arguments, and the function or peer that runs on them.
mod contender;

// Checks, times and records one group. Workers and their supervisor.
mod run;

// From records to text and pages.
mod report;

// Flags, the console, output paths.
mod cli;

// Sweep, list, profile, compare, hunt, criterion; `main`.
mod modes;

pub use base::skip;
pub use input::{Input, Nesting, Source, Strided};
#[cfg(feature = "criterion")]
pub use modes::add_to_criterion;
pub use opbench_kernels::{Error, Result};
pub use params::{Config, Configs, Device, FromValue, Fuzzer, Sample, Value};
pub use tensor::{Data, Dense, Output, Pattern, Sparse, Values};

/// What generated code needs. None of it is a promise.
#[doc(hidden)]
pub mod __private {
    pub use inventory;
    pub use opbench_kernels::cuda::Gpu;
    pub use opbench_kernels::{Backend, DType, Element, Host, Result};

    pub use crate::base::skip;
    pub use crate::check::{Tolerance, comparer};
    pub use crate::cli::Target;
    pub use crate::input::{
        Arg, Attribute, AttributeKind, Key, PatternExpr, ValuesExpr, reference,
    };
    pub use crate::modes::main;
    pub use crate::params::{
        Axis, Binary, Column, Configs, Constraint, Device, Distribution, Expr, FuzzedParam, Fuzzer,
        Tuning, Unary, Value, kind, values_of,
    };
    pub use crate::registry::{
        Argument, Bound, CallableKind, FallibleKind, Function, Module, NamedReference, OnceKind,
        OtherKind, PlainKind, Readable, Role, SlotSets, Unreadable, ValueKind, Variant, as_set_up,
        has_variant, plain, returned_by, type_of, with_set_up,
    };
    pub use crate::results::Weakness;
    pub use crate::tensor::Values;
}
