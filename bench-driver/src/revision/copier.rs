//! Copying what a revision needs beside its own files, within a limit.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::mirror::{Mirror, normalized};
use crate::base::{Context, Result, join, readable_size};

/// The limits of one file or folder, and of all together.
const MOST_BYTES: u64 = 256 << 20;
const MOST_FILES: usize = 20_000;
const MOST_BYTES_IN_ALL: u64 = 1 << 30;

pub(super) struct Copier<'a> {
    mirror: &'a Mirror,
    /// These are not copied: the revision has its own, or they have been seen to.
    settled: HashSet<PathBuf>,
    bytes: u64,
    too_large: Vec<PathBuf>,
    /// The files whose copies were missing or out of date.
    pub(super) written: Vec<PathBuf>,
}

impl<'a> Copier<'a> {
    pub(super) fn new(mirror: &'a Mirror, settled: HashSet<PathBuf>) -> Self {
        Self { mirror, settled, bytes: 0, too_large: Vec::new(), written: Vec::new() }
    }

    /// Brings the copy of a file or a folder up to date, unless it is too large.
    pub(super) fn copy(&mut self, path: &Path) -> Result<()> {
        let Some(files) = self.files_within_limits(path) else {
            self.too_large.push(path.to_owned());
            return Ok(());
        };
        for (file, metadata) in files {
            if !self.settled.insert(file.clone()) || self.lies_behind_a_link(&file) {
                continue;
            }
            if metadata.is_symlink() {
                self.link(&file, &fs::read_link(&file).context(file.display())?)?;
            } else if self
                .copy_file(&file, &metadata)
                .context(format_args!("copying {}", file.display()))?
            {
                self.written.push(file);
            }
        }
        Ok(())
    }

    /// Makes the copy of `path` a link to the copy of its destination, which is copied if it lies outside.
    pub(super) fn link(&mut self, path: &Path, destination: &Path) -> Result<()> {
        let destination = normalized(&path.with_file_name(destination));
        let copy = self.mirror.copy_of(path);
        make_room(&copy)
            .and_then(|()| symlink(self.mirror.copy_of(&destination), &copy))
            .context(copy.display())?;
        if destination.starts_with(&self.mirror.repository) {
            Ok(())
        } else {
            self.copy(&destination)
        }
    }

    /// Says what was left out, if anything was.
    pub(super) fn omissions(&self) -> Option<String> {
        let paths = join(self.too_large.iter().map(|it| it.display()), ", ");
        let [each, in_all] = [MOST_BYTES, MOST_BYTES_IN_ALL].map(|it| readable_size(it.into()));
        (!paths.is_empty()).then(|| format!(
            "too large to copy, so the revision lacks {paths} (the limits are {each} and {MOST_FILES} files each, and {in_all} in all); if it needs that, compare with a binary that you kept"
        ))
    }

    /// Writing there would replace a file of the revision's.
    fn lies_behind_a_link(&self, file: &Path) -> bool {
        let copy = self.mirror.copy_of(file);
        let mut folders = copy.ancestors().skip(1).take_while(|it| *it != self.mirror.folder);
        folders.any(|it| it.symlink_metadata().is_ok_and(|it| !it.is_dir()))
    }

    fn files_within_limits(&mut self, path: &Path) -> Option<Vec<(PathBuf, Metadata)>> {
        let (mut waiting, mut files, mut bytes) = (vec![path.to_owned()], Vec::new(), 0);
        while let Some(path) = waiting.pop() {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            if metadata.is_dir() && !self.is_of_no_use(&path) {
                waiting.extend(
                    fs::read_dir(&path).into_iter().flatten().flatten().map(|it| it.path()),
                );
            } else if (metadata.is_file() || metadata.is_symlink()) && !self.settled.contains(&path)
            {
                bytes += metadata.len();
                files.push((path, metadata));
            }
            if bytes > MOST_BYTES.min(MOST_BYTES_IN_ALL - self.bytes) || files.len() > MOST_FILES {
                return None;
            }
        }
        self.bytes += bytes;
        Some(files)
    }

    /// The repository's files come from the revision, and no build reads a cache or a Python environment.
    fn is_of_no_use(&self, folder: &Path) -> bool {
        let holds_the_mirror =
            self.mirror.folder.starts_with(folder) && !self.mirror.project.starts_with(folder);
        folder == self.mirror.repository
            || folder.ends_with(".git")
            || holds_the_mirror
            || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|it| folder.join(it).exists())
    }

    /// Returns whether it had to be written. A file that the user cannot read is no part of a build.
    fn copy_file(&self, file: &Path, metadata: &Metadata) -> io::Result<bool> {
        let copy = self.mirror.copy_of(file);
        let changed = |it: &Metadata| (it.ctime(), it.ctime_nsec());
        let is_in_place = |it: Metadata| it.is_dir() || changed(&it) > changed(metadata);
        if copy.symlink_metadata().is_ok_and(is_in_place) || fs::File::open(file).is_err() {
            return Ok(false);
        }
        make_room(&copy)?;
        fs::copy(file, copy).map(|_| true)
    }
}

fn make_room(copy: &Path) -> io::Result<()> {
    fs::create_dir_all(copy.parent().unwrap_or(copy))?;
    fs::remove_file(copy)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
