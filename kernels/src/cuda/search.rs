//! Where NVIDIA's libraries and headers are installed.

use std::env::{split_paths, var_os};
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The folders on `LD_LIBRARY_PATH`, then those of toolkits, then those of pip's wheels.
///
/// Python is started only if the iterator gets that far.
pub(super) fn library_folders() -> impl Iterator<Item = PathBuf> {
    let listed = Vec::from_iter(split_paths(&var_os("LD_LIBRARY_PATH").unwrap_or_default()));
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(var_os);
    let toolkits = named.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]).map(PathBuf::from);
    let in_toolkits = toolkits.flat_map(|root| [root.join("lib64"), root.join("lib")]);
    let in_wheels = std::iter::once_with(wheel_folders).flatten();
    listed.into_iter().chain(in_toolkits).chain(in_wheels).filter(|folder| folder.is_dir())
}

/// `nvidia/*/lib` under each folder that `python3` imports from.
fn wheel_folders() -> Vec<PathBuf> {
    let mut python = Command::new("python3");
    python.args(["-c", "import sys; print(*sys.path[1:], sep='\\n')"]).stdin(Stdio::null());
    let output = python.output().map(|output| output.stdout).unwrap_or_default();
    let sites = String::from_utf8_lossy(&output);
    let wheels = sites.lines().flat_map(|site| entries(&Path::new(site).join("nvidia")));
    wheels.map(|wheel| wheel.join("lib")).collect()
}

/// The folders of the toolkit's headers, from as near as possible to the libraries in `near`.
pub(super) fn header_folders(near: &Path) -> Vec<PathBuf> {
    // A toolkit or a CUDA 13 wheel, a CUDA 12 wheel, and Debian's packages.
    const BESIDE_LIBRARIES: [&str; 3] =
        ["../include", "../../cuda_runtime/include", "../../include"];
    // `cuda/std` and its like lie apart from the rest, in CUDA 13 and in the CUDA 12 wheels.
    const BESIDE_HEADERS: [&str; 3] = [".", "cccl", "../../cuda_cccl/include"];
    let libraries = [near.to_owned()].into_iter().chain(library_folders());
    let mut candidates = libraries.flat_map(|folder| BESIDE_LIBRARIES.map(|it| folder.join(it)));
    let found = candidates.find(|folder| folder.join("cuda_fp16.h").is_file());
    let folders = found.into_iter().flat_map(|folder| BESIDE_HEADERS.map(|it| folder.join(it)));
    folders.filter_map(|folder| folder.canonicalize().ok()).collect()
}

/// The files in a folder whose names start so.
pub(super) fn files_named(folder: &Path, start: &str) -> Vec<PathBuf> {
    let has_name =
        |path: &PathBuf| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(start));
    entries(folder).into_iter().filter(has_name).collect()
}

/// In order of their names. A folder that cannot be read has none.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths =
        Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()));
    paths.sort();
    paths
}

/// The library that holds a function, by the name under which it was loaded.
#[cfg(unix)]
pub(super) fn file_of(function: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`. If the call succeeds, the name lives as long as the library.
    let name = unsafe {
        let mut info = std::mem::zeroed::<libc::Dl_info>();
        (libc::dladdr(function, &mut info) != 0)
            .then(|| std::ffi::CStr::from_ptr(info.dli_fname))?
    };
    Some(name.to_string_lossy().into_owned().into())
}

#[cfg(not(unix))]
pub(super) fn file_of(_: *const c_void) -> Option<PathBuf> {
    None
}
