//! Reading and writing tensors in the formats of the field. See docs/files.md.

mod archive;
pub(super) mod by_extension;
mod contents;
mod convert;
mod matrix_market;
mod npy;
mod npz;
mod scipy;
mod smtx;
#[cfg(test)]
mod tests;
mod text;
mod validation;
