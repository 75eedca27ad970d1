//! The run's side of a peer's processes.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use opbench_runtime::protocol::Offer;
use rustix::process::{Pid, Signal, getpgrp, kill_process_group};

use super::child::Child;
use super::descendants::descendants;
use super::keeper::Keeper;
use crate::base::{Attempt, Context, invalid, unique};

/// A shell command under a keeper. All that it has started ends when this is dropped, or this process dies.
pub(super) struct PeerProcess {
    pub(super) child: Child,
    shell: Pid,
    /// A search takes too long to repeat for each sample, so its result is kept.
    groups: Vec<Pid>,
}

impl PeerProcess {
    /// Starts the command and waits for its greeting. The folders are removed when it ends.
    pub(super) fn start(
        shell_command: &str,
        variables: impl Iterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
        folders: &[PathBuf],
        timeout: f64,
    ) -> Attempt<(Self, Vec<Offer>)> {
        let (mut ours, theirs) = UnixStream::pair().context("a socket for a peer")?;
        let lifeline = ours.try_clone().context("a socket for a peer")?;
        let mut command = Keeper::command(&this_program(), shell_command, folders, theirs);
        command.envs(variables);
        let (child, offers) = Child::start(command, timeout, Some(lifeline))?;
        let mut id = [0; 4];
        ours.read_exact(&mut id).context("its process id")?;
        let shell = Pid::from_raw(i32::from_ne_bytes(id));
        let shell = shell.ok_or_else(|| invalid!("it has no process id"))?;
        let mut process = Self { child, shell, groups: Vec::new() };
        process.find_groups();
        Ok((process, offers))
    }

    /// Looks for the process groups that it has made, as `timeout` and `setsid` do.
    pub(super) fn find_groups(&mut self) {
        let keeper = self.child.id();
        let groups = descendants(keeper).into_iter().map(|process| process.group);
        let groups = groups.filter(|group| ![keeper, getpgrp()].contains(group));
        self.groups = unique([self.shell].into_iter().chain(groups));
    }

    /// Signals each of its process groups. An empty group needs no signal.
    pub(super) fn signal(&self, signal: Signal) {
        for &group in &self.groups {
            let _ = kill_process_group(group, signal);
        }
    }
}

/// The running program, even if a build has since replaced its file.
fn this_program() -> PathBuf {
    std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or("/proc/self/exe".into())
}
