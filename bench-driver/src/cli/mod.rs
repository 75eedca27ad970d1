//! Flags, the console, and the paths of outputs.

mod args;
mod combinations;
mod console;
mod exit;
mod flags;
mod json_files;
mod outputs;
mod parse;
mod progress;
mod replay;
mod sources;
mod value;

pub(crate) use args::Args;
pub(crate) use console::Console;
pub(crate) use exit::Exit;
pub(crate) use outputs::Outputs;
pub(crate) use parse::{flag_variables, help, parse_args};
pub(crate) use progress::ProgressLine;
pub(crate) use replay::{replay, replay_of_fault};
