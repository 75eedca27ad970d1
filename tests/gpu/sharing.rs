//! Sharing the card with other processes: peers, other builds, and a card that admits only one.

use std::collections::HashSet;
use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering};

use opbench::prelude::*;
use opbench::{Error, Result};

use crate::fixtures::Floats;
use crate::support::{self, Run, Sandbox};
use crate::{
    Card, QUICK, SLOW_HOLDS, assert_failed, assert_has_no_hold, assert_timed, has_note, logged,
    the_stand_in,
};

/// Its first call in a group fails if the pool still keeps what the group before has freed.
#[op_bench(configs = { group in [1, 2] }, tags = ["odd"])]
fn hoards(gpu: &Gpu, group: usize) -> Result<()> {
    const BYTES: usize = 128 << 20;
    static LATEST_GROUP: AtomicUsize = AtomicUsize::new(0);
    if LATEST_GROUP.swap(group, Ordering::Relaxed) == group {
        return Ok(());
    }
    let (others_can_have, _) = gpu.stream().context().mem_get_info()?;
    let kept = gpu.free_memory()?.saturating_sub(others_can_have);
    drop(gpu.zeros::<u8>(BYTES)?);
    if kept < BYTES { Ok(()) } else { Err(Error::Invalid(format!("{kept} bytes are kept"))) }
}

fn the_pool_is_trimmed_after_each_group() {
    // On a real card, other programs change what is free.
    for flags in ["", "--in-process"] {
        support::run(&format!("--op hoards --check {flags}")).exits(0).says("2 ok");
    }
}

#[op_bench(configs = { n in [4096, 4097] }, tags = ["odd"], check = |x: &[f32]| x.to_vec())]
fn copies(gpu: &Gpu, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
    gpu.copy(x, y)
}

fn a_peer() -> Result<(), String> {
    the_stand_in().and_then(|()| support::numpy())
}

