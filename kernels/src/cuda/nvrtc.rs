//! NVRTC. It makes machine code here, as a driver cannot load PTX from a newer NVRTC than itself.
//!
//! cudarc takes the first library that loads, even if it is too old for the card. So we load our own.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

use super::search::{file_of, files_named, header_folders, library_folders};
use crate::{Error, Result};

/// The oldest driver and NVRTC that take more than 4 KiB of kernel arguments, as `cat` needs.
pub(super) const OLDEST_CUDA: (i32, i32) = (12, 1);
/// Names the one library to try.
const VARIABLE: &str = "OPBENCH_NVRTC";

type Program = *mut c_void;
type Strings = *const *const c_char;

/// As in nvrtc.h. Each returns 0 if it succeeds.
macro_rules! functions {
    ($($field:ident = $name:literal($($parameter:ty),+);)+) => {
        #[derive(Debug)]
        struct Functions {
            $($field: unsafe extern "C" fn($($parameter),+) -> c_int,)+
            _library: Library,
        }

        impl Functions {
            fn load(path: &Path) -> Option<Self> {
                // SAFETY: loading NVRTC has no preconditions, and the library outlives the pointers.
                unsafe {
                    let library = Library::new(path).ok()?;
                    Some(Self { $($field: *library.get($name).ok()?,)+ _library: library })
                }
            }
        }
    };
}
functions! {
    version = "nvrtcVersion"(*mut c_int, *mut c_int);
    architecture_count = "nvrtcGetNumSupportedArchs"(*mut c_int);
    architectures = "nvrtcGetSupportedArchs"(*mut c_int);
    create = "nvrtcCreateProgram"(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings);
    destroy = "nvrtcDestroyProgram"(*mut Program);
    compile = "nvrtcCompileProgram"(Program, c_int, Strings);
    cubin_size = "nvrtcGetCUBINSize"(Program, *mut usize);
    cubin = "nvrtcGetCUBIN"(Program, *mut u8);
    log_size = "nvrtcGetProgramLogSize"(Program, *mut usize);
    log = "nvrtcGetProgramLog"(Program, *mut u8);
}

#[derive(Debug)]
pub(super) struct Nvrtc {
    functions: Functions,
    version: (i32, i32),
    path: PathBuf,
    /// NVRTC asks the loader for this by name, which fails outside `LD_LIBRARY_PATH` unless it is loaded.
    _builtins: Option<Library>,
}

impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NVRTC {}.{} at {}", self.version.0, self.version.1, self.path.display())
    }
}

impl Nvrtc {
    /// The first library that suits the driver and the card.
    pub(super) fn find(driver_major: i32, architecture: u32) -> Result<Self> {
        let mut unsuited = Vec::new();
        for nvrtc in candidates().filter_map(|path| Self::load(&path)) {
            let why = if nvrtc.version < OLDEST_CUDA {
                format!("{nvrtc} is too old")
            } else if nvrtc.version.0 > driver_major {
                format!("{nvrtc} does not suit this CUDA {driver_major} driver")
            } else if !nvrtc.architectures().contains(&(architecture as c_int)) {
                format!("{nvrtc} cannot compile for this card's sm_{architecture}")
            } else {
                return Ok(nvrtc);
            };
            if !unsuited.contains(&why) {
                unsuited.push(why);
            }
        }
        let problem = if unsuited.is_empty() {
            "no NVRTC (libnvrtc)".to_owned()
        } else {
            unsuited.join("; ")
        };
        // CUDA 13 has dropped the cards before sm_75.
        let suffix = if driver_major == 12 || architecture < 75 { "-cu12" } else { "" };
        Err(Error::Cuda(match std::env::var_os(VARIABLE) {
            Some(path) => format!("{problem}: check {VARIABLE}, which is {}", path.display()),
            None => format!(
                "{problem}: install the CUDA toolkit or `pip install nvidia-cuda-nvrtc{suffix}`"
            ),
        }))
    }

