//! Benchmarks for tensor operators. Describe an op once, and `cargo bench` builds its inputs, checks the
//! answer of each implementation, and times them against each other on the CPU or with CUDA.
//!
//! ```
//! use opbench::prelude::*;
//!
//! #[op_bench(configs = { n in [1000, 1 << 20] })]
//! mod max {
//!     #[op_bench(baseline)]
//!     fn by_index(#[dense(n)] x: &[i32]) -> i32 {
//!         x[(0..x.len()).max_by_key(|&at| x[at]).unwrap()]
//!     }
//!
//!     #[op_bench]
//!     fn folded(x: &[i32]) -> i32 {
//!         x.iter().fold(i32::MIN, |best, &value| best.max(value))
//!     }
//! }
//!
//! opbench::main!();
//! ```
//!
//! Put that in `benches/ops.rs`. The package's README has the lines for `Cargo.toml`.
//!
//! | To | See |
//! |---|---|
//! | Register an op or a function, and declare its inputs | [`op_bench`] |
//! | Name a list of configs, or a space to draw them from | [`configs!`], [`fuzzed_params!`], [`presets`] |
//! | Take or return a type of your own | [`Input`], [`Output`] |
//! | Check a kernel in an ordinary test | [`check`] |
//! | Generate tensors in a program | [`Dense`], [`Sparse`], [`Values`] |
//! | Use the tensors, the GPU and the tuned ops | [`kernels`] |
//! | Select, compare and report | `cargo bench -- --help` |
//!
//! The package's `docs/` folder has the whole manual, from `starting/tutorial.md` on.
//!
//! | Feature | Adds |
//! |---|---|
//! | `criterion` | `--criterion` and `add_to_criterion` |
//! | `cusparse` | cuSPARSE plans, as rivals for sparse CUDA kernels |
//! | `faer` | faer, as a rival in this package's own suites |

// Generated code names the crate, also where it is expanded in here.
extern crate self as opbench;

pub mod presets;

#[cfg(feature = "criterion")]
pub use opbench_driver::add_to_criterion;
/// Tensors, devices and tuned ops.
#[doc(inline)]
pub use opbench_kernels as kernels;
/// Declares named lists of configs, as constants of type [`Configs`].
///
/// Commas form a product, `(a, b) in [...]` gives rows, `+` joins lists and `*` crosses them.
///
/// ```
/// opbench::configs! {
///     pub SQUARE { (rows, cols) in [(64, 64), (512, 512)] }
///     TALL { rows in pow2(1024..=4096), cols in [8] }
///     pub ALL = (SQUARE + TALL) * { transposed in [false, true] };
/// }
/// # assert_eq!(ALL.list(0, "op", 0).unwrap().len(), 10);
/// ```
pub use opbench_macros::configs;
#[doc(hidden)]
pub use opbench_macros::enabled_features as __enabled_features;
/// Declares spaces of configs to draw from, as constants of type [`Fuzzer`].
///
/// A parameter comes from `uniform`, `loguniform`, `pow2` or `smooth` of a range, from a weighted choice,
/// or from a formula of other parameters. A draw that breaks a `where` is made again, but a `strict`
/// parameter keeps its branch. See also the [`presets`].
///
/// ```
/// opbench::fuzzed_params! {
///     pub RAGGED {
///         rows in loguniform(16..=4096),
///         strict cols in { pow2(16..=4096) => 0.9, rows => 0.1 },
///         where rows * cols <= 1 << 20,
///     }
/// }
///
/// let config = RAGGED.draw(0, "op", 0)?.config;
/// assert!(config.get::<usize>("rows")? * config.get::<usize>("cols")? <= 1 << 20);
/// # Ok::<(), opbench::Error>(())
/// ```
pub use opbench_macros::fuzzed_params;
/// Declares an op as a module, and each of its rivals, with one case for each config and element type. What
/// the module's attribute and first function describe, its other functions inherit.
///
/// An argument with no attribute is the parameter of that name. `#[dense]`, `#[sparse]`, `#[file]` and
/// `#[input]` describe inputs, `#[out]` an output, and `#[scratch]` memory that is no part of the answer.
/// `#[packed(pack, unpack)]` takes a tensor as quantized blocks. A function outside a module is an op by itself.
///
/// The keys are `configs`, `tags`, `types`, `formats`, `tune`, `op`, `name`, `baseline`, `check`, `rtol`, `atol`, `norm_rtol`,
/// `compare`, `exempt`, `flops`, `bytes`, `samples`, `rotate` and `backward_of`. The package's `docs/reference/dsl.md`
/// is the full reference.
///
/// ```
/// use opbench::prelude::*;
///
/// #[op_bench(configs = { n in [1 << 10, 1 << 20], scale in [0.5] }, tags = ["short"], flops = n)]
/// mod scale {
///     #[op_bench]
///     fn looped(scale: f32, #[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
///         y.iter_mut().zip(x).for_each(|(y, x)| *y = scale * x);
///     }
/// }
/// ```
pub use opbench_macros::op_bench;
#[doc(inline)]
pub use opbench_runtime::{
    Config, Configs, Data, Dense, Device, Error, FromValue, Fuzzer, Input, Nesting, Output,
    Pattern, Result, Sample, Source, Sparse, Strided, Value, Values, check, skip,
};

/// What generated code needs. None of it is a promise.
#[doc(hidden)]
pub mod __private {
    pub use opbench_driver::{Target, main};
    pub use opbench_macros::join_op;
    pub use opbench_runtime::__private::*;
}

/// All that a benchmark file usually names.
pub mod prelude {
    pub use opbench_kernels::cuda::{CudaKernel, CudaSlice, Gpu, LaunchConfig};
    pub use opbench_kernels::ndarray::{
        ArrayView1, ArrayView2, ArrayView3, ArrayViewD, ArrayViewMut1, ArrayViewMut2,
        ArrayViewMut3, ArrayViewMutD,
    };
    pub use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Layout, bcoo_layouts, bcsr_layouts};
    pub use opbench_kernels::{
        Backend, Complex32, Complex64, Element, F8E4M3, F8E5M2, Tensor, bf16, f16,
    };

    pub use crate::{Device, Values, configs, fuzzed_params, op_bench};
}

/// Defines `main`, which runs the registered benchmarks as the command line asks.
#[macro_export]
macro_rules! main {
    () => {
        fn main() -> ::std::process::ExitCode {
            $crate::__private::main($crate::__private::Target {
                package: ::core::option_env!("CARGO_PKG_NAME"),
                crate_name: ::core::option_env!("CARGO_CRATE_NAME"),
                is_binary: ::core::option_env!("CARGO_BIN_NAME").is_some(),
                manifest_dir: ::core::option_env!("CARGO_MANIFEST_DIR"),
                file: ::core::file!(),
                features: $crate::__enabled_features!(),
            })
        }
    };
}
