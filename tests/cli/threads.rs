//! `--threads` with several counts. The fixtures sleep, so their speed-ups do not depend on the cores.

use std::time::Duration;

use opbench::prelude::*;
use serde_json::json;

use crate::support::{Sandbox, run, tests};

#[op_bench(configs = { n in [8] }, tags = ["counts"], check = |x: &[u8]| x[0])]
mod scaled {
    #[op_bench(baseline)]
    fn serial(#[dense(n)] x: &[u8]) -> u8 {
        std::thread::sleep(Duration::from_millis(8));
        x[0]
    }

    #[op_bench]
    fn parallel(x: &[u8]) -> u8 {
        std::thread::sleep(Duration::from_millis(32) / rayon::current_num_threads() as u32);
        x[0]
    }

    #[op_bench]
    fn racy(x: &[u8]) -> u8 {
        x[0] + u8::from(rayon::current_num_threads() == 4)
    }
}

fn each_case_is_checked_and_timed_at_each_count() {
    let run = run("--op scaled --threads 4,1,2,2 --max-time 0.06").exits(1);
    assert_eq!(run.cases().len(), 9);
    let scaling = |id: &str, field| run.case(id)["scaling"][field].as_f64().expect(id);
    assert_eq!(scaling("parallel/n=8,threads=1", "speed_up"), 1.0);
    assert!((2.0..6.0).contains(&scaling("parallel/n=8,threads=4", "speed_up")), "{run}");
    assert!((0.5..2.0).contains(&scaling("serial/n=8,threads=4", "speed_up")), "{run}");
    assert_eq!(
        scaling("serial/n=8,threads=4", "efficiency"),
        scaling("serial/n=8,threads=4", "speed_up") / 4.0
    );
    let parallel = run.case("parallel/n=8,threads=2");
    assert_eq!(parallel["params"], json!({"n": 8, "threads": 2}));
    assert_eq!(parallel["versus"]["id"], "scaled/serial/n=8,threads=2");

    let racy = run.case("racy/n=8,threads=4");
    assert!(racy["check"] == "failed" && racy["scaling"].is_null(), "{racy}");
    assert!(run.case("racy/n=8,threads=2")["scaling"].is_object());
    assert!(
        racy["replay"].as_str().unwrap().ends_with("'scaled/racy/n=8' --seed 0 --threads '1,2,4'"),
        "{racy}"
    );
    let [low, high] = [0, 1].map(|end| parallel["scaling"]["interval"][end].as_f64().unwrap());
    assert!((low..=high).contains(&scaling("parallel/n=8,threads=2", "speed_up")) && low < high);
    run.says(" scaling ").says(" efficiency ");
}

fn one_count_leaves_the_ids_alone() {
    let run = run("scaled/serial --threads 2,2 --max-time 0.001").exits(0).never_says("efficiency");
    assert_eq!(run.ids(), ["scaled/serial/n=8"]);
}

fn a_stored_run_is_compared_count_by_count() {
    let (sandbox, flags) = (Sandbox::new(), "scaled/racy --threads 1,2 --max-time 0.002");
    sandbox.run(&format!("{flags} --save-baseline old")).exits(0);
    let run = sandbox.run(&format!("{flags} --baseline old")).exits(0);
    assert!(run.cases().len() == 2 && run.cases().iter().all(|case| case["change"].is_object()));
}

#[op_bench(configs = { threads in [2] }, tags = ["counts"])]
fn own_pool(_threads: usize) {}

fn what_cannot_take_several_counts_says_so() {
    for flag in ["--profile", "--in-process", "--criterion"] {
        run(&format!("--op scaled --threads 1,2 {flag}"))
            .exits(2)
            .says("several counts of --threads");
    }
    run("--op own_pool --threads 1,2").exits(2).says("has its own parameter `threads`");
    run("--threads 1,,2").exits(2).says("expected a whole number from 1 to 4096");
    run("--threads 0,2").exits(2).says("expected a whole number from 1 to 4096");
}

const PEER: &str = r#"
import os, time
import opbench

@opbench.peer(op="scaled", name="sleeper")
def sleeper(x):
    def call():
        time.sleep(0.032 / int(os.environ["OMP_NUM_THREADS"]))
        return x[0]
    return call

opbench.serve()
"#;

fn a_peer_runs_at_each_count() {
    let sandbox = Sandbox::new();
    sandbox.write("peer.py", PEER);
    let path = [("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/../python"))];
    let flags = "scaled/serial --threads 1,4 --max-time 0.06 --peer 'python3 -B peer.py'";
    let run = sandbox.run_with(&path, flags).exits(0);
    let peer = run.case("scaled/sleeper/n=8,threads=4");
    assert!(
        peer["check"] == "passed" && peer["scaling"]["speed_up"].as_f64().unwrap() > 2.0,
        "{run}"
    );
}

tests![
    each_case_is_checked_and_timed_at_each_count,
    one_count_leaves_the_ids_alone,
    a_stored_run_is_compared_count_by_count,
    what_cannot_take_several_counts_says_so,
];

crate::support::tests![needs crate::support::numpy:
    a_peer_runs_at_each_count,
];
