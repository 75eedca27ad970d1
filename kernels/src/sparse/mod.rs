//! Sparse tensors. They live on the host, unless their last type parameter is a [`Gpu`](crate::cuda::Gpu).
//!
//! In every format, entries with the same coordinates add up. Constructors validate, so kernels can
//! rely on the invariants that each type states.
//!
//! Conversions keep duplicates and their order, and drop padding unless they say otherwise.

mod bands;
mod bcoo;
mod bcsr;
pub(crate) mod chunks;
mod common;
mod convert;
mod coo;
mod counts;
mod csr;
pub(crate) mod deal;
pub(crate) mod dots;
pub(crate) mod entries;
pub(crate) mod index;
pub(crate) mod keys;
mod layout;
pub(crate) mod offsets;
pub(crate) mod sort;
pub(crate) mod strips;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod view;

pub use bcoo::Bcoo;
pub use bcsr::Bcsr;
pub(crate) use common::densify;
pub(crate) use convert::CooBuilder;
pub use coo::Coo;
pub use csr::Csr;
pub use entries::SparseTensor;
pub(crate) use entries::sealed::Entries;
pub use index::Index;
pub use layout::{Layout, bcoo_layouts, bcsr_layouts, subsets};
pub(crate) use view::{CsrView, has_even_rows};
