//! Seeded generators of dense and sparse tensors.

pub(super) mod dense;
mod draw;
mod indices;
pub(super) mod pattern;
pub(super) mod rows;
pub(super) mod sparse;
pub(super) mod stress;
pub(super) mod values;
