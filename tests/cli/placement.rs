//! Verdicts across placements of the code. The kernels look at their own address, so the effect is the same
//! on every processor.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use opbench::prelude::*;

use crate::support::{Sandbox, run, tests};

fn movable_code() -> Result<(), String> {
    crate::support::need(cfg!(all(target_os = "linux", target_arch = "x86_64")), "x86-64 Linux")
}

fn spin(micros: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(micros) {}
}

/// Which quarter of a cache line some code starts in.
fn quarter() -> usize {
    (spin as *const ()).addr() / 16 % 4
}

/// The quarter as linked, which the test passes on. Its own program is the one that is linked.
static LINKED: LazyLock<usize> =
    LazyLock::new(|| std::env::var("TEST_QUARTER").map_or(0, |it| it.parse().unwrap()));

fn spin_longer_in(unlucky: usize) {
    spin(if quarter() == (*LINKED + unlucky) % 4 { 40 } else { 20 });
}

#[op_bench(op = "placed", baseline, tags = ["placed"])]
fn lucky() {
    spin_longer_in(2);
}

#[op_bench(op = "placed", tags = ["placed"])]
fn unlucky() {
    spin_longer_in(0);
}

/// It also jumps through a table, calls through a pointer and unwinds, all of which must survive a move.
#[op_bench(op = "placed", tags = ["placed"])]
fn laborious() {
    static UNWOUND: LazyLock<bool> = LazyLock::new(|| {
        std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(()))).is_err()
    });
    let mut sum = u64::from(*UNWOUND);
    for step in 0..6 {
        sum = match black_box(step) {
            0 => sum + 3,
            1 => sum * 5,
            2 => sum ^ 9,
            3 => black_box(u64::isqrt as fn(u64) -> u64)(sum),
            4 => sum << black_box(2),
            _ => sum - 1,
        };
    }
    assert_eq!(sum, 19);
    spin_longer_in(2);
    spin_longer_in(2);
}

fn a_verdict_follows_the_code_and_not_its_place() {
    let linked = quarter().to_string();
    let run = Sandbox::new()
        .run_with(&[("TEST_QUARTER", &linked)], "--op placed --max-time 0.1")
        .exits(0);
    let [unlucky, laborious] = ["/unlucky", "laborious"].map(|id| &run.case(id)["versus"]);
    assert!(unlucky["ratio"].as_f64().is_some_and(|it| (0.8..1.25).contains(&it)), "{run}");
    assert_eq!([&laborious["verdict"], &laborious["placement"]], ["slower", "varied"], "{run}");
    run.says("where the code lies changes these times");
}

#[op_bench(tags = ["placed"])]
fn placed_beside_a_peer(#[dense(5)] x: &[u8]) -> Vec<u8> {
    spin_longer_in(0);
    x.to_vec()
}

/// The function takes 40 µs as linked, and 24 µs over all placements. The peer says that it takes 34 µs.
fn a_verdict_against_a_peer_holds_across_placements_too() {
    let sandbox = Sandbox::new();
    let timing =
        r#"calls=${request#*'"calls":'}; reply "\"time\", \"ns\": $((34000 * ${calls%%[!0-9]*}))""#;
    let peer = include_str!("peer.sh").replace("echoed", "placed_beside_a_peer");
    sandbox.write("peer.sh", peer.replace(r#"reply '"time", "ns": 1000000'"#, timing));
    let flags = "--op placed_beside_a_peer --max-time 0.1 --peer 'sh peer.sh'";
    let run = sandbox.run_with(&[("TEST_QUARTER", &quarter().to_string())], flags).exits(0);
    let versus = &run.case("shell")["versus"];
    assert!(versus["placement"] == "varied" && versus["verdict"] != "faster", "{run}");
    run.never_says("as linked:");
}

fn a_verdict_says_if_the_code_was_not_moved() {
    let run = run("--op placed --max-time 0.05 --in-process").exits(0).says("slower as linked");
    assert_eq!(run.case("laborious")["versus"]["placement"], "as_linked");
}

fn unchanged_code_is_recognised_and_no_copy_is_left() {
    let (sandbox, program) = (Sandbox::new(), std::env::current_exe().unwrap());
    std::fs::copy(program, sandbox.path("old")).unwrap();
    let run = sandbox.run("--exact placed/lucky/ --max-time 0.02 --against old").exits(0);
    assert_eq!(run.case("lucky")["change"]["placement"], "same_code", "{run}");
    let names = std::fs::read_dir(sandbox.path("target/opbench"))
        .unwrap()
        .map(|it| it.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("opbench-run")).count(), 0);
}

tests![a_verdict_says_if_the_code_was_not_moved,];

crate::support::tests![needs movable_code:
    a_verdict_follows_the_code_and_not_its_place,
    a_verdict_against_a_peer_holds_across_placements_too,
    unchanged_code_is_recognised_and_no_copy_is_left,
];
