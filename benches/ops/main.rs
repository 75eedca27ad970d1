//! The built-in suites, a file for each op. `docs/reference/kernels.md` lists their tags.
//!
//! In every op our kernel is the contender `opbench`, and the baseline is an independent implementation.

mod backward;
mod cat;
mod coalesce;
mod common;
mod coo_to_csr;
mod dot_general;
mod elementwise;
mod histogram;
mod prepared;
mod sddmm;
mod sparse_add;
mod sparse_cat;
mod spmm;
mod spmv;
mod to_dense;
#[cfg(feature = "faer")]
mod with_faer;
mod with_sprs;

opbench::main!();
