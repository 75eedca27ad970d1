//! Checks of a kernel's answers, for ordinary tests.
//!
//! | Check | Passes if |
//! |---|---|
//! | [`close`] | two results hold the same elements, whatever their formats |
//! | [`equivalent`] | they also have the same format, types and indices |
//! | [`written`] | a kernel overwrites all of its output, the same way on each call |
//! | [`DenseOp::check`], [`DenseOp::check_paths`] | a result is that of the dense op on the dense arguments |
//! | [`DenseOp::check_jvp`], [`DenseOp::check_vjp`] | a derivative has the dense op's Jacobian |
//! | [`DenseOp::check_batching`] | a batched op equals the dense op on each member of the batch |
//!
//! Each returns an error that says how many elements differ, which is the worst, both of its values and the
//! [`Tolerance`]. Arguments and results are anything that implements [`Output`](crate::Output): any mix of
//! dense and sparse, real and complex, with several in a tuple.

mod align;
mod batching;
mod compare;
mod comparer;
mod dense_function;
mod dense_op;
mod differences;
mod from_data;
mod gradients;
mod leniency;
mod mismatch;
mod nudge;
mod results;
mod tolerance;

pub(crate) use align::{Positions, wide};
pub(crate) use compare::Judge;
#[doc(hidden)]
pub use comparer::{Comparer, comparer};
pub use dense_op::DenseOp;
pub(crate) use differences::{Deviation, Spacing};
pub use from_data::FromData;
pub(crate) use leniency::Leniency;
pub(crate) use nudge::{Nudge, tilt};
pub use results::{close, equivalent, written};
pub use tolerance::Tolerance;
pub(crate) use tolerance::{Extent, coarsest};
