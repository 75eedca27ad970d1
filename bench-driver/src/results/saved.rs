//! What a stored baseline keeps with each case, since its cases may come from many runs.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::machine::Machine;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub(crate) seed: u64,
    /// Its `threads` are those of the case.
    pub(crate) machine: Machine,
    /// Whether flags such as `--set` chose its config. A run without them need not have it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) chosen: bool,
    /// `None` for a peer's case, and for one that came from a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) program: Option<KeptProgram>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct KeptProgram {
    /// A hash of its file. It lies in a folder of this name.
    pub(crate) hash: String,
    pub(crate) name: String,
    /// The path of each shared library of the user's that it had loaded, and that file's version.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) libraries: IndexMap<String, String>,
}

impl Saved {
    /// What the user has chosen. A baseline keeps a case once for each such choice.
    pub(crate) fn choices(&self) -> (u64, usize, &str) {
        (self.seed, self.machine.threads, &self.machine.profile)
    }

    /// What bears on a time, each with its name.
    pub(super) fn conditions(&self) -> Vec<(&'static str, String)> {
        let Machine { cpu, simd, cores, threads, gpu, profile, .. } = self.machine.clone();
        let [cores, threads] = [cores, threads].map(|count| count.to_string());
        let values = [cpu, simd, cores, threads, gpu.unwrap_or("none".into()), profile];
        let names = ["CPU", "SIMD", "cores", "threads", "GPU", "profile"];
        names.into_iter().zip(values).chain([("seed", self.seed.to_string())]).collect()
    }

    /// What makes times incomparable, each as `what: ours vs theirs`. Usually it is empty.
    pub(crate) fn differences(&self, other: &Self) -> String {
        differences([self, other].map(Self::conditions))
    }
}

pub(super) fn differences([ours, theirs]: [Vec<(&str, String)>; 2]) -> String {
    let differing = ours.iter().zip(&theirs).filter(|(ours, theirs)| ours != theirs);
    crate::base::join(
        differing.map(|((what, ours), (_, theirs))| format!("{what}: {ours} vs {theirs}")),
        "; ",
    )
}
