//! Crashes, hangs and signals.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use opbench::prelude::*;

use crate::support::{Sandbox, run, tests};

pub(crate) fn misbehave(how: &str) {
    // A core file would only slow the test down.
    let none = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `none` is a valid limit.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
    match how {
        // SAFETY: none is needed: the process is meant to die, and the address is never mapped.
        "segfault" => unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(1) },
        "abort" => std::process::abort(),
        "exit" => std::process::exit(0),
        "hang" => {
            println!("hanging");
            // Long past any test's patience, but a worker that is left behind does end.
            std::thread::sleep(Duration::from_secs(600));
        }
        _ => {}
    }
}

configs! { WAYS { how in ["before", "segfault", "abort", "exit", "after"] } }

#[op_bench(op = "crash", baseline, configs = WAYS, tags = ["fatal"])]
fn steady(how: &str) -> usize {
    how.len()
}

#[op_bench(op = "crash", configs = WAYS, tags = ["fatal"])]
fn shaky(how: &str) -> usize {
    misbehave(how);
    how.len()
}

fn a_crash_fails_its_case_alone() {
    let run = run("--op crash --max-time 0.001").exits(1);
    let failed = run.cases().iter().filter(|case| case["time_ns"].is_null());
    assert_eq!((run.ids().len(), failed.count()), (10, 3), "{run}");
    for (how, cause) in [("segfault", "SIGSEGV"), ("abort", "SIGABRT"), ("exit", "exit status: 0")]
    {
        let case = run.case(&format!("shaky/how={how}"));
        assert!(case["reason"].as_str().unwrap().contains(cause), "{case}");
        assert!(case["replay"].is_string());
    }
}

#[op_bench(op = "late_crash", baseline, tags = ["fatal"])]
fn on_call_100() -> u8 {
    static CALLS: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    if CALLS.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 100 {
        misbehave("abort");
    }
    1
}

#[op_bench(op = "late_crash", tags = ["fatal"])]
fn survivor() -> u8 {
    1
}

fn a_baseline_that_crashes_while_it_is_timed_spares_its_rival() {
    let run = run("--op late_crash --max-time 0.02").exits(1);
    assert_eq!(run.case("on_call_100")["status"], "failed");
    assert!(
        run.case("survivor")["time_ns"].is_object() && run.case("survivor")["versus"].is_null()
    );
}

fn a_hang_fails_its_case_alone() {
    let run = run("--op crash --check --set how=hang,after --timeout 1")
        .exits(1)
        .says("timed out after 1 s");
    let statuses = Vec::from_iter(run.cases().iter().map(|case| &case["status"]));
    assert_eq!(statuses, ["ok", "failed", "ok", "ok"]);
}

fn in_process_there_is_no_worker_to_take_the_crash() {
    run("--op crash --set how=before --in-process --max-time 0.001").exits(0);
    run("--op panics --in-process --check").exits(1).says("one is too few");
    assert_eq!(run("--op crash --set how=abort --in-process").code, None);
}

fn a_signal_leaves_finished_cases_and_no_worker() {
    let sandbox = Sandbox::new();
    sandbox.run("--op bare --max-time 0.001 --save-baseline main").exits(0);
    let baseline = sandbox.read(crate::comparing::BASELINE);
    // A terminal signals the whole group, and `kill` only the driver.
    for (signal, sign) in [(libc::SIGINT, -1), (libc::SIGKILL, 1)] {
        let flags = "--bench --op crash --set how=before,hang --max-time 0.001 --json cut.json --save-baseline main";
        let mut command = sandbox.command(flags);
        // SAFETY: `signal` is safe between fork and exec. A shell's background jobs inherit SIGINT as ignored.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGINT, libc::SIG_DFL))) };
        let mut child = command.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        assert!(stdout.by_ref().lines().any(|line| line.unwrap() == "hanging"));
        // SAFETY: the process is our child, and leads its own group.
        unsafe { libc::kill(sign * child.id() as i32, signal) };
        assert!(!child.wait().unwrap().success());

        // The worker shares the pipe, which therefore ends when the worker does.
        let (sender, ended) = std::sync::mpsc::channel();
        std::thread::spawn(move || sender.send(stdout.lines().count()));
        ended.recv_timeout(Duration::from_secs(120)).expect("the worker is still running");
        let cut = sandbox.json("cut.json");
        assert_eq!(
            (cut["cases"].as_array().unwrap().len(), &cut["interrupted"]),
            (2, &true.into())
        );
        assert_eq!(sandbox.read(crate::comparing::BASELINE), baseline);
        sandbox.run("--merge cut.json").exits(0).says("interrupted");
        std::fs::remove_file(sandbox.path("cut.json")).unwrap();
    }
}

#[op_bench(check = || 0_usize)]
fn chatty() -> usize {
    print!("{{\"type\": \"failed\", \"reason\": \"forged\"}}\nhalf a line");
    eprint!("\0");
    std::io::stdin().read(&mut [0; 64]).unwrap()
}

fn a_kernel_may_print_and_read() {
    let run = run("--op chatty --max-time 0.001").exits(0).says("half a line");
    assert_eq!(run.case("chatty")["check"], "passed");
}

tests![
    a_crash_fails_its_case_alone,
    a_baseline_that_crashes_while_it_is_timed_spares_its_rival,
    a_hang_fails_its_case_alone,
    in_process_there_is_no_worker_to_take_the_crash,
    a_signal_leaves_finished_cases_and_no_worker,
    a_kernel_may_print_and_read,
];
