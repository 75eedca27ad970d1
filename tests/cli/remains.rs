//! What a run leaves behind, and what is done to its program while it runs.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};

use opbench::prelude::*;

use crate::support::{Run, Sandbox, tests};

#[track_caller]
fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "it is not so that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// At its first config it does what a build does: it puts another file in its program's place.
#[op_bench(configs = { n in [1, 2, 3] }, tags = ["fatal"])]
fn rebuilt(n: usize) -> usize {
    static REBUILD: Once = Once::new();
    if n == 1 {
        REBUILD.call_once(|| std::fs::rename("next", "bench").unwrap_or_default());
    }
    n
}

fn a_rebuild_during_a_run_changes_nothing() {
    let sandbox = Sandbox::new();
    std::fs::copy("/bin/false", sandbox.path("next")).unwrap();
    let mut command = sandbox.command_of_copy("bench", "--bench --op rebuilt --max-time 0.001");
    Run::of(&mut command).exits(0).says("3 cases: 3 ok");
    assert!(!sandbox.path("next").exists());
}

/// It starts a process in its own group, and one that leaves it.
#[op_bench(tags = ["fatal"])]
fn spawning() {
    static SPAWN: Once = Once::new();
    SPAWN.call_once(|| {
        for (name, group) in [("inside", None), ("outside", Some(0))] {
            let mut sleep = Command::new("sleep");
            sleep.arg("600").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            group.into_iter().for_each(|it| _ = sleep.process_group(it));
            std::fs::write(name, sleep.spawn().unwrap().id().to_string()).unwrap();
        }
    });
}

fn no_process_that_a_kernel_starts_outlives_the_run() {
    for flags in ["--check", "--check --in-process", "--profile 0.001"] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("--op spawning {flags}")).exits(0);
        for name in ["inside", "outside"] {
            // One that nobody has waited for yet has no command line.
            let command_line = format!("/proc/{}/cmdline", sandbox.read(name));
            wait_until("the process has ended", || {
                std::fs::read(&command_line).unwrap_or_default().is_empty()
            });
        }
    }
}

/// It hangs in a moved copy.
#[op_bench(tags = ["fatal"])]
fn stalling() {
    let is_a_copy = std::env::current_exe().unwrap().to_string_lossy().contains("opbench-run-");
    if is_a_copy {
        std::fs::write("stalled", "").unwrap();
        crate::survival::misbehave("hang");
    }
}

fn files_in(folder: &Path) -> usize {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|it| if it.path().is_dir() { files_in(&it.path()) } else { 1 }).sum()
}

fn an_interrupted_comparison_leaves_no_copies() {
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let sandbox = Sandbox::new();
        let mut command = sandbox
            .command_of_copy("bench", "--bench --op stalling --max-time 0.001 --against bench");
        // SAFETY: `signal` is safe between fork and exec. A shell's background jobs inherit SIGINT as ignored.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
        let mut child = command.process_group(0).stdout(Stdio::null()).spawn().unwrap();
        wait_until("the case hangs", || sandbox.path("stalled").exists());
        // SAFETY: the process is our child, and leads its own group.
        unsafe { libc::kill(-(child.id() as i32), signal) };
        assert!(!child.wait().unwrap().success());
        wait_until("the copies are gone", || files_in(&sandbox.path("target")) == 0);
    }
}

tests![
    a_rebuild_during_a_run_changes_nothing,
    no_process_that_a_kernel_starts_outlives_the_run,
    an_interrupted_comparison_leaves_no_copies,
];
