//! A program's file, as it was when the run began. A build may replace it at any moment.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::base::{Context, Result, ensure};

pub(crate) struct Executable {
    pub(crate) path: PathBuf,
    file: File,
    stamp: Stamp,
}

/// Changes whenever the file is replaced or written to.
pub(super) type Stamp = (u64, u64, u64, i64, i64);

pub(super) fn stamp(file: Metadata) -> Stamp {
    (file.dev(), file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

impl Executable {
    pub(crate) fn this() -> Result<Self> {
        let path = std::env::current_exe().context("the path of this program")?;
        // This is the running program, whatever the path leads to by now.
        let file = File::open("/proc/self/exe").or_else(|_| File::open(&path));
        Self::new(path, file)
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::new(std::path::absolute(path).context(path.display())?, File::open(path))
    }

    fn new(path: PathBuf, file: io::Result<File>) -> Result<Self> {
        let file = file.context(path.display())?;
        Ok(Self { stamp: stamp(file.metadata().context(path.display())?), path, file })
    }

    pub(crate) fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// Whether its path still leads to it.
    pub(super) fn is_in_place(&self) -> bool {
        self.path.metadata().is_ok_and(|it| stamp(it) == self.stamp)
    }

    /// Its size, and the time at which it was written.
    pub(crate) fn version(&self) -> (u64, i64, i64) {
        let (_, _, len, seconds, nanoseconds) = self.stamp;
        (len, seconds, nanoseconds)
    }

    pub(crate) fn bytes(&self) -> Result<Vec<u8>> {
        let (_, _, len, ..) = self.stamp;
        let mut bytes = vec![0; len as usize];
        let outcome = self.file.read_exact_at(&mut bytes, 0);
        let is_whole = self.file.metadata().is_ok_and(|it| stamp(it) == self.stamp);
        ensure!(is_whole, "{} was overwritten during the run", self.path.display());
        outcome.map(|()| bytes).context(self.path.display())
    }
}

/// Writes a file that can be run, and the folders that it lacks.
pub(crate) fn write_program(path: &Path, bytes: &[u8]) -> Result<()> {
    use std::io::Write;
    use std::os::unix::fs::OpenOptionsExt;
    std::fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| {
            File::options().write(true).create_new(true).mode(0o755).open(path)?.write_all(bytes)
        })
        .context(format_args!("cannot write {}", path.display()))
}
