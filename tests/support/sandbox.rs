//! Running this executable as a benchmark binary, and reading what it left.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// A temporary folder that is both the working folder and cargo's target folder of the runs in it.
pub(crate) struct Sandbox(tempfile::TempDir);

/// `cargo bench -- FLAGS` in a sandbox of its own.
pub(crate) fn run(flags: &str) -> Run {
    Sandbox::new().run(flags)
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    #[track_caller]
    pub(crate) fn read(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub(crate) fn json(&self, name: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// The binary with just these flags, which are split as a shell would.
    pub(crate) fn command(&self, flags: &str) -> Command {
        self.command_of(&std::env::current_exe().unwrap(), flags)
    }

    /// As [`Self::command`], for a copy of the binary that has this name.
    pub(crate) fn command_of_copy(&self, name: &str, flags: &str) -> Command {
        // If this process wrote it, another test's child could hold it open for writing, and it would not start.
        Run::of(Command::new("cp").arg(std::env::current_exe().unwrap()).arg(self.path(name)))
            .exits(0);
        self.command_of(&self.path(name), flags)
    }

    fn command_of(&self, program: &Path, flags: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with("OPBENCH_") {
                command.env_remove(name);
            }
        }
        command
            .args(shlex::split(flags).unwrap())
            .current_dir(self.0.path())
            .stdin(Stdio::null())
            .env(super::AS_BENCHMARK, "1")
            .env("CARGO_TARGET_DIR", self.path("target"))
            .env("NO_COLOR", "1")
            .env_remove("CLICOLOR_FORCE")
            .env_remove("RUST_BACKTRACE");
        command
    }

    /// `cargo bench -- FLAGS`, with `--json` unless the flags have it.
    pub(crate) fn run(&self, flags: &str) -> Run {
        self.run_with(&[], flags)
    }

    /// As [`Self::run`], with environment variables.
    pub(crate) fn run_with(&self, variables: &[(&str, &str)], flags: &str) -> Run {
        let json = self.path("run.json");
        let _ = std::fs::remove_file(&json);
        let mut command = self.command(&format!("{flags} --bench"));
        let mut run = Run::of(command.env("OPBENCH_JSON", &json).envs(variables.iter().copied()));
        if json.exists() {
            run.json = self.json(json);
        }
        run
    }
}

/// A finished run. An assertion that fails shows all its output.
pub(crate) struct Run {
    /// `None` after a signal.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    /// The results, or null if none were written.
    pub(crate) json: Value,
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Self { code: output.status.code(), stdout, stderr, json: Value::Null }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// Asserts that either stream has this text.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "no {text:?} in {self}");
        self
    }

    #[track_caller]
    pub(crate) fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{text:?} in {self}");
        self
    }

    #[track_caller]
    pub(crate) fn cases(&self) -> &[Value] {
        let Some(cases) = self.json["cases"].as_array() else { panic!("no results from {self}") };
        cases
    }

    #[track_caller]
    pub(crate) fn ids(&self) -> Vec<&str> {
        self.cases().iter().map(|case| case["id"].as_str().unwrap()).collect()
    }

    /// The record of the one case whose id is this, or else holds it.
    #[track_caller]
    pub(crate) fn case(&self, id: &str) -> &Value {
        let ids = self.ids();
        let holders = Vec::from_iter((0..ids.len()).filter(|&at| ids[at].contains(id)));
        match (ids.iter().position(|&other| other == id), &holders[..]) {
            (Some(at), _) | (None, &[at]) => &self.cases()[at],
            _ => panic!("{id:?} is not one of {ids:?}, from {self}"),
        }
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a run with exit code {:?}:\n{}{}", self.code, self.stdout, self.stderr)
    }
}
