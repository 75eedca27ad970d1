//! The keeper: the process that runs a peer's command, and ends all that the command has started.
//!
//! A killed run cannot clean up, and `timeout` or `setsid` takes a peer out of its process group. So the
//! keeper is a process apart, which adopts the command's orphans. It watches a socket to the run, its
//! lifeline, which closes however the run ends.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use opbench_runtime::protocol::{RUN_MARK, WORKER_FLAG};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};

use super::descendants::descendants;

/// After the worker's flag, this makes the program a keeper.
const KEEPER_WORD: &str = "keep";
/// How long the processes get to exit after each of the two signals.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) struct Keeper {
    lifeline: RawFd,
    command: OsString,
    /// These are removed at the end.
    folders: Vec<OsString>,
}

impl Keeper {
    /// The command that starts `program` as a keeper. The keeper first sends the shell's id on the lifeline.
    pub(super) fn command(
        program: &Path,
        shell_command: &str,
        folders: &[PathBuf],
        lifeline: UnixStream,
    ) -> Command {
        let mut command = Command::new(program);
        let descriptor = lifeline.as_raw_fd().to_string();
        command.args([WORKER_FLAG, KEEPER_WORD, &descriptor, shell_command]).args(folders);
        // It must outlive the run, to end its peer gently.
        command.env_remove(RUN_MARK);
        // SAFETY: `fcntl` is safe between fork and exec, and the closure allocates nothing.
        unsafe { command.pre_exec(move || Ok(fcntl_setfd(&lifeline, FdFlags::empty())?)) };
        command
    }

    /// `None` unless this process was started as a keeper.
    pub(crate) fn from_arguments() -> Option<Self> {
        let mut arguments = std::env::args_os().skip(2);
        arguments.next().filter(|word| word == KEEPER_WORD)?;
        let lifeline = arguments.next()?.to_str()?.parse().ok().filter(|&it| it > 2)?;
        Some(Self { lifeline, command: arguments.next()?, folders: arguments.collect() })
    }

    /// Runs the command until it or the run ends. This process then ends as the command did.
    pub(crate) fn run(self) -> io::Result<()> {
        // SAFETY: `Self::command` passes this descriptor for the keeper alone, and nothing else here owns it.
        let mut lifeline = unsafe { UnixStream::from_raw_fd(self.lifeline) };
        fcntl_setfd(&lifeline, FdFlags::CLOEXEC)?;
        #[cfg(target_os = "linux")]
        let _ = process::set_child_subreaper(Some(process::getpid()));
        let shell = Command::new("sh").arg("-c").arg(&self.command).process_group(0).spawn()?;
        let shell = Pid::from_child(&shell);
        // The keeper has the run's name, so a kill by name reaches both. The shell must not inherit this.
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
            // SAFETY: ignoring a signal runs no handler.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        // An open copy of the peer's socket would hide the peer's death from the run.
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;

        let (sender, ending) = mpsc::channel();
        let on_hang_up = sender.clone();
        std::thread::spawn(move || {
            // An error means that the run has gone, as the end of the stream does.
            let _ = lifeline.write_all(&shell.as_raw_nonzero().get().to_ne_bytes());
            let _ = lifeline.read_to_end(&mut Vec::new());
            on_hang_up.send(ExitStatus::default())
        });
        std::thread::spawn(move || reap(shell, &sender));
        let status = ending.recv().unwrap_or_default();
        end_processes(shell);
        for folder in &self.folders {
            let _ = std::fs::remove_dir_all(folder);
        }
        exit_with(status)
    }
}

/// Waits for every child, and sends the status with which the peer has ended.
///
/// A shell that succeeds may have left the peer in the background, as `setsid` does when it forks. The
/// peer has then ended only when no child is left.
fn reap(shell: Pid, ending: &mpsc::Sender<ExitStatus>) {
    let mut last = ExitStatus::default();
    loop {
        match process::wait(WaitOptions::empty()) {
            Ok(Some((child, status))) => {
                last = ExitStatus::from_raw(status.as_raw());
                if child == shell && !last.success() {
                    let _ = ending.send(last);
                }
            }
            Ok(None) | Err(Errno::INTR) => {}
            Err(_) => break,
        }
    }
    let _ = ending.send(last);
}

/// SIGTERM comes first, because a client such as `docker` or `srun` passes it on to a peer that runs elsewhere.
fn end_processes(shell: Pid) {
    let signal_all = |signal| {
        let _ = process::kill_process_group(shell, signal);
        for other in descendants(process::getpid()).iter().filter(|it| it.group != shell) {
            let _ = process::kill_process(other.id, signal);
        }
    };
    let repeat_while_any_is_left = |step: &dyn Fn()| {
        let deadline = Instant::now() + GRACE;
        let is_any_left = || {
            process::test_kill_process_group(shell).is_ok()
                || !descendants(process::getpid()).is_empty()
        };
        while is_any_left() && Instant::now() < deadline {
            step();
            std::thread::sleep(Duration::from_millis(5));
        }
    };
    signal_all(Signal::TERM);
    signal_all(Signal::CONT);
    repeat_while_any_is_left(&|| {});
    // A process may fork between the search and the signal.
    repeat_while_any_is_left(&|| signal_all(Signal::KILL));
}

/// The run reports the keeper's status as the peer's.
fn exit_with(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // The keeper's core file would replace the peer's.
        let _ = process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        // SAFETY: a signal's default action runs no handler.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}
