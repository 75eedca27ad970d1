//! Running a benchmark binary in a scratch folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub(crate) const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/f450f6d");

pub(crate) struct Program {
    binary: PathBuf,
    working_folder: PathBuf,
    scratch: tempfile::TempDir,
}

impl Program {
    pub(crate) fn new(binary: impl Into<PathBuf>) -> Self {
        Self::working_in(HERE, binary)
    }

    pub(crate) fn working_in(folder: impl Into<PathBuf>, binary: impl Into<PathBuf>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { binary: binary.into(), working_folder: folder.into(), scratch }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The flags are split as a shell would, and `$OUT` stands for the scratch folder.
    pub(crate) fn command(&self, flags: &str) -> Command {
        let mut command = Command::new(&self.binary);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("OPBENCH_") {
                command.env_remove(name);
            }
        }
        let scratch = self.scratch.path().to_str().unwrap();
        let words = shlex::split(flags).unwrap();
        command.args(words.iter().map(|word| word.replace("$OUT", scratch)));
        command.current_dir(&self.working_folder).env("CARGO_TARGET_DIR", self.path("target"));
        command
    }

    /// `cargo bench -- FLAGS`, which must succeed. Returns the cases of its results.
    #[track_caller]
    pub(crate) fn cases(&self, flags: &str) -> Vec<Value> {
        exits(0, &mut self.command(&format!("{flags} --bench --json $OUT/run.json")));
        json(&self.path("run.json"))["cases"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn ids(&self, flags: &str) -> Vec<String> {
        self.cases(flags).iter().map(|case| case["id"].as_str().unwrap().to_owned()).collect()
    }
}

/// Returns what the command printed.
#[track_caller]
pub(crate) fn exits(code: i32, command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(code), "{command:?} printed:\n{printed}");
    printed
}

#[track_caller]
pub(crate) fn json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// A file of `expected/`, which the release wrote.
pub(crate) fn expected(name: &str) -> String {
    std::fs::read_to_string(format!("{HERE}/expected/{name}")).unwrap()
}
