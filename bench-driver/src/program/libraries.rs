//! The shared libraries of the user's that this program has loaded.

use std::path::Path;

use super::executable::stamp;
use crate::base::{Seed, sorted};

/// The system's own libraries change with each update, and are the same for every build.
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/"];

/// The paths of this program's, as far as the system tells.
pub(crate) fn loaded_libraries() -> Vec<String> {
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
pub(crate) fn version_of(library: &str) -> String {
    let written = Path::new(library)
        .metadata()
        .ok()
        .map(stamp)
        .map(|(_, _, len, seconds, nanoseconds)| (len, seconds, nanoseconds));
    format!("{:016x}", Seed(0).with_text(&format!("{written:?}")).0)
}
