//! GGUF, the format of llama.cpp's models. The crates for it allocate what a header claims, or bring a whole
//! inference library.

mod blocks;
mod file;
mod header;

pub(crate) use blocks::BlockType;
pub(crate) use file::{Gguf, StoredBlocks};
pub(crate) use header::StoredTensor;
