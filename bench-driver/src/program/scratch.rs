//! A run's temporary folder, and the janitor that clears up after the run however it ends.
//!
//! A killed run cannot clean up, so the janitor is a process apart. It reads a pipe from the run until that
//! closes. Then it ends the run's workers and all that they have started, and removes the folder.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use opbench_runtime::protocol::{RUN_MARK, WORKER_FLAG};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::executable::Executable;
use crate::base::{Context, Result};

/// After the worker's flag, this makes the program a janitor.
const JANITOR_WORD: &str = "clean";
const PREFIX: &str = "opbench-run-";
/// A folder this old has lost its janitor too, as when a whole container is killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(7 * 24 * 3600);
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Scratch {
    pub(crate) folder: PathBuf,
    janitor: RefCell<Child>,
    names: Cell<usize>,
}

impl Scratch {
    /// It lies in `parent`, or in the system's temporary folder if that cannot be written.
    pub(crate) fn new(parent: &Path, program: &Executable) -> Result<Self> {
        let is_abandoned = |entry: &fs::DirEntry| {
            let age =
                entry.metadata().and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
            entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())
                && age.is_some_and(|it| it > ABANDONED_AFTER)
        };
        for entry in fs::read_dir(parent).into_iter().flatten().flatten().filter(is_abandoned) {
            let _ = fs::remove_dir_all(entry.path());
        }
        // Another build may run in another working folder. `TempDir` makes its path absolute.
        let in_parent = fs::create_dir_all(parent)
            .and_then(|()| tempfile::TempDir::with_prefix_in(PREFIX, parent));
        let folder = in_parent
            .or_else(|_| tempfile::TempDir::with_prefix(PREFIX))
            .context("a temporary folder")?;
        let path = if program.is_in_place() { &program.path } else { Path::new("/proc/self/exe") };
        let mut command = Command::new(path);
        command.args([WORKER_FLAG, JANITOR_WORD]).arg(folder.path()).env_remove(RUN_MARK);
        // A signal to the run's group must spare the janitor.
        let janitor = command
            .process_group(0)
            .stdin(Stdio::piped())
            .spawn()
            .context("starting this program again")?;
        Ok(Self { folder: folder.keep(), janitor: janitor.into(), names: Cell::new(0) })
    }

    /// A path in the folder that nothing else has.
    pub(crate) fn new_path(&self) -> PathBuf {
        self.folder.join(self.names.replace(self.names.get() + 1).to_string())
    }

    /// Has the janitor end this group of processes, unless the run does so first and says so.
    pub(crate) fn watch_group(&self, group: Pid, is_running: bool) {
        let line = format!("{} {is_running}\n", group.as_raw_nonzero());
        // If the janitor is gone, the workers still end with the run.
        let _ =
            self.janitor.borrow_mut().stdin.as_mut().map(|pipe| pipe.write_all(line.as_bytes()));
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // This closes the pipe first.
        let _ = self.janitor.get_mut().wait();
    }
}

/// Does a janitor's work, if this process was started as one.
pub(crate) fn serve_as_janitor() -> bool {
    let mut arguments = std::env::args_os().skip(2);
    let Some(folder) = arguments.next().filter(|word| word == JANITOR_WORD).and(arguments.next())
    else {
        return false;
    };
    // The janitor has the run's name, so a kill by name reaches both.
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        // SAFETY: ignoring a signal runs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    let mut groups = HashSet::new();
    for line in std::io::stdin().lock().lines().map_while(std::io::Result::ok) {
        let Some((group, is_running)) = line.split_once(' ') else { continue };
        let Some(group) = group.parse().ok().filter(|&it| it > 1).and_then(Pid::from_raw) else {
            continue;
        };
        let _ = if is_running == "true" { groups.insert(group) } else { groups.remove(&group) };
    }
    for group in groups {
        let _ = kill_process_group(group, Signal::KILL);
    }
    // A process may fork between the search and the signal.
    let deadline = Instant::now() + PATIENCE;
    while marked(&folder).filter(|&it| kill_process(it, Signal::KILL).is_ok()).count() > 0
        && Instant::now() < deadline
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    if Path::new(&folder).file_name().is_some_and(|it| it.as_bytes().starts_with(PREFIX.as_bytes()))
    {
        let _ = fs::remove_dir_all(folder);
    }
    true
}

/// The processes that have inherited the run's mark. That finds those that have left their group.
fn marked(mark: &OsStr) -> impl Iterator<Item = Pid> {
    let entry = [RUN_MARK.as_bytes(), b"=", mark.as_bytes()].concat();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |process| {
        let id = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        let variables = fs::read(process.path().join("environ")).ok()?;
        variables.split(|&byte| byte == 0).any(|it| it == entry).then_some(id)
    })
}
