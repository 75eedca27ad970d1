//! What every format's reader is given.

use std::fs::{self, File};
use std::io::{self, BufRead};
use std::path::Path;

use opbench_kernels::DType;

use crate::base::{Error, Result, ensure, invalid};

/// No deflate stream unpacks to more than this many times its size.
pub(super) const MAX_DEFLATE_RATIO: u64 = 1032;

/// The types to read a file as.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    /// `None` keeps the file's own.
    pub(super) dtype: Option<DType>,
    pub(super) index: DType,
}

/// A file's unpacked contents.
pub(crate) struct Contents<'a> {
    pub(super) reader: &'a mut dyn BufRead,
    /// Headers that claim more than this are refused before anything is allocated.
    pub(super) max_bytes: u64,
    /// What the user should know of a file that could be read.
    pub(super) notes: &'a mut Vec<String>,
}

pub(super) fn open(path: &Path) -> Result<File> {
    // This comes first because opening a pipe would wait for a writer.
    let metadata =
        fs::metadata(path).map_err(|error| match (path.read_link(), std::path::absolute(path)) {
            (Ok(target), _) => invalid!("it is a link to {}: {error}", target.display()),
            // Cargo runs a benchmark in its package's folder, which need not be where the path was typed.
            (_, Ok(whole)) if whole != path => {
                invalid!("{error}; its whole path is {}", whole.display())
            }
            _ => io_error(error),
        });
    ensure!(metadata?.is_file(), "this is not a file");
    File::open(path).map_err(io_error)
}

pub(super) fn io_error(error: io::Error) -> Error {
    invalid!("{error}")
}
