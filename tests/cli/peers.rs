//! Peers behind other commands: their processes, and the folder of their files.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use opbench::prelude::*;

use crate::support::{Sandbox, tests};

const WRAPPERS: [&str; 3] = ["timeout 600", "setsid", "setsid --fork timeout 600"];
const PATIENCE: Duration = Duration::from_secs(120);

#[op_bench(tags = ["peer"])]
fn echoed(#[dense(5)] x: &[u8]) -> Vec<u8> {
    if std::env::var_os("WATCHES").is_some() {
        let id = std::fs::read_to_string("peer.pid").unwrap();
        let status = || std::fs::read_to_string(format!("/proc/{}/stat", id.trim())).unwrap();
        // A signal takes effect only when its process is next scheduled.
        let start = Instant::now();
        while !status().contains(") T ") {
            assert!(start.elapsed() < PATIENCE, "the peer is not stopped");
        }
    }
    x.to_vec()
}

fn with_peer() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("peer.sh", include_str!("peer.sh"));
    sandbox
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Ending {
    Finish,
    Timeout,
    Interrupt,
    Kill,
}

fn assert_nothing_is_left(wrapper: &str, flags: &str, ending: Ending) {
    let sandbox = with_peer();
    let peer = format!("--peer '{wrapper} sh peer.sh'");
    let mut command = sandbox.command(&format!("--tag peer --check {peer} {flags}"));
    command.envs((ending != Ending::Finish).then_some(("HANGS", "1")));
    command.envs((ending == Ending::Timeout).then_some(("OPBENCH_TIMEOUT", "2")));
    // SAFETY: `signal` is safe between fork and exec. A shell's background jobs inherit SIGINT as ignored.
    unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
    let mut run = command.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    assert!(ending == Ending::Finish || lines.any(|line| line.unwrap() == "hanging"));
    let (signal, code) = match ending {
        Ending::Finish => (None, Some(0)),
        Ending::Timeout => (None, Some(1)),
        Ending::Interrupt => (Some(libc::SIGINT), None),
        Ending::Kill => (Some(libc::SIGKILL), None),
    };
    if let Some(signal) = signal {
        // SAFETY: the process is our child, and leads its own group.
        unsafe { libc::kill(-(run.id() as i32), signal) };
    }
    assert_eq!(run.wait().unwrap().code(), code, "{wrapper}, {ending:?}");

    // Each of the peer's processes shares the pipe, which therefore ends when the last of them does.
    let (sender, ended) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(lines.count()));
    assert!(ended.recv_timeout(PATIENCE).is_ok(), "{wrapper}: the peer outlives {ending:?}");
    let folder = sandbox.read("folder.txt");
    assert!(!Path::new(folder.trim()).parent().unwrap().exists(), "{wrapper}, {ending:?}");
}

fn no_peer_outlives_its_run() {
    for ending in [Ending::Finish, Ending::Timeout, Ending::Interrupt, Ending::Kill] {
        WRAPPERS.iter().for_each(|wrapper| assert_nothing_is_left(wrapper, "", ending));
    }
    assert_nothing_is_left("setsid", "--in-process", Ending::Kill);
}

fn a_peer_in_another_group_is_stopped_while_its_rival_runs() {
    for wrapper in WRAPPERS {
        let flags = format!("--tag peer --check --peer '{wrapper} sh peer.sh'");
        let run = with_peer().run_with(&[("WATCHES", "1")], &flags).exits(0);
        assert_eq!(run.case("shell")["check"], "passed", "{run}");
    }
}

#[op_bench(op = "echoed", name = "named", configs = { n in [6, 7] }, tags = ["worker_id"])]
fn naming_its_worker(#[dense(n)] x: &[u8]) -> Vec<u8> {
    static NAMED: std::sync::Once = std::sync::Once::new();
    NAMED.call_once(|| std::fs::write("worker.pid", std::process::id().to_string()).unwrap());
    x.to_vec()
}

