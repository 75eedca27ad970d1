//! From a kernel's source, PTX or cubin to a module on the card.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::CudaModule;
use cudarc::driver::sys::{self, CUjit_option as JitOption, CUresult};
use cudarc::nvrtc::Ptx;

use super::nvrtc::c_string;
use super::{Card, Gpu, failed};
use crate::error::ensure;
use crate::{Error, Result};

/// All that decides a module's machine code.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Code {
    pub(super) defines: BTreeMap<String, String>,
    pub(super) options: &'static [&'static str],
    pub(super) target: Option<&'static str>,
    form: Form,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    Source(&'static str),
    Ptx(&'static str),
    Cubin(&'static [u8]),
}

#[derive(Clone)]
pub(super) struct Module {
    pub(super) image: Arc<[u8]>,
    pub(super) loaded: Arc<CudaModule>,
}

impl Code {
    pub(super) const fn new(form: Form) -> Self {
        Self { defines: BTreeMap::new(), options: &[], target: None, form }
    }

    /// Kernels with the same code share one module. `kernel` is the one that messages name.
    pub(super) fn module(&self, gpu: &Gpu, kernel: &str) -> Result<Module> {
        static MODULES: Mutex<BTreeMap<(usize, Code), Module>> = Mutex::new(BTreeMap::new());
        let key = (gpu.ordinal(), self.clone());
        let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(module) = modules.get(&key) {
            return Ok(module.clone());
        }
        let image = self.image(&gpu.0.card, kernel)?;
        let loaded =
            gpu.context().load_module(Ptx::from_binary(image.clone())).map_err(|error| {
                if error.0 == CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU {
                    let architecture = gpu.0.card.architecture;
                    return Error::Unsupported(format!(
                        "kernel `{kernel}` has no code for sm_{architecture}"
                    ));
                }
                let error = failed(format_args!("cannot load kernel `{kernel}`"), error);
                Error::Cuda(format!("{error}\n{}", loaders_log(&image)).trim_end().to_owned())
            })?;
        Ok(modules.entry(key).or_insert(Module { image: image.into(), loaded }).clone())
    }

    fn image(&self, card: &Card, kernel: &str) -> Result<Vec<u8>> {
        let target = match self.target {
            Some(target) => {
                check_target(kernel, target, card.architecture).map(|()| target.to_owned())?
            }
            None => format!("sm_{}", card.architecture),
        };
        let ready_made = match self.form {
            Form::Source(source) => {
                return card.nvrtc.compile(kernel, source, &self.all_options(&target));
            }
            Form::Ptx(ptx) => c_string(kernel, ptx)?.into_bytes_with_nul(),
            // The driver takes what it does not recognise for text, and reads on until a NUL.
            Form::Cubin(cubin) => [cubin, &[0]].concat(),
        };
        ensure!(
            self.defines.is_empty() && self.options.is_empty(),
            "kernel `{kernel}` is compiled already, so it takes no options or macros"
        );
        Ok(ready_made)
    }

    fn all_options(&self, target: &str) -> Vec<String> {
        // Line information costs no speed, and lets profilers and compute-sanitizer name lines.
        // NVRTC takes a generic lambda for host code unless the device is the default.
        let ours = [&format!("--gpu-architecture={target}"), "-lineinfo", "-default-device"];
        let has_standard =
            self.options.iter().any(|it| it.trim_start_matches('-').starts_with("std"));
        let standard = (!has_standard).then_some("--std=c++17");
        let options = ours.into_iter().chain(standard).chain(self.options.iter().copied());
        let defines = self.defines.iter().map(|(name, value)| format!("-D{name}={value}"));
        options.map(str::to_owned).chain(defines).collect()
    }
}

/// Code for `sm_XYa` runs on that architecture alone. Other code runs on later ones of the same major version.
fn check_target(kernel: &str, target: &str, architecture: u32) -> Result<()> {
    let digits = target.strip_prefix("sm_").map(|it| it.strip_suffix(['a', 'f']).unwrap_or(it));
    let Some(Ok(wanted)) = digits.map(str::parse::<u32>) else {
        return Err(Error::Invalid(format!(
            "kernel `{kernel}` has the target `{target}`, which is not of the form sm_90 or sm_90a"
        )));
    };
    let is_later = wanted / 10 == architecture / 10 && wanted < architecture;
    if wanted == architecture || (is_later && !target.ends_with('a')) {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "kernel `{kernel}` is for {target}, and the card is sm_{architecture}"
    )))
}

/// What the driver says of an image that it has refused, such as the line of an error in PTX.
fn loaders_log(image: &[u8]) -> String {
    let (mut log, mut module) = ([0_u8; 4096], std::ptr::null_mut());
    let mut options =
        [JitOption::CU_JIT_ERROR_LOG_BUFFER, JitOption::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values: [*mut c_void; 2] =
        [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: the driver has read this image before, and the options describe the log.
    unsafe {
        let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
        sys::cuModuleLoadDataEx(&mut module, image.as_ptr().cast(), 2, options, values)
    };
    CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_suits_the_cards_that_can_run_it() {
        for (target, card) in [("sm_90a", 90), ("sm_80", 86), ("sm_100f", 103), ("sm_120", 120)] {
            assert_eq!(check_target("k", target, card), Ok(()), "{target}");
        }
        for (target, card) in [("sm_90a", 100), ("sm_100a", 103), ("sm_80", 90), ("sm_89", 86)] {
            assert!(
                matches!(check_target("k", target, card), Err(Error::Unsupported(_))),
                "{target}"
            );
        }
        for target in ["90a", "sm_", "compute_90", "sm_90aa"] {
            assert!(matches!(check_target("k", target, 90), Err(Error::Invalid(_))), "{target}");
        }
    }
}
