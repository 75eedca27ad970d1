//! The files of a commit, and those of the working tree that git does not hold. The repository is only read.

use std::fs;
use std::path::{Path, PathBuf};

use super::mirror::Mirror;
use super::tools::{git, output, path_from};
use crate::base::{Context, Result};

/// How git lists a submodule in a tree.
const SUBMODULE: &[u8] = b"160000 commit ";

/// A commit of the repository or of one of its submodules.
pub(super) struct Tree {
    repository: PathBuf,
    commit: String,
    /// By the paths that they have in the working tree.
    pub(super) files: Vec<PathBuf>,
}

impl Tree {
    /// The commit, and then those of its submodules.
    pub(super) fn with_submodules(repository: &Path, commit: &str) -> Result<Vec<Self>> {
        let mut tree =
            Self { repository: repository.into(), commit: commit.into(), files: Vec::new() };
        let mut submodules = Vec::new();
        for entry in
            output(git(repository).args(["ls-tree", "-r", "-z", commit]))?.split(|&it| it == 0)
        {
            let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
            let path = repository.join(path_from(&entry[tab + 1..]));
            match entry[..tab].strip_prefix(SUBMODULE) {
                None => tree.files.push(path),
                // One that is not checked out had no part in this build either.
                Some(commit) if path.join(".git").exists() => {
                    let what =
                        format!("the submodule {}, which may need a `git fetch`", path.display());
                    submodules.extend(
                        Self::with_submodules(&path, &String::from_utf8_lossy(commit))
                            .context(what)?,
                    );
                }
                Some(_) => {}
            }
        }
        Ok([tree].into_iter().chain(submodules).collect())
    }

    /// Unlike `git archive`, a checkout keeps the files that are marked `export-ignore`.
    pub(super) fn check_out(&self, mirror: &Mirror) -> Result<()> {
        let copy = mirror.copy_of(&self.repository);
        fs::create_dir_all(&copy).context(copy.display())?;
        let index = tempfile::tempdir_in(&mirror.folder).context("a folder for an index")?;
        let with_index = |arguments: &[&str]| {
            let mut git = git(&self.repository);
            git.env("GIT_INDEX_FILE", index.path().join("index"))
                .args(["-c", "core.splitIndex=false"]);
            output(git.arg("--work-tree").arg(&copy).args(arguments)).map(drop)
        };
        with_index(&["read-tree", "--no-recurse-submodules", &self.commit])?;
        with_index(&["checkout-index", "--all"])
    }

    /// What git does not hold and a build may need, such as data, generated code and a lock file. Rust sources
    /// that git does not ignore are new work, and cargo would find a new target or member by itself.
    pub(super) fn untracked(&self) -> Result<Vec<PathBuf>> {
        let listed = |flags: &[&str]| -> Result<Vec<PathBuf>> {
            let mut git = git(&self.repository);
            let names =
                output(git.args(["ls-files", "--others", "--exclude-standard", "-z"]).args(flags))?;
            let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
            Ok(names
                .map(|it| self.repository.join(path_from(it.strip_suffix(b"/").unwrap_or(it))))
                .collect())
        };
        let is_rust =
            |path: &Path| path.ends_with("Cargo.toml") || path.extension() == Some("rs".as_ref());
        let files = listed(&[])?;
        let new_work = Vec::from_iter(files.iter().filter(|it| is_rust(it)));
        let mut untracked = listed(&["--ignored", "--directory"])?;
        for entry in listed(&["--directory"])? {
            if new_work.iter().any(|it| it.starts_with(&entry))
                && !entry.join("CACHEDIR.TAG").exists()
            {
                untracked.extend(
                    files.iter().filter(|it| it.starts_with(&entry) && !is_rust(it)).cloned(),
                );
            } else {
                untracked.push(entry);
            }
        }
        Ok(untracked)
    }
}
