//! Starting this program again without the variables that would hide the CUDA driver, or falsify its times.
//!
//! The loader and the driver read them once, so it is too late to change them here. Workers and peers inherit the change.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use opbench_kernels::cuda::is_avoidable_stub;
use opbench_runtime::Device;
use opbench_runtime::plan::Plan;

use crate::base::{Context, Result, warn};
use crate::cli::Args;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
const BLOCKING: &str = "CUDA_LAUNCH_BLOCKING";

/// Returns only if nothing is in the way. This must come before any use of the driver.
pub(super) fn clear_the_way_for_cuda(plan: &Plan, args: &Args) -> Result<()> {
    if plan.cases().all(|case| case.device != Device::Cuda) {
        return Ok(());
    }
    let mut again = Command::new(env::current_exe().context("this program")?);
    let folders = env::var_os(LIBRARY_PATH).unwrap_or_default();
    // The folder also has stubs of NVRTC and cuSPARSE.
    let (stubs, others): (Vec<PathBuf>, Vec<_>) = env::split_paths(&folders)
        .partition(|it| it.is_absolute() && is_avoidable_stub(&it.join("libcuda.so")));
    if !stubs.is_empty() {
        again.env(LIBRARY_PATH, env::join_paths(others).context(LIBRARY_PATH)?);
    }
    // A check or a profile may be meant to find the launch that faults.
    let times = args.times() && args.profile.is_none() && !args.list;
    if times && env::var_os(BLOCKING).is_some_and(|it| it != "0" && !it.is_empty()) {
        warn(format_args!(
            "{BLOCKING} is ignored, as the times would include each launch; --check obeys it"
        ));
        again.env_remove(BLOCKING);
    }
    if again.get_envs().len() == 0 {
        return Ok(());
    }
    Err(again.args(env::args_os().skip(1)).exec()).context("starting this program again")
}
