//! Starting a revision's target folder from what cargo has compiled for this build.
//!
//! The two cannot share a folder. Cargo would give a revision's packages the same file names as the user's,
//! and would later take the revision's code for the user's own.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::export::{Export, copy_date};
use super::recipe::profile_folder;

pub(super) struct Reuse<'a> {
    pub(super) export: &'a Export<'a>,
    /// The folder of the workspace, from which the compiler's paths start.
    pub(super) workspace: &'a Path,
    /// The files of the working tree that differ in the revision.
    pub(super) changed: &'a [PathBuf],
}

impl Reuse<'_> {
    /// Fills the target folder `into`. A program that lies outside cargo's folders has nothing to give.
    pub(super) fn fill(&self, into: &Path) -> io::Result<()> {
        let program = std::env::current_exe()?;
        let Some(folder) = profile_folder(&program) else { return Ok(()) };
        let (Some(profile), Some(parent)) = (folder.file_name(), folder.parent()) else {
            return Ok(());
        };
        if !parent.ends_with(env!("BUILT_FOR")) {
            return self.copy_folder(folder, &into.join(profile));
        }
        // With `--target`, macros and build scripts have a folder of their own.
        self.copy_folder(&parent.with_file_name(profile), &into.join(profile))?;
        self.copy_folder(folder, &into.join(env!("BUILT_FOR")).join(profile))
    }

    fn copy_folder(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let (entry, kind) = entry.and_then(|it| Ok((it.path(), it.file_type()?)))?;
            let copy = to.join(entry.file_name().unwrap_or_default());
            if kind.is_symlink() {
                std::os::unix::fs::symlink(fs::read_link(&entry)?, copy)?;
            } else if kind.is_file() {
                self.copy_file(&entry, &copy)?;
            } else if kind.is_dir() && !self.is_of_no_use(&entry) {
                self.copy_folder(&entry, &copy)?;
            }
        }
        Ok(())
    }

    fn is_of_no_use(&self, folder: &Path) -> bool {
        let is_in_profile = folder.with_file_name("build").is_dir();
        is_in_profile && (folder.ends_with("incremental") || folder.ends_with("examples"))
    }

    fn copy_file(&self, from: &Path, to: &Path) -> io::Result<()> {
        let is_in_deps = from.parent().is_some_and(|folder| folder.ends_with("deps"));
        match from.extension().and_then(|it| it.to_str()) {
            // Programs are large, and none is a dependency.
            None if is_in_deps => return Ok(()),
            None if from.ends_with("output") && self.watches_a_changed_file(from) => return Ok(()),
            // The compiler replaces these and never writes into them, so the two folders can share them.
            Some("rlib" | "rmeta" | "so" | "dylib") if fs::hard_link(from, to).is_ok() => {
                return Ok(());
            }
            Some("d") => self.outdate_if_changed(from)?,
            _ => {}
        }
        fs::copy(from, to)?;
        copy_date(from, to)
    }

    /// Cargo remembers a source from outside its package by its full path, and so would not look at the copy.
    fn outdate_if_changed(&self, list: &Path) -> io::Result<()> {
        let text = String::from_utf8_lossy(&fs::read(list)?).replace("\\ ", " ");
        // The compiler's list ends with a line `SOURCE:` for each source, the crate's root first.
        let sources = text.lines().filter_map(|line| line.strip_suffix(':'));
        let sources = Vec::from_iter(sources.map(|source| self.workspace.join(source)));
        let Some(root) = sources.first().filter(|it| it.starts_with(self.export.repository)) else {
            return Ok(());
        };
        let copy = self.export.copy_of(root);
        let is_copied = copy.canonicalize().is_ok_and(|it| it.starts_with(self.export.mirror));
        if is_copied && sources.iter().any(|source| self.is_changed(source)) {
            File::open(copy)?.set_modified(SystemTime::now())?;
        }
        Ok(())
    }

    /// Whether a build script's output names such a source.
    fn watches_a_changed_file(&self, output: &Path) -> bool {
        let text = fs::read_to_string(output).unwrap_or_default();
        let watched = text.lines().filter_map(|line| line.split_once("rerun-if-changed="));
        watched
            .map(|(_, path)| Path::new(path))
            .any(|path| path.is_absolute() && self.is_changed(path))
    }

    fn is_changed(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.changed.iter().any(|it| it.starts_with(&path)))
    }
}
