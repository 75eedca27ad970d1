//! A fault that happens once, in any process of a run, fails its case.

use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use opbench::prelude::*;

use crate::comparing::{is_build, run_as, write_build};
use crate::support::{Run, Sandbox, tests};

/// The file that says which fault is wanted, in which process and on which call. The fault removes it.
const ORDER: &str = "fault";

struct Order {
    is_abort: bool,
    call: usize,
}

/// `None` unless this is the process that the order names. Each one that calls the kernel adds a byte to a file.
static THIS_PROCESS: LazyLock<Option<Order>> = LazyLock::new(|| {
    let order = std::fs::read_to_string(ORDER).ok().filter(|_| !is_build("first"))?;
    let [how, process, call] = Vec::from_iter(order.split(' '))[..] else { return None };
    let mut tally = std::fs::File::options().create(true).append(true).open("processes").ok()?;
    tally.write_all(b".").ok()?;
    (tally.metadata().ok()?.len().to_string() == process)
        .then_some(Order { is_abort: how == "abort", call: call.parse().ok()? })
});

fn copy_slowly(x: &[u8], y: &mut [u8], micros: u64) {
    let start = Instant::now();
    y.copy_from_slice(x);
    while start.elapsed() < Duration::from_micros(micros) {}
}

fn misbehave_once(y: &mut [u8]) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let Some(order) = &*THIS_PROCESS else { return };
    if CALLS.fetch_add(1, Relaxed) == order.call && std::fs::remove_file(ORDER).is_ok() {
        if order.is_abort {
            crate::survival::misbehave("abort");
        }
        // SAFETY: this is the fault. The byte lies in the margin that follows each output.
        unsafe { y.as_mut_ptr().add(y.len()).write_volatile(0x17) };
    }
}

#[op_bench(configs = { n in [64] }, tags = ["fatal"])]
mod rarely {
    #[op_bench(baseline)]
    fn sound(#[dense(n)] x: &[u8], #[out(n)] y: &mut [u8]) {
        super::copy_slowly(x, y, 20);
    }

    #[op_bench]
    fn flaky(x: &[u8], y: &mut [u8]) {
        super::misbehave_once(y);
        super::copy_slowly(x, y, 10);
    }
}

#[op_bench(configs = { n in [64] }, tune = { k in 1..=9 }, tags = ["fatal"])]
fn lapsing(k: u64, #[dense(n)] x: &[u8], #[out(n)] y: &mut [u8]) {
    if k == 3 {
        misbehave_once(y);
    }
    copy_slowly(x, y, if k == 3 { 1 } else { 20 });
}

/// `None` if the run ended before the fault was due.
fn run_with_fault(sandbox: &Sandbox, order: &str, flags: &str) -> Option<Run> {
    sandbox.write(ORDER, order);
    sandbox.write("processes", "");
    let run = run_as(sandbox, "new", &format!("{flags} --max-time 0.02"));
    (!sandbox.path(ORDER).exists()).then(|| run.exits(1))
}

fn a_fault_in_any_process_fails_its_case() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    // The least number of processes that call the kernel. There are more if the code is moved.
    for (flags, processes) in
        [("--op rarely", 1), ("rarely/flaky --against first", 5), ("rarely/flaky --threads 1,2", 5)]
    {
        for (how, process) in
            ["abort", "stray"].into_iter().flat_map(|how| (1..=5).map(move |it| (how, it)))
        {
            let call = usize::from(how == "abort" && process == 1);
            let Some(run) = run_with_fault(&sandbox, &format!("{how} {process} {call}"), flags)
            else {
                assert!(process > processes, "{flags} had no process {process}");
                continue;
            };
            let failed =
                Vec::from_iter(run.cases().iter().filter(|case| case["status"] == "failed"));
            assert!(
                matches!(failed[..], [case] if case["contender"] == "flaky" && case["time_ns"].is_null()),
                "{how} {process}: {run}"
            );
        }
    }
}

fn one_stray_write_beside_a_rival_fails_and_wins_no_race() {
    let sandbox = Sandbox::new();
    // The checks make a few calls. These fall in the race, the timing and the audits.
    for call in [8, 12, 30, 100] {
        let run = run_with_fault(&sandbox, &format!("stray 1 {call}"), "--op rarely")
            .expect("the call is made");
        assert_eq!(
            [&run.case("flaky")["check"], &run.case("sound")["status"]],
            ["failed", "ok"],
            "{run}"
        );
        let run = run_with_fault(&sandbox, &format!("stray 1 {call}"), "--op lapsing")
            .expect("the call is made");
        assert!(
            run.case("k=3")["check"] == "failed" && run.case("k=3")["variant"]["rank"].is_null(),
            "{run}"
        );
    }
}

tests![
    a_fault_in_any_process_fails_its_case,
    one_stray_write_beside_a_rival_fails_and_wins_no_race
];
