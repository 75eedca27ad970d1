//! Tensors whose element type is known only at run time: held, generated, read and written.
//!
//! Generators, checks and files work on these, so they are compiled once and not in every user's crate.

mod array;
mod data;
mod files;
mod generate;
mod info;
mod output;
mod sparse;
mod storage;
mod typed;

pub(crate) use array::{
    Array, ends_of, has_short_range, is_narrow, product, with_dtype, with_element_types,
};
pub use data::Data;
pub(crate) use data::Part;
pub(crate) use files::by_extension::{read_tensor, read_with_notes, write_tensor};
pub(crate) use files::containers::{MemberPath, stored_blocks};
pub(crate) use files::gguf::{BlockType, Gguf, StoredBlocks, StoredTensor};
pub use generate::dense::Dense;
pub use generate::pattern::Pattern;
pub(crate) use generate::rows::Rows;
pub use generate::sparse::Sparse;
pub(crate) use generate::sparse::{Amount, EntryOrder};
pub(crate) use generate::stress::{Freedom, Stress};
pub use generate::values::Values;
pub(crate) use generate::values::{Flavor, poison, poisoned};
pub use info::{SparseInfo, TensorInfo, inputs_identity};
pub use output::Output;
pub use sparse::Format;
pub(crate) use sparse::SparseArray;
pub(crate) use storage::{SparseTensor, Storage};
pub(crate) use typed::FromPart;
