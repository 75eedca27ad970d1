//! Reading and writing tensors in the formats of the field. See docs/reference/files.md.

mod archive;
pub(super) mod by_extension;
mod checkpoint;
pub(super) mod containers;
mod contents;
mod convert;
pub(super) mod gguf;
mod matrix_market;
mod members;
mod npy;
mod npz;
mod scipy;
mod smtx;
mod tarball;
#[cfg(test)]
mod tests;
mod text;
mod validation;
