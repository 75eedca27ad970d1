//! A workload's calls, as the model makes them.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use opbench::prelude::*;
use serde_json::json;

use crate::support::{Run, Sandbox, tests};

/// A name, and the address of its weights.
type Call = (&'static str, usize);

/// Prints the latest calls of this process, each time that the model's last op ends a step.
fn note(name: &'static str, weights: *const u8) {
    static CALLS: Mutex<VecDeque<Call>> = Mutex::new(VecDeque::new());
    let mut calls = CALLS.lock().unwrap();
    calls.push_back((name, weights.addr()));
    if calls.len() > 14 {
        calls.pop_front();
    }
    if name == "head" && calls.iter().any(|(name, _)| *name != "head") {
        println!("calls {}", json!(*calls));
    }
}

#[op_bench(configs = { n in [4, 8] }, tags = ["replay"])]
#[op_bench(#[dense(4)] x, #[dense(n, 4)] w, #[out(n)] y)]
mod projected {
    fn product(x: &[f32], w: &[f32], y: &mut [f32]) {
        y.iter_mut().zip(w.chunks(4)).for_each(|(y, w)| *y = x[0] * w[0]);
    }

    #[op_bench(baseline)]
    fn direct(x: &[f32], w: &[f32], y: &mut [f32]) {
        super::note(if y.len() == 5 { "direct5" } else { "direct6" }, w.as_ptr().cast());
        product(x, w, y);
    }

    #[op_bench]
    fn packed(x: &[f32], w: &[f32], y: &mut [f32]) -> impl FnMut() {
        let w = w.to_vec();
        move || {
            super::note(if y.len() == 5 { "packed5" } else { "packed6" }, w.as_ptr().cast());
            product(x, &w, y);
        }
    }
}

#[op_bench(configs = { n in [4, 8] }, tags = ["replay"])]
fn head(#[dense(n)] x: &[f32], #[dense(n, 2)] w: &[f32]) -> f32 {
    note("head", w.as_ptr().cast());
    x[0] * w[0]
}

fn run_on(name: &str, table: &str, flags: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write(name, table);
    sandbox.run(&format!("--workload {name} --max-time 0.005 {flags}")).exits(0)
}

/// The last `count` calls of a pass in which only this function of `projected` was called. Weights are numbered.
fn pass_of(run: &Run, function: &str, count: usize) -> String {
    let lines = run.stdout.lines().filter_map(|it| it.strip_prefix("calls "));
    let passes = lines.map(|it| serde_json::from_str::<Vec<(String, usize)>>(it).unwrap());
    let mut passes =
        passes.filter(|it| it.len() >= count).map(|it| it[it.len() - count..].to_vec());
    let pass = passes
        .rfind(|it| it.iter().all(|(name, _)| name == "head" || name.starts_with(function)))
        .unwrap();
    let mut known = Vec::new();
    let numbered = pass.iter().map(|(name, address)| {
        known.extend((!known.contains(address)).then_some(*address));
        format!(
            "{}:{}",
            name.trim_start_matches(function),
            known.iter().position(|it| it == address).unwrap()
        )
    });
    Vec::from_iter(numbered).join(" ")
}

fn a_typed_table_gives_each_call_its_own_weights_unless_it_says_otherwise() {
    for (columns, cells, expected) in [
        ("", "", "5:0 6:1 5:2 6:3 5:4 6:5 head:6"),
        (",layers", ",2", "5:0 6:1 5:2 6:3 5:0 6:4 head:5"),
        (",Weights", ",none", "5:0 6:1 5:0 6:2 5:0 6:3 head:4"),
    ] {
        let table = format!(
            "op,n,calls,phase{columns}\nprojected,5,3,body{cells}\nprojected,6,3,body\nhead,7,1,end\n"
        );
        let run = run_on("a.csv", &table, "").says("Timed in the model's order");
        assert_eq!([pass_of(&run, "direct", 7), pass_of(&run, "packed", 7)], [expected; 2]);
        assert_eq!(run.case("direct/n=6")["method"]["weights"], json!(["w"]));
    }
}

fn a_recording_gives_the_order_and_what_is_shared() {
    let row = |op: &str, n: u64, w: [u64; 2], order: &[u64], ids: &[u64]| {
        let tensors = Vec::from_iter(ids.iter().map(|id| json!([id, null])));
        let recorded = json!({"_order": order, "_tensors": tensors, "_shapes": [w, [1, 4]], "_bytes": [4 * w[0] * w[1], 16]});
        format!(
            "{},{}\n",
            json!({"op": op, "n": n, "calls": order.len()}).to_string().trim_end_matches('}'),
            &recorded.to_string()[1..]
        )
    };
    let rows = [
        row("head", 7, [7, 2], &[9], &[50]),
        row("projected", 5, [4, 5], &[0, 1, 7, 8], &[10, 20, 20, 10]),
        row("aten::embedding", 0, [9, 9], &[2], &[40]),
        row("projected", 6, [6, 4], &[3, 5], &[30, 30]),
    ];
    let run = run_on("a.jsonl", &rows.concat(), "");
    assert_eq!(
        [pass_of(&run, "direct", 7), pass_of(&run, "packed", 7)],
        ["5:0 5:1 6:2 6:2 5:1 5:0 head:3"; 2]
    );
}

/// The variant 7 is the best only if the weights differ from call to call.
#[op_bench(configs = { n in [4, 8] }, tune = { way in 0..10 }, tags = ["replay"])]
fn layered(way: usize, #[dense(n)] x: &[u8], #[dense(n, n)] w: &[u8]) -> u8 {
    static LAST: Mutex<usize> = Mutex::new(0);
    let is_warm =
        std::mem::replace(&mut *LAST.lock().unwrap(), w.as_ptr().addr()) == w.as_ptr().addr();
    let (start, micros) = (
        Instant::now(),
        if way == 7 {
            20
        } else if is_warm {
            2
        } else {
            100
        },
    );
    while start.elapsed() < Duration::from_micros(micros) {}
    x[0] ^ w[0]
}

fn tuning_picks_the_variant_that_is_best_in_the_model() {
    let run = run_on("a.csv", "op,n,calls\nlayered,5,4\nlayered,6,4\n", "")
        .says("of 10 variants at n=5: layered[way=7]");
    assert_eq!(run.json["totals"][0]["variants"], json!(["layered[way=7]"]), "{run}");
}

fn a_model_beyond_the_memory_limit_still_runs() {
    let run = run_on("a.csv", "op,n,calls\nhead,200000,1e9\n", "--max-memory 16MB");
    assert!(run.json["totals"][0]["time_ns"].is_array(), "{run}");
}

tests![
    a_typed_table_gives_each_call_its_own_weights_unless_it_says_otherwise,
    a_recording_gives_the_order_and_what_is_shared,
    tuning_picks_the_variant_that_is_best_in_the_model,
    a_model_beyond_the_memory_limit_still_runs,
];
