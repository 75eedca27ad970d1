//! The folder that stands for the root of the file system while a revision is built.
//!
//! No link in it leads out of it. So whatever the old build writes through a relative path stays in here.

use std::path::{Component, Path, PathBuf};

pub(super) struct Mirror {
    pub(super) folder: PathBuf,
    pub(super) repository: PathBuf,
    /// The repository, or the workspace if that holds it. The copy has all of this.
    pub(super) project: PathBuf,
}

impl Mirror {
    /// Where a path of the user's lies in the copy.
    pub(super) fn copy_of(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix("/").unwrap_or(path))
    }
}

/// The path without `..`, and with its links as they are.
pub(super) fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(result.pop()),
            part => result.push(part),
        }
    }
    result
}
