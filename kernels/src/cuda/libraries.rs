//! Finding the driver and cuSPARSE, whether cudarc loads them at run time or the program is linked to them.
//!
//! The user's other dependencies decide that, through cudarc's features. cudarc has `is_culib_present` and
//! `culib` only if it loads the libraries. Each function here imports cudarc's names in an inner scope, so
//! that they hide the fallbacks of this module where they exist.

#![allow(dead_code, unused_imports, reason = "which names are used depends on cudarc's features")]

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;
use libloading::Library;

/// A program that is linked to a library cannot start without it.
unsafe fn is_culib_present() -> bool {
    true
}

/// The program itself, with all that it is linked to.
unsafe fn culib() -> &'static Library {
    #[cfg(unix)]
    let program = || libloading::os::unix::Library::this();
    #[cfg(windows)]
    let program = || libloading::os::windows::Library::this().expect("a program can open itself");
    static PROGRAM: OnceLock<Library> = OnceLock::new();
    PROGRAM.get_or_init(|| program().into())
}

pub(super) fn has_driver() -> bool {
    use cudarc::driver::sys::*;
    // SAFETY: loading the driver has no preconditions.
    unsafe { is_culib_present() }
}

/// A driver function that cudarc does not offer, or that would panic there if the driver lacks it.
///
/// # Safety
/// `F` is the function's type.
pub(super) unsafe fn driver_function<F: Copy>(name: &str) -> Option<F> {
    use cudarc::driver::sys::*;
    // SAFETY: the caller's promise. The library is present, and is never unloaded.
    has_driver().then(|| unsafe { culib().get::<F>(name.as_bytes()).ok().map(|symbol| *symbol) })?
}

/// The file that cudarc has taken for the driver.
pub(super) fn driver_path() -> Option<PathBuf> {
    // SAFETY: the address is only looked up.
    super::search::file_of(unsafe { driver_function("cuInit") }?)
}

/// Whether this is a toolkit's stub of the driver, and the program can start without it.
///
/// The loader may then take the stub for the driver, so a process that has found one must start anew.
pub fn is_avoidable_stub(path: &Path) -> bool {
    type DriverVersion = unsafe extern "C" fn(*mut i32) -> u32;
    const NAME: &[u8] = b"cuDriverGetVersion";
    // SAFETY: loading the driver or its stub has no preconditions, and the type is that of cuda.h.
    unsafe {
        let is_linked = culib().get::<DriverVersion>(NAME).is_ok();
        let Some(library) = (!is_linked).then(|| Library::new(path).ok()).flatten() else {
            return false;
        };
        // A real driver may have started threads, so it is never unloaded.
        let version = Box::leak(Box::new(library)).get::<DriverVersion>(NAME);
        version.is_ok_and(|version| version(&mut 0) == CUresult::CUDA_ERROR_STUB_LIBRARY as u32)
    }
}

/// Whether cuSPARSE can be called. If the system's loader does not find it, this looks where NVRTC is sought.
#[cfg(feature = "cusparse")]
pub(super) fn has_cusparse() -> bool {
    use cudarc::cusparse::sys::*;
    // Once it is loaded by its path, cudarc finds it by its name.
    static ELSEWHERE: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: loading cuSPARSE has no preconditions.
    unsafe {
        let load = |folder: std::path::PathBuf| Library::new(folder.join("libcusparse.so.12")).ok();
        is_culib_present()
            || ELSEWHERE.get_or_init(|| super::search::library_folders().find_map(load)).is_some()
    }
}

/// As [`driver_function`], for cuSPARSE.
///
/// # Safety
/// `F` is the function's type.
#[cfg(feature = "cusparse")]
pub(super) unsafe fn cusparse_function<F: Copy>(name: &str) -> Option<F> {
    use cudarc::cusparse::sys::*;
    // SAFETY: the caller's promise. The library is present, and is never unloaded.
    has_cusparse().then(|| unsafe { culib().get::<F>(name.as_bytes()).ok().map(|it| *it) })?
}
