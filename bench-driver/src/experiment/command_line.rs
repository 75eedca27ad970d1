//! Asking another build through its command line, which every release has: for an answer, for its best variant,
//! and for the cases of a workload.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use opbench_runtime::measure::Tier;
use opbench_runtime::plan::{CaseKey, DeviceChoice, Options, Selection};
use opbench_runtime::worker::dump_folder;
use rustix::process::Pid;
use tempfile::TempDir;

use super::worker::variable_for;
use crate::base::{Attempt, Cause, Context, Failure, Result, ensure, sorted};
use crate::program::Program;
use crate::results::{Record, Status, load};

pub(super) struct CommandLine<'a> {
    pub(super) program: &'a Program,
    pub(super) tier: Tier,
    pub(super) options: Options,
    /// The variables that stand for flags. This run's must not reach the other's.
    pub(super) flag_variables: &'a [String],
}

/// The inputs and the answer of one case, as files that last until this is dropped.
pub(super) struct Dump {
    pub(super) folder: PathBuf,
    _root: TempDir,
}

impl Dump {
    /// The contents of each tensor's file.
    pub(super) fn tensors(&self) -> Vec<Vec<u8>> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|it| it.path());
        sorted(files.filter(|it| !it.ends_with("case.json")))
            .into_iter()
            .flat_map(fs::read)
            .collect()
    }
}

impl CommandLine<'_> {
    pub(super) fn dump(&self, id: &CaseKey) -> Attempt<Dump> {
        let root = self.folder()?;
        let flags = [format!("--exact={id}").into(), "--dump".into(), root.path().into()];
        let records = self.run(root.path(), &flags, false)?;
        let record = records.iter().find(|it| it.id == *id);
        // It dumps its answer even if that fails its own check.
        let folder = record.map(|it| dump_folder(root.path(), &it.id)).filter(|it| it.exists());
        Ok(Dump { folder: folder.ok_or_else(|| why_it_gave_nothing(record))?, _root: root })
    }

    /// The folder is the run's working space. It lasts until it is dropped.
    pub(super) fn folder(&self) -> Result<TempDir> {
        TempDir::new_in(&self.program.scratch.folder).context("a folder for the other build")
    }

    /// The records of a run with these flags. A run that times may write copies beside its program, so it gets a
    /// copy of its own.
    pub(super) fn run(
        &self,
        folder: &Path,
        flags: &[OsString],
        times: bool,
    ) -> Attempt<Vec<Record>> {
        let Options { seed, threads, timeout, max_memory, gpu, cache, finalists, max_time, .. } =
            self.options;
        let json = folder.join("results.json");
        let run = |mut command: Command| {
            self.flag_variables.iter().for_each(|name| _ = command.env_remove(name));
            command.envs(variable_for(self.tier));
            command.env("TMPDIR", folder).env("CARGO_TARGET_DIR", folder).arg("--json").arg(&json);
            command.args([
                format!("--seed={seed}"),
                format!("--threads={threads}"),
                format!("--timeout={timeout}"),
                format!("--max-memory={max_memory}"),
            ]);
            command.args((gpu > 0).then(|| format!("--device=cuda:{gpu}")));
            match times {
                true => command.args([
                    "--bench".to_owned(),
                    format!("--max-time={max_time}"),
                    format!("--cache={cache}"),
                    format!("--finalists={finalists}"),
                ]),
                // This leaves its audits and probes next to no time.
                false => command.arg("--max-time=0.001"),
            };
            command
                .args(flags)
                .process_group(0)
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::piped());
            let child = command.spawn().context(self.program.executable.path.display())?;
            let group = Pid::from_child(&child);
            self.program.scratch.watch_group(group, true);
            let output = child.wait_with_output();
            self.program.scratch.watch_group(group, false);
            // It reports on a case that fails, so the exit code does not matter.
            let complaint =
                String::from_utf8_lossy(&output.context("the other build")?.stderr).into_owned();
            ensure!(
                json.exists(),
                "the other build gave no results: {}",
                complaint.lines().last().unwrap_or_default()
            );
            Attempt::Ok(())
        };
        let program = self.program.at_tier(self.tier)?;
        if times { run(program.command(program.copy(None)?)) } else { program.start(None, &run) }?;
        Ok(load(&json, "")?.cases)
    }
}

/// The flags that list the cases of a workload.
pub(super) fn listing_flags(workload: &Path, selection: &Selection) -> Vec<OsString> {
    let Selection { filter, tag, skip_tag, op, device, dtype, skip, shard, .. } = selection;
    let lists =
        [("tag", tag), ("skip-tag", skip_tag), ("op", op), ("dtype", dtype), ("skip", skip)];
    let named = lists
        .into_iter()
        .flat_map(|(name, values)| values.iter().map(move |it| format!("--{name}={it}")));
    let device = device.map(|it| {
        if let DeviceChoice::Cuda(card) = it {
            format!("--device=cuda:{card}")
        } else {
            "--device=cpu".to_owned()
        }
    });
    let words =
        named.chain(device).chain(shard.map(|[part, count]| format!("--shard={part}/{count}")));
    let words = words.chain(["--".to_owned()]).chain(filter.iter().cloned());
    ["--list".into(), "--workload".into(), workload.into()]
        .into_iter()
        .chain(words.map(OsString::from))
        .collect()
}

pub(super) fn why_it_gave_nothing(record: Option<&Record>) -> Failure {
    let cause = if record.is_some_and(|it| it.status == Status::Skipped) {
        Cause::Skip
    } else {
        Cause::Other
    };
    cause.with(
        record.and_then(|it| it.reason.clone()).unwrap_or_else(|| "it gave no answer".to_owned()),
    )
}