/// A sandbox with `peer.py`, and the flags that start it with these functions.
fn with_peer(functions: &str) -> (Sandbox, String) {
    let (sandbox, package) = (Sandbox::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/../python"));
    sandbox.write("peer.py", include_str!("peer.py"));
    let peer = format!("PYTHONPATH=\"{package}\" python3 peer.py {functions}");
    (sandbox, format!("--op copies --peer '{peer}' {QUICK}"))
}

fn a_peers_time_on_the_host_does_not_count() {
    let (sandbox, flags) = with_peer("slow_host other_stream");
    let run = sandbox.run(&format!("{flags} --set n=4096")).exits(0);
    assert_timed(run.case("slow_host"));
    assert!(run.case("slow_host")["time_ns"]["median"].as_f64().unwrap() < 2e6, "{run}");
    assert!(!has_note(run.case("slow_host"), "its own way"), "{run}");
    assert!(has_note(run.case("other_stream"), "work on other streams"), "{run}");
}

fn a_peer_that_waits_changes_the_method_of_its_group() {
    let (sandbox, flags) = with_peer("waits");
    let run = sandbox.run(&format!("{flags} --set n=4096")).exits(0);
    assert!(has_note(run.case("/waits/"), "it waits for the device"), "{run}");
    assert!(has_note(run.case("/copies/"), "a call at a time"), "{run}");
}

fn a_peer_flushes_as_we_do() {
    let (sandbox, flags) = with_peer("slow_host");
    let log = logged(&sandbox, &format!("{flags} --set n=4096 --cache cold"));
    let flush = format!(
        "reset persisting lines\nset {} bytes\nlaunch hold\n",
        Card::find(0).unwrap().l2_bytes
    );
    // Only the peer's calls set bytes.
    assert!(
        log.contains(&format!("{flush}set 1 bytes\n"))
            && log.contains(&format!("{flush}launch count")),
        "{log}"
    );
}

fn a_peer_whose_launches_block_gets_no_time() {
    let (sandbox, flags) = with_peer("slow_host");
    let flags = flags.replace("PYTHONPATH", "CUDA_LAUNCH_BLOCKING=1 PYTHONPATH");
    let run = sandbox.run(&format!("{flags} --set n=4096")).exits(1);
    assert_failed(&run, "slow_host", "a launch blocks the host");
    sandbox.run(&format!("{flags} --set n=4096 --check")).exits(0);
}

fn a_peer_takes_part_in_a_models_replay() {
    let (sandbox, flags) = with_peer("slow_host waits");
    sandbox.write("calls.csv", "op,n,count\ncopies,4096,3\nunknown,1,1\n");
    let run = sandbox.run_with(&SLOW_HOLDS, &format!("{flags} --workload calls.csv")).exits(0);
    for case in run.cases() {
        assert_has_no_hold(case);
        assert!(!has_note(case, "replay"), "{run}");
    }
}

fn another_build_is_compared_in_a_few_processes() {
    let flags =
        format!("--op copies --against '{}' {QUICK}", std::env::current_exe().unwrap().display());
    let log = logged(&Sandbox::new(), &flags);
    let opened = HashSet::<_>::from_iter(log.lines().filter(|it| it.starts_with("open the card")));
    // One for each build, one for each case's answer in the other build, and one for the history probe.
    assert_eq!(opened.len(), 5, "{opened:?}");
}

fn a_peer_is_replaced_after_a_fault() {
    let (sandbox, flags) = with_peer("faults_at_4096");
    let run = sandbox.run(&flags).exits(1);
    assert_failed(&run, "faults_at_4096/n=4096", "an access to freed memory");
    assert_timed(run.case("faults_at_4096/n=4097"));
}

/// Runs on a card in exclusive-process mode.
fn exclusively(sandbox: &Sandbox, variables: &[(&str, &str)], flags: &str) -> Run {
    let lock = sandbox.path("card");
    sandbox.run_with(
        &[variables, &[("CUDA_STANDIN_EXCLUSIVE", lock.to_str().unwrap())]].concat(),
        flags,
    )
}

fn an_exclusive_card_is_taken_in_turns() {
    let (sandbox, this_build) = (Sandbox::new(), std::env::current_exe().unwrap());
    let case = "--exact copies/copies/n=4096 --max-time 0.02";
    let run = exclusively(&sandbox, &[], &format!("{case} --against '{}'", this_build.display()))
        .exits(0);
    assert!(
        run.case("copies")["change"]["ratio"].is_f64()
            && !has_note(run.case("copies"), "not compared"),
        "{run}"
    );
    for flags in ["--criterion", "--save-baseline first", "--in-process"] {
        let run =
            exclusively(&sandbox, &[], &format!("--op copies --max-time 0.02 {flags}")).exits(0);
        run.cases().iter().for_each(assert_timed);
    }
}

fn a_peer_that_is_locked_out_says_why() {
    let (sandbox, flags) = with_peer("slow_host");
    let run = exclusively(&sandbox, &[], &format!("{flags} --set n=4096")).exits(1);
    assert_failed(&run, "slow_host", "admits one process at a time");
    assert_timed(run.case("/copies/"));
}

/// As nextest starts a test, on a card in exclusive-process mode.
fn as_nextest(sandbox: &Sandbox, flags: &str) -> Run {
    let mut command = sandbox.command(flags);
    command.env("CUDA_STANDIN_EXCLUSIVE", sandbox.path("card")).env("TMPDIR", sandbox.path(""));
    Run::of(command.env("NEXTEST", "1"))
}

fn a_busy_card_is_a_failure() {
    let sandbox = Sandbox::new();
    let another_process = File::create(sandbox.path("card")).unwrap();
    another_process.lock().unwrap();
    as_nextest(&sandbox, "--exact copies/copies/n=4096 --nocapture")
        .exits(1)
        .says("cuda:0 is busy");
    as_nextest(&sandbox, "--list --format terse --ignored --op copies")
        .exits(0)
        .never_says("copies");
}

/// Longer than a process waits for a card that is being handed over.
#[op_bench(tags = ["odd"])]
fn keeps_the_card(_gpu: &Gpu) {
    static FIRST: std::sync::Once = std::sync::Once::new();
    FIRST.call_once(|| std::thread::sleep(std::time::Duration::from_secs(3)));
}

fn nextests_tests_queue_for_an_exclusive_card() {
    let sandbox = Sandbox::new();
    let test = || as_nextest(&sandbox, "--op keeps_the_card").exits(0).says("1 passed");
    std::thread::scope(|scope| [scope.spawn(test), scope.spawn(test)].map(|it| it.join().unwrap()));
}

support::tests![needs the_stand_in:
    the_pool_is_trimmed_after_each_group,
    an_exclusive_card_is_taken_in_turns,
    a_busy_card_is_a_failure,
    another_build_is_compared_in_a_few_processes,
    nextests_tests_queue_for_an_exclusive_card,
];
support::tests![needs a_peer:
    a_peers_time_on_the_host_does_not_count,
    a_peer_that_waits_changes_the_method_of_its_group,
    a_peer_flushes_as_we_do,
    a_peer_whose_launches_block_gets_no_time,
    a_peer_takes_part_in_a_models_replay,
    a_peer_is_replaced_after_a_fault,
    a_peer_that_is_locked_out_says_why,
];
