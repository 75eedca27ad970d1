//! The folder through which a peer gets its inputs and gives its answers.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use opbench_runtime::protocol::Reply;
use tempfile::TempDir;

use crate::base::{Attempt, Cause, Context, Failure, Result};

/// Names the folder to use, in place of the temporary and the working folder.
const VARIABLE: &str = "OPBENCH_PEER_FOLDER";

pub(super) struct Exchange {
    /// In the order in which they are tried. Each is ours alone, and is made when it is first used.
    pub(super) folders: Vec<PathBuf>,
    current: Cell<usize>,
    /// Whether the peer has loaded a case, and so is known to see the current folder.
    is_seen: Cell<bool>,
}

impl Exchange {
    pub(super) fn new() -> Result<Self> {
        let named = std::env::var_os(VARIABLE).filter(|it| !it.is_empty());
        let parent = named.as_ref().map_or_else(std::env::temp_dir, PathBuf::from);
        let first = std::path::absolute(&parent)
            .and_then(|parent| fs::create_dir_all(&parent).map(|()| parent))
            .and_then(|parent| TempDir::with_prefix_in(".opbench-", parent))
            .context(format_args!("no folder for its files can be made in {}", parent.display()))?
            .keep();
        // A container seldom shares the temporary folder, and often the working folder.
        let working = std::env::current_dir().ok().filter(|_| named.is_none());
        let second = working.zip(first.file_name()).map(|(folder, name)| folder.join(name));
        let folders = [first].into_iter().chain(second).collect();
        Ok(Self { folders, current: Cell::new(0), is_seen: Cell::new(false) })
    }

    /// Says where a worker is to write the files.
    pub(super) fn folder(&self) -> Reply {
        Reply::Folder { path: self.folders[self.current.get()].clone() }
    }

    /// The peer's reply to a load, or another folder to write the files to if it could not see them.
    pub(super) fn after_load(&self, reply: Reply) -> Attempt<Reply> {
        if let Reply::Done {} = reply {
            self.is_seen.set(true);
            return Ok(reply);
        }
        match reply.into_failure() {
            failure if !self.seems_unseen(&failure) => Err(failure),
            _ if self.try_next_folder() => Ok(self.folder()),
            failure => Err(self.explain_unseen(failure)),
        }
    }

    /// Whether a load has failed as it would if the peer could not see the files.
    fn seems_unseen(&self, failure: &Failure) -> bool {
        let folder = self.folders[self.current.get()].to_string_lossy();
        let names_a_file = [&folder, "case.json"].iter().any(|it| failure.reason.contains(it));
        self.may_explain(failure) && names_a_file
    }

    fn may_explain(&self, failure: &Failure) -> bool {
        !self.is_seen.get() && matches!(failure.cause, Cause::Other | Cause::Signal(_))
    }

    /// Moves to the next folder. After the last it returns false, and the next case starts from the first.
    fn try_next_folder(&self) -> bool {
        let next = self.current.get() + 1;
        let is_usable = self.folders.get(next).is_some_and(|it| fs::create_dir_all(it).is_ok());
        self.current.set(if is_usable { next } else { 0 });
        is_usable
    }

    /// Adds the remedy to the failure of a peer that sees none of the folders.
    fn explain_unseen(&self, failure: Failure) -> Failure {
        let parents = self.folders.iter().filter_map(|it| it.parent()).map(Path::to_string_lossy);
        Cause::Other.with(format!(
            "the peer cannot read its files in {}; if it runs in a container, set {VARIABLE} to a folder that it sees under the same path. It said: {}",
            Vec::from_iter(parents).join(" or "),
            failure.reason
        ))
    }

    /// A peer may crash on a missing file, and then cannot say why.
    pub(super) fn explain_death(&self, failure: Failure) -> Failure {
        if !self.may_explain(&failure) {
            return failure;
        }
        Cause::Other.with(format!(
            "{}, before it had loaded any case. If it runs in a container, set {VARIABLE} to a folder that it sees under the same path",
            failure.reason
        ))
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        for folder in &self.folders {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
