//! The copies of a program that differ only in where their code lies.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::code::Code;
use crate::base::{Context, Result};

/// A linker starts each function at a multiple of 16 bytes, and the processor fetches lines of 64. So this
/// many placements in a row put every function at each place in a line that it could get.
pub(crate) const CYCLE: usize = 4;
const PLACEMENTS: usize = 4 * CYCLE;
/// Each placement lies 16 bytes further into a line than the last, and all together they span a page.
const STEP: u64 = 16 + 256;
const PREFIX: &str = ".opbench-placement-";

/// A program is read, and a copy of it written, only when that is first needed.
pub(crate) struct Placements {
    pub(crate) original: PathBuf,
    code: OnceCell<Result<Code>>,
    copies: [OnceCell<Result<TemporaryProgram>>; PLACEMENTS],
}

impl Placements {
    pub(crate) fn of(original: PathBuf) -> Self {
        Self { original, code: OnceCell::new(), copies: Default::default() }
    }

    pub(crate) fn code(&self) -> Result<&Code> {
        self.code.get_or_init(|| Code::read(&self.original)).as_ref().map_err(Clone::clone)
    }

    /// The program in this placement. The numbers wrap around, and 0 is placed as the original is.
    pub(crate) fn path(&self, placement: usize) -> Result<&Path> {
        let placement = placement % PLACEMENTS;
        let copy = self.copies[placement].get_or_init(|| {
            let bytes = self.code()?.moved(placement as u64 * STEP)?;
            // Beside the original, the copy finds the same libraries and files.
            let beside = self.original.parent().unwrap_or(Path::new("."));
            let write = |folder: &Path| TemporaryProgram::write(&bytes, folder, &self.original);
            write(beside)
                .or_else(|_| write(&std::env::temp_dir()))
                .context("a copy cannot be written")
        });
        Ok(&copy.as_ref().map_err(Clone::clone)?.path)
    }
}

struct TemporaryProgram {
    path: TempPath,
    /// Tells other runs that the file is in use.
    _lock: File,
}

impl TemporaryProgram {
    fn write(bytes: &[u8], folder: &Path, original: &Path) -> io::Result<Self> {
        remove_abandoned(folder)?;
        let name = OsString::from_iter(["-".as_ref(), original.file_name().unwrap_or_default()]);
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).suffix(&name).permissions(Permissions::from_mode(0o700));
        let mut file = builder.tempfile_in(folder)?;
        // A file that is open for writing cannot be run, so the lock has a handle of its own.
        let lock = File::open(&file)?;
        lock.lock_shared()?;
        file.write_all(bytes)?;
        Ok(Self { path: file.into_temp_path(), _lock: lock })
    }
}

/// Removes the copies that interrupted runs have left. An empty one may be about to be locked.
fn remove_abandoned(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| it.len() > 0)
            && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}
