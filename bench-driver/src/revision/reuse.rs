//! Starting a revision's target folder from the dependencies that cargo has compiled for this build.
//!
//! The two cannot share a folder. Cargo would give a revision's packages the same file names as the user's,
//! and would later take the revision's code for the user's own.
//!
//! The project's own packages are never reused, even if their sources are the same. A macro or a build script
//! can read any file of the working tree, or keep its path, and cargo would not know.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::manifests::Package;
use super::mirror::normalized;
use super::recipe::profile_folder;
use crate::base::built;

/// Fills the target folder `into`. A program that lies outside cargo's folders has nothing to give.
pub(super) fn reuse_dependencies(program: &Path, own: &[Package], into: &Path) -> io::Result<()> {
    let Some(folder) = profile_folder(program) else { return Ok(()) };
    let (Some(profile), Some(parent)) = (folder.file_name(), folder.parent()) else {
        return Ok(());
    };
    if !parent.ends_with(built::TARGET) {
        return copy_profile(folder, &into.join(profile), own);
    }
    // With `--target`, macros and build scripts have a folder of their own.
    copy_profile(&parent.with_file_name(profile), &into.join(profile), own)?;
    copy_profile(folder, &into.join(built::TARGET).join(profile), own)
}

fn copy_profile(from: &Path, to: &Path, own: &[Package]) -> io::Result<()> {
    let entries = |name: &str| fs::read_dir(from.join(name)).into_iter().flatten().flatten();
    let mut own_hashes = Vec::new();
    for part in [".fingerprint", "build"] {
        for unit in entries(part) {
            // Cargo names it `PACKAGE-HASH`, or in its newer layout `PACKAGE`.
            let name = unit.file_name().to_string_lossy().into_owned();
            let (package, hash) =
                name.rsplit_once('-').filter(|it| it.1.len() == 16).unwrap_or((&name, ""));
            if own.iter().any(|it| it.name == package) {
                own_hashes.extend((!hash.is_empty()).then(|| hash.to_owned()));
            } else if !has_link_out(&unit.path(), &unit.path()) {
                copy(&unit.path(), &to.join(part).join(&name))?;
            }
        }
    }
    // Programs have no extension. They are large, and none is a dependency.
    for file in entries("deps").map(|it| it.path()).filter(|it| it.extension().is_some()) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if !own_hashes.iter().any(|hash| name.contains(hash)) && !has_link_out(&file, &file) {
            copy(&file, &to.join("deps").join(&*name))?;
        }
    }
    Ok(())
}

/// Such a link would lead the revision's build into the user's. Cargo makes again what is left out.
fn has_link_out(path: &Path, top: &Path) -> bool {
    match fs::read_link(path) {
        Ok(to) => to.is_absolute() || !normalized(&path.with_file_name(to)).starts_with(top),
        Err(_) => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .any(|it| has_link_out(&it.path(), top)),
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = from.symlink_metadata()?;
    fs::create_dir_all(if metadata.is_dir() { to } else { to.parent().unwrap_or(to) })?;
    if metadata.is_dir() {
        let copy_entry = |it: fs::DirEntry| copy(&it.path(), &to.join(it.file_name()));
        return fs::read_dir(from)?.try_for_each(|it| copy_entry(it?));
    } else if metadata.is_symlink() {
        return std::os::unix::fs::symlink(fs::read_link(from)?, to);
    }
    // The compiler replaces these and never writes into them, so the two folders can share them.
    let is_library = ["rlib", "rmeta"].iter().any(|it| from.extension() == Some(it.as_ref()));
    if metadata.is_file() && !(is_library && fs::hard_link(from, to).is_ok()) {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}
