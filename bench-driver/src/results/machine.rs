//! What a run was measured on.

use std::env::consts::{ARCH, OS};
use std::io::{BufRead, BufReader};
use std::process::Command;

use opbench_kernels::SimdLevel;
use serde::{Deserialize, Serialize};

use crate::base::{built, join};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Machine {
    pub(crate) cpu: String,
    pub(crate) simd: String,
    pub(crate) cores: usize,
    /// The threads that kernels may use.
    pub(crate) threads: usize,
    pub(crate) gpu: Option<String>,
    /// The version and the path of the NVRTC that compiles for the GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) nvrtc: Option<String>,
    pub(crate) os: String,
    pub(crate) compiler: String,
    pub(crate) profile: String,
    pub(crate) commit: Option<String>,
    /// The state of the allocator that times are measured in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) allocator: Option<String>,
}

impl Machine {
    pub(crate) fn detect(threads: usize, gpu: Option<String>) -> Self {
        let status = ["--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno"];
        Self {
            cpu: cpu_model().unwrap_or_else(|| ARCH.to_owned()),
            simd: SimdLevel::detected().to_string(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            threads,
            gpu,
            nvrtc: None,
            os: format!("{OS} {ARCH}"),
            compiler: built::COMPILER.to_owned(),
            profile: built::PROFILE.to_owned(),
            commit: output_of("git", &status).as_deref().and_then(commit_in),
            allocator: None,
        }
    }
}

fn cpu_model() -> Option<String> {
    let model = match OS {
        "macos" => output_of("sysctl", &["-n", "machdep.cpu.brand_string"])?,
        _ => {
            let lines = BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?).lines();
            lines.map_while(Result::ok).find_map(|line| {
                let (key, value) = line.split_once(':')?;
                match key.trim() {
                    "model name" => Some(value.to_owned()),
                    // Arm gives a part number and no name.
                    "CPU part" => Some(format!("{ARCH} part {value}")),
                    _ => None,
                }
            })?
        }
    };
    Some(join(model.split_whitespace(), " "))
}

fn commit_in(git_status: &str) -> Option<String> {
    let hash = git_status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?.get(..12)?;
    let is_dirty = git_status.lines().any(|line| !line.starts_with('#'));
    Some(format!("{hash}{}", if is_dirty { "-dirty" } else { "" }))
}

fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiler_and_the_cpu_are_detected() {
        let ours = Machine::detect(2, None);
        assert!(ours.compiler.starts_with("rustc ") && !ours.cpu.is_empty(), "{ours:?}");
    }

    #[test]
    fn a_changed_file_makes_the_commit_dirty() {
        let clean = "# branch.oid 0123456789abcdef0123\n# branch.head main\n";
        assert_eq!(commit_in(clean).unwrap(), "0123456789ab");
        assert_eq!(commit_in(&format!("{clean}1 .M N... a.rs\n")).unwrap(), "0123456789ab-dirty");
        assert_eq!(commit_in("# branch.oid (initial)\n"), None);
    }
}
