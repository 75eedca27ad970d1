//! Starting a benchmark binary as a worker.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::child::Child;
use super::messages::{Request, WORKER_FLAG};
use crate::base::{Attempt, Context, Result};
use crate::measure::allocator;
use crate::plan::Options;

/// The running program, even if a build has since replaced its file.
pub(crate) fn this_program() -> Result<PathBuf> {
    let path = std::env::current_exe().context("the path of this program")?;
    Ok(if path.exists() { path } else { "/proc/self/exe".into() })
}

pub(crate) fn start_worker(program: &Path, options: &Options) -> Attempt<Child> {
    let mut command = Command::new(program);
    command.arg(WORKER_FLAG).envs(allocator::variables());
    let what = format!("{} does not run as an opbench worker", program.display());
    let (mut worker, _) =
        Child::start(command, options.timeout, None).map_err(|it| it.context(&what))?;
    worker.tell(&Request::Configure { options: options.clone(), progress: None })?;
    Ok(worker)
}
