//! Getting another build's answer. Every release can dump one, so this works across an upgrade too.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::base::{Context, Result, invalid};
use crate::cli::flag_variables;
use crate::plan::Options;

/// Returns a folder that lasts until it is dropped, and the case's folder in it.
pub(super) fn dump(program: &Path, id: &str, options: &Options) -> Result<(TempDir, PathBuf)> {
    let root = TempDir::with_prefix("opbench-").context("a folder for its output")?;
    let mut command = Command::new(program);
    let ours = std::env::vars_os().map(|(name, _)| name);
    for name in ours.filter(|name| flag_variables().any(|variable| *name == *variable)) {
        command.env_remove(name);
    }
    command.arg(format!("--exact={id}")).arg("--dump").arg(root.path());
    // With no `--bench` it times nothing, and this leaves its audits and probes next to no time.
    command.arg("--max-time=0.001");
    let Options { seed, threads, timeout, max_memory, gpu, .. } = options;
    command.args([format!("--seed={seed}"), format!("--threads={threads}")]);
    command.args([format!("--timeout={timeout}"), format!("--max-memory={max_memory}")]);
    command.args((*gpu > 0).then(|| format!("--device=cuda:{gpu}")));
    // It dumps its answer even if that fails its own check, so the exit code does not matter.
    command.stdin(Stdio::null()).output().context(program.display())?;
    let folder = root.path().read_dir().context("its output")?.flatten().next();
    let folder = folder.ok_or_else(|| invalid!("the other build gave no answer"))?.path();
    Ok((root, folder))
}
