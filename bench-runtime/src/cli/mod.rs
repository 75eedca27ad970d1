//! Flags, the console, and the paths of outputs.

mod args;
mod console;
mod exit;
mod flags;
mod json_files;
mod outputs;
mod parse;
mod progress;
mod sources;
mod target;
mod value;

pub(crate) use args::Args;
pub(crate) use console::{Console, say, tell, warn};
pub(crate) use exit::Exit;
pub(crate) use outputs::Outputs;
pub(crate) use parse::{flag_variables, help, parse_args};
pub(crate) use progress::ProgressLine;
pub use target::Target;
