//! The half of `opbench` that runs the user's kernels. Depend on that crate, not on this one.
//!
//! Each module below is a layer, and imports only from those before it. A case passes through them in that
//! order. No two files import each other. `tests/layers.rs` holds both rules. The hidden ones are for the driver.

#[cfg(not(unix))]
compile_error!(
    "opbench supervises its cases through Unix sockets and signals; on Windows, use WSL"
);

// Errors, seeds, units, catching panics, opening the GPU.
#[doc(hidden)]
pub mod base;

// Values, lists of configs, the fuzzer, and their spelling.
mod params;

// Tensors of any type: held, generated, read and written.
#[doc(hidden)]
pub mod tensor;

// Compares two tensors. Calls no contender.
pub mod check;

// The sampler and its statistics.
#[doc(hidden)]
pub mod measure;

// From an attribute to an argument.
mod input;

// What the macros emit and bind to.
mod registry;

// Which cases run, with which options.
#[doc(hidden)]
pub mod plan;

// The messages on the socket, and the processes at its ends.
#[doc(hidden)]
pub mod protocol;

// A case's arguments, and the function or peer that runs on them.
mod contender;

// Checks, times, audits and probes the cases of a request.
#[doc(hidden)]
pub mod worker;

pub use base::skip;
pub use input::{Input, Nesting, Source, Strided};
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
    pub use crate::input::{
        Arg, Attribute, AttributeKind, BorrowedArg, Chosen, ChosenForm, FormOf, Functions, Key,
        OwnArg, Packed, PatternExpr, PlainArg, TensorArg, ValuesExpr, arguments_of, reference,
    };
    pub use crate::params::listed::{
        BorrowedValue, Of, OwnOperand, OwnValue, PlainOperand, PlainValue,
    };
    pub use crate::params::{
        Axis, Binary, Column, Configs, Constraint, Device, Distribution, Expr, FuzzedParam, Fuzzer,
        Tuning, Unary, Value, kind, values_of,
    };
    pub use crate::registry::{
        Argument, Bound, CallableKind, FallibleKind, Function, Module, NamedReference, OnceKind,
        OtherKind, PlainKind, Readable, Role, SlotSets, Unreadable, ValueKind, Variant, Weakness,
        as_set_up, has_variant, plain, returned_by, type_of, with_set_up,
    };
    pub use crate::tensor::Values;
}
