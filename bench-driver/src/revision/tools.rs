//! Running git and cargo.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::{Context, Result, ensure};

/// Runs a command, and returns what it printed.
pub(super) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program =
        Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = command.output().context(&program)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed. {}", complaint.trim());
    Ok(output.stdout)
}

/// For a command that prints one line.
pub(super) fn line(command: &mut Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(command)?).trim_end().to_owned())
}

pub(super) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // In a hook, these name the repository that runs it, and would hide a submodule's.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        git.env_remove(variable);
    }
    git.arg("-C").arg(folder);
    git
}

pub(super) fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
