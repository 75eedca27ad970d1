//! Writing the sources of a revision into a folder. The user's repository is only read.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use super::tools::{git, output, path_from};
use crate::base::{Context, Result};

/// How git lists a submodule in a tree.
const SUBMODULE: &[u8] = b"160000 commit ";

pub(super) struct Export<'a> {
    pub(super) repository: &'a Path,
    /// The folder that stands for the root of the file system.
    pub(super) mirror: &'a Path,
}

impl Export<'_> {
    /// Where a path of the user's lies in the copy.
    pub(super) fn copy_of(&self, path: &Path) -> PathBuf {
        self.mirror.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Returns the files that differ from those of the working tree. The others get the working tree's
    /// dates, so that cargo takes what was compiled from them for fresh.
    pub(super) fn write(&self, commit: &str, holds_workspace: bool) -> Result<Vec<PathBuf>> {
        self.mirror_surroundings().context("a folder for the sources")?;
        let mut changed = Vec::new();
        for file in self.check_out(self.repository, commit)? {
            let copy = self.copy_of(&file);
            if !copy.symlink_metadata().is_ok_and(|it| it.is_file()) {
                continue;
            }
            let is_same = is_same_file(&file, &copy);
            if holds_workspace && file.ends_with("Cargo.toml") {
                self.point_outside_paths_at_originals(&file).context(copy.display())?;
            }
            match is_same {
                true => copy_date(&file, &copy).context(copy.display())?,
                false => changed.push(file),
            }
        }
        Ok(changed)
    }

    /// Makes an empty folder for the repository, whose surroundings link to the real ones. So a path such
    /// as `../other` still resolves.
    fn mirror_surroundings(&self) -> io::Result<()> {
        fs::create_dir_all(self.copy_of(self.repository))?;
        for folder in self.repository.ancestors().skip(1) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                if !self.repository.starts_with(entry.path()) {
                    symlink(entry.path(), self.copy_of(&entry.path()))?;
                }
            }
        }
        Ok(())
    }

    /// Writes a commit with its submodules, and returns the paths that its files have in the working tree.
    /// Unlike `git archive`, a checkout keeps the files that are marked `export-ignore`.
    fn check_out(&self, repository: &Path, commit: &str) -> Result<Vec<PathBuf>> {
        let scratch = tempfile::tempdir().context("a folder for an index")?;
        let with_index = |arguments: &[&str]| {
            let mut git = git(repository);
            git.env("GIT_INDEX_FILE", scratch.path().join("index"));
            output(git.arg("--work-tree").arg(self.copy_of(repository)).args(arguments))
        };
        fs::create_dir_all(self.copy_of(repository)).context("a folder for the sources")?;
        with_index(&["read-tree", "--no-recurse-submodules", commit])?;
        with_index(&["checkout-index", "--all"])?;
        let mut files = Vec::new();
        for entry in
            output(git(repository).args(["ls-tree", "-r", "-z", commit]))?.split(|&it| it == 0)
        {
            let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else { continue };
            let path = repository.join(path_from(&entry[tab + 1..]));
            match entry[..tab].strip_prefix(SUBMODULE) {
                None => files.push(path),
                // One that is not checked out had no part in this build either.
                Some(commit) if path.join(".git").exists() => {
                    let what =
                        format!("the submodule {}, which may need a `git fetch`", path.display());
                    files.extend(
                        self.check_out(&path, &String::from_utf8_lossy(commit)).context(what)?,
                    );
                }
                Some(_) => {}
            }
        }
        self.add_untracked(repository)?;
        Ok(files)
    }

    /// Adds what git does not hold and a build may need, such as data and a lock file. Rust sources are left
    /// out, since cargo would find a new target or a new member by itself.
    fn add_untracked(&self, repository: &Path) -> Result<()> {
        let is_rust =
            |path: &Path| path.ends_with("Cargo.toml") || path.extension() == Some("rs".as_ref());
        let listed = output(git(repository).args(["ls-files", "--others", "--directory", "-z"]))?;
        for name in listed.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let path = repository.join(path_from(name.strip_suffix(b"/").unwrap_or(name)));
            let mut inside = fs::read_dir(&path).into_iter().flatten().flatten();
            if is_rust(&path)
                || inside.any(|it| is_rust(&it.path()))
                || self.mirror.starts_with(&path)
            {
                continue;
            }
            // These fail where the revision has the file itself, or lacks its folder.
            let copy = self.copy_of(&path);
            if !path.ends_with("Cargo.lock") {
                let _ = symlink(&path, copy);
            } else if !copy.exists() {
                let _ = fs::copy(&path, copy);
            }
        }
        Ok(())
    }

    /// Cargo knows a package by its path. Through a link it would be another, and would be compiled again.
    fn point_outside_paths_at_originals(&self, manifest: &Path) -> io::Result<()> {
        let copy = self.copy_of(manifest);
        let mut text = fs::read_to_string(&copy)?;
        let original = text.clone();
        for relative in original.split(['"', '\'']).filter(|it| it.starts_with("..")) {
            let path = normalized(&manifest.with_file_name(relative));
            if !path.starts_with(self.repository) && path.join("Cargo.toml").exists() {
                let quoted = serde_json::to_string(&path).map_err(io::Error::other)?;
                text = text
                    .replace(&format!("\"{relative}\""), &quoted)
                    .replace(&format!("'{relative}'"), &quoted);
            }
        }
        fs::write(copy, text)
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let len = |path: &Path| path.metadata().map(|it| it.len()).ok();
    len(a) == len(b) && fs::read(a).is_ok_and(|a| fs::read(b).is_ok_and(|b| a == b))
}

pub(super) fn copy_date(from: &Path, to: &Path) -> io::Result<()> {
    File::open(to)?.set_modified(from.metadata()?.modified()?)
}

/// The path without `..`, and with its links as they are.
fn normalized(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(result.pop()),
            part => result.push(part),
        }
    }
    result
}
