//! The shared libraries of the user's that this program has loaded.

use std::path::Path;

use indexmap::IndexMap;

use super::executable::stamp;
use crate::base::{Seed, sorted};

/// The system's own libraries change with each update, and are the same for every build.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/"];

/// The path of each of this program's, as far as the system tells, and that file's version.
pub(crate) fn loaded_libraries() -> IndexMap<String, String> {
    loaded_paths().into_iter().map(|path| (path.clone(), version_of(&path))).collect()
}

/// Whether each library that a program had loaded is still the file that it was then.
pub(crate) fn are_unchanged(libraries: &IndexMap<String, String>) -> bool {
    libraries.iter().all(|(path, version)| version_of(path) == *version)
}

fn loaded_paths() -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let code = maps.lines().filter(|line| line.contains(" r-xp "));
    let paths = code.filter_map(|line| Some(&line[line.find('/')?..]));
    let is_library = |path: &&str| {
        Path::new(path).file_name().is_some_and(|it| it.to_string_lossy().contains(".so"))
    };
    sorted(
        paths
            .filter(is_library)
            .filter(|path| !SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it)))
            .map(str::to_owned),
    )
}

/// A hash that changes when the file is built again.
fn version_of(library: &str) -> String {
    let written = Path::new(library)
        .metadata()
        .ok()
        .map(stamp)
        .map(|(_, _, len, seconds, nanoseconds)| (len, seconds, nanoseconds));
    format!("{:016x}", Seed(0).with_text(&format!("{written:?}")).0)
}
