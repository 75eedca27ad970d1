//! Flags, the console, and the paths of outputs.

mod args;
mod console;
mod exit;
mod outputs;
mod target;

pub(crate) use args::Args;
pub(crate) use console::{Console, progress_bar, say, warn};
pub(crate) use exit::Exit;
pub(crate) use outputs::Outputs;
pub use target::Target;
