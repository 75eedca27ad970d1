//! Writing the sources of a revision into a mirror, with the other files that it may need.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::copier::Copier;
use super::manifests::{Package, package_of, repoint};
use super::mirror::{Mirror, normalized};
use super::tree::Tree;
use crate::base::{Context, Result};

/// A path in a source counts if one of these comes within so many characters before it.
const PATH_USERS: [&str; 3] = ["include", "#[path", "CARGO_MANIFEST_DIR"];
const REACH: usize = 100;

/// The full paths of the files that a run's flags and cases name.
pub(crate) struct RunFiles {
    /// Those that cases read through a relative path. The revision needs copies.
    pub(crate) inputs: Vec<PathBuf>,
    /// The revision has no need of these.
    pub(crate) outputs: Vec<PathBuf>,
}

pub(super) struct Export {
    /// Those that the mirror has.
    pub(super) packages: Vec<Package>,
    /// Names what was too large to copy.
    pub(super) omissions: Option<String>,
}

/// Unless the mirror `is_new`, it has the commit already, and only the other files are brought up to date.
pub(super) fn export(
    mirror: &Mirror,
    commit: &str,
    is_new: bool,
    files: &RunFiles,
) -> Result<Export> {
    let trees = Tree::with_submodules(&mirror.repository, commit)?;
    let tracked = Vec::from_iter(trees.iter().flat_map(|tree| tree.files.iter().cloned()));
    if is_new {
        trees.iter().try_for_each(|tree| tree.check_out(mirror))?;
    }
    let mut copier =
        Copier::new(mirror, HashSet::from_iter(tracked.iter().chain(&files.outputs).cloned()));
    for file in &tracked {
        let Ok(destination) = fs::read_link(mirror.copy_of(file)) else { continue };
        let original = destination.strip_prefix(&mirror.folder).map(|it| Path::new("/").join(it));
        copier.link(file, original.as_ref().unwrap_or(&destination))?;
    }
    copier.copy(&mirror.project)?;
    for tree in &trees {
        tree.untracked()?.iter().try_for_each(|path| copier.copy(path))?;
    }
    let is_manifest =
        |it: &&PathBuf| it.ends_with("Cargo.toml") && !mirror.copy_of(it).is_symlink();
    let manifests =
        Vec::from_iter(tracked.iter().chain(&copier.written).filter(is_manifest).cloned());
    let packages = Vec::from_iter(manifests.iter().filter_map(|it| package_of(it, mirror)));
    let fresh = tracked.iter().filter(|_| is_new).chain(&copier.written);
    fresh.filter(is_manifest).try_for_each(|it| repoint(it, mirror))?;
    for source in tracked.iter().filter(|it| it.extension() == Some("rs".as_ref())) {
        let is_script = packages.iter().any(|it| it.build_script == *source);
        paths_outside(source, is_script, mirror).iter().try_for_each(|path| copier.copy(path))?;
    }
    files.inputs.iter().try_for_each(|path| copier.copy(&normalized(path)))?;
    if !copier.written.is_empty() {
        // A copied file may have replaced one that the revision's own script had made.
        for script in packages.iter().flat_map(|it| File::open(mirror.copy_of(&it.build_script))) {
            script.set_modified(SystemTime::now()).context("a build script")?;
        }
    }
    Ok(Export { packages, omissions: copier.omissions() })
}

/// What a source of the revision names beside the project, as in `include!("../../../common.rs")`.
fn paths_outside(source: &Path, is_build_script: bool, mirror: &Mirror) -> Vec<PathBuf> {
    let text = fs::read_to_string(mirror.copy_of(source)).unwrap_or_default();
    let literals = text.match_indices('"').filter_map(|(at, _)| {
        let literal = text[at + 1..].split('"').next()?.trim_start_matches('/');
        let is_used = || {
            let before = text.as_bytes()[at.saturating_sub(REACH)..at].escape_ascii().to_string();
            is_build_script || PATH_USERS.iter().any(|it| before.contains(it))
        };
        (literal.starts_with("../") && is_used()).then_some(literal)
    });
    let package = source.ancestors().find(|it| mirror.copy_of(it).join("Cargo.toml").exists());
    let folders = [source.parent(), package].into_iter().flatten();
    let paths =
        literals.flat_map(|it| folders.clone().map(move |folder| normalized(&folder.join(it))));
    paths.filter(|it| !it.starts_with(&mirror.project) && !mirror.project.starts_with(it)).collect()
}