    fn load(path: &Path) -> Option<Self> {
        let (functions, (mut major, mut minor)) = (Functions::load(path)?, (0, 0));
        // SAFETY: the call only writes the version.
        (unsafe { (functions.version)(&mut major, &mut minor) } == 0).then_some(())?;
        let file = file_of(functions.version as *const c_void);
        let path = file.and_then(|it| it.canonicalize().ok()).unwrap_or_else(|| path.to_owned());
        let builtins = path.with_file_name(format!("libnvrtc-builtins.so.{major}.{minor}"));
        // SAFETY: that library holds only data.
        let _builtins = unsafe { Library::new(builtins) }.ok();
        Some(Self { functions, version: (major, minor), path, _builtins })
    }

    fn architectures(&self) -> Vec<c_int> {
        let mut count = 0;
        // SAFETY: the list has the length that NVRTC gives. If a call fails, it names no architecture.
        unsafe {
            (self.functions.architecture_count)(&mut count);
            let mut all = vec![0; count as usize];
            (self.functions.architectures)(all.as_mut_ptr());
            all
        }
    }

    /// Compiles `source`, which the log calls `<kernel>.cu`, to a cubin.
    pub(super) fn compile(
        &self,
        kernel: &str,
        source: &str,
        options: &[String],
    ) -> Result<Vec<u8>> {
        // Finding the headers may start Python.
        let headers = match self.path.parent().filter(|_| source.contains("include")) {
            Some(folder) => header_folders(folder),
            None => Vec::new(),
        };
        let includes =
            Vec::from_iter(headers.iter().map(|folder| format!("-I{}", folder.display())));
        let options = options.iter().chain(&includes).map(|option| c_string(kernel, option));
        let options = options.collect::<Result<Vec<_>>>()?;
        let (source, file) =
            (c_string(kernel, source)?, c_string(kernel, &format!("{kernel}.cu"))?);
        let options = Vec::from_iter(options.iter().map(|it| it.as_c_str()));
        self.cubin_or_log(&source, &file, &options).map_err(|mut log| {
            if headers.is_empty() && log.contains("open source file") {
                let suffix = if self.version.0 == 12 { "-cu12" } else { "" };
                log += &format!(
                    "\nCUDA's headers were not found: install the toolkit or `pip install nvidia-cuda-runtime{suffix}`"
                );
            }
            Error::Cuda(format!("kernel `{kernel}` does not compile:\n{log}"))
        })
    }

    fn cubin_or_log(
        &self,
        source: &CStr,
        file: &CStr,
        options: &[&CStr],
    ) -> Result<Vec<u8>, String> {
        let (api, mut program) = (&self.functions, null_mut());
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        // SAFETY: the strings outlive the calls, the program lives until it is destroyed, and the buffer has
        // the size that NVRTC asks for.
        let (is_compiled, bytes) = unsafe {
            let status =
                (api.create)(&mut program, source.as_ptr(), file.as_ptr(), 0, null(), null());
            if status != 0 {
                return Err(format!("NVRTC failed with status {status}"));
            }
            let is_compiled = (api.compile)(program, options.len() as c_int, options.as_ptr()) == 0;
            let (measure, fetch) =
                if is_compiled { (api.cubin_size, api.cubin) } else { (api.log_size, api.log) };
            let mut size = 0;
            measure(program, &mut size);
            let mut bytes = vec![0_u8; size];
            if size > 0 {
                fetch(program, bytes.as_mut_ptr());
            }
            (api.destroy)(&mut program);
            (is_compiled, bytes)
        };
        match is_compiled {
            true if bytes.is_empty() => Err("its options ask for no machine code".to_owned()),
            true => Ok(bytes),
            false => Err(String::from_utf8_lossy(&bytes).trim_end_matches(['\0', '\n']).to_owned()),
        }
    }
}

fn candidates() -> Box<dyn Iterator<Item = PathBuf>> {
    if let Some(path) = std::env::var_os(VARIABLE) {
        return Box::new([path.into()].into_iter());
    }
    let by_name = ["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"].map(PathBuf::from);
    let by_path = library_folders().flat_map(|folder| files_named(&folder, "libnvrtc.so"));
    Box::new(by_name.into_iter().chain(by_path))
}

pub(super) fn c_string(kernel: &str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid(format!("kernel {kernel:?} holds a NUL byte")))
}