fn each_group_has_a_fresh_worker_that_is_paused_while_a_peer_is_timed() {
    let sandbox = Sandbox::new();
    // If the worker is never stopped, the peer times out.
    let watch = r#"until grep -q ') T ' "/proc/$(cat worker.pid)/stat"; do :; done; echo "worker $(cat worker.pid) peer $$"; "#;
    let sample = r#"*'"sample"'*) "#;
    sandbox.write("peer.sh", include_str!("peer.sh").replace(sample, &format!("{sample}{watch}")));
    let run =
        sandbox.run("--tag worker_id --max-time 0.005 --timeout 60 --peer 'sh peer.sh'").exits(0);
    let seen = Vec::from_iter(
        run.stdout.lines().filter_map(|it| it.strip_prefix("worker ")?.split_once(" peer ")),
    );
    let [first, last] = [seen[0], seen[seen.len() - 1]];
    assert!(first.0 != last.0 && first.1 == last.1, "{run}");
}

const PLAIN: &str = "--tag peer --check --peer 'sh peer.sh'";

fn a_peer_that_cannot_see_the_temporary_folder_gets_the_working_folder() {
    let sandbox = with_peer();
    let working = sandbox.path("").canonicalize().unwrap();
    let private = working.join("private");
    let temporary = ("TMPDIR", private.to_str().unwrap());
    std::fs::create_dir(&private).unwrap();
    for (hidden, expected) in [("", &private), ("*/private/*", &working)] {
        let run = sandbox.run_with(&[temporary, ("HIDDEN", hidden)], PLAIN).exits(0);
        assert_eq!(run.case("shell")["check"], "passed", "{run}");
        let folder = sandbox.read("folder.txt");
        assert_eq!(Path::new(&folder).ancestors().nth(2), Some(&**expected));
    }
}

fn the_folder_of_a_peer_can_be_set() {
    let sandbox = with_peer();
    let shared = ("OPBENCH_PEER_FOLDER", "new/shared");
    sandbox.run_with(&[shared], PLAIN).exits(0);
    let folder = sandbox.read("folder.txt");
    assert!(folder.starts_with('/') && folder.contains("/new/shared/"), "{folder}");
    sandbox.run_with(&[shared, ("HIDDEN", "*/shared/*")], PLAIN).exits(1).says("new/shared;");
    let unusable = sandbox.run_with(&[("OPBENCH_PEER_FOLDER", "peer.sh/below")], PLAIN);
    let reason = unusable.case("peer1")["reason"].as_str().unwrap();
    assert!(reason.contains("no folder for its files can be made in peer.sh/below"), "{reason}");
}

fn a_peer_that_sees_no_folder_is_told_the_remedy() {
    let run = with_peer().run_with(&[("HIDDEN", "*")], PLAIN).exits(1);
    let reason = run.case("shell")["reason"].as_str().unwrap();
    for words in ["cannot read its files", "OPBENCH_PEER_FOLDER", "no file /"] {
        assert!(reason.contains(words), "{reason}");
    }
}

fn a_dead_peer_is_reported_with_its_own_status() {
    for (death, status) in [("exit 7", "exit status: 7"), ("kill -KILL $$", "SIGKILL")] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "peer.sh",
            include_str!("peer.sh")
                .replace("case $request in", &format!("{death}; case $request in")),
        );
        let run = sandbox.run("--tag peer --check --peer 'exec sh peer.sh'").exits(1);
        let reason = run.case("shell")["reason"].as_str().unwrap();
        assert!(reason.contains(status) && reason.contains("OPBENCH_PEER_FOLDER"), "{reason}");
    }
}

tests![
    each_group_has_a_fresh_worker_that_is_paused_while_a_peer_is_timed,
    no_peer_outlives_its_run,
    a_peer_in_another_group_is_stopped_while_its_rival_runs,
    a_peer_that_cannot_see_the_temporary_folder_gets_the_working_folder,
    the_folder_of_a_peer_can_be_set,
    a_peer_that_sees_no_folder_is_told_the_remedy,
    a_dead_peer_is_reported_with_its_own_status,
];
