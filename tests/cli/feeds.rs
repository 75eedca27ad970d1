//! The data that timed calls get: fresh values, rotating inputs, and in-place inputs that are restored.
//! Differences are so large that noise cannot matter.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use opbench::kernels::ndarray::Array2;
use opbench::prelude::*;
use serde_json::{Value, json};

use crate::support::{Run, Sandbox, run, tests};

fn spin(micros: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(micros) {}
}

/// As a branch predictor is, it is quick on what it has just seen.
fn recall(keys: &[u32]) -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    spin(if LAST.swap(keys[0], Relaxed) == keys[0] { 2 } else { 60 });
    keys[0]
}

#[op_bench(configs = { declared in [false, true] }, tags = ["feeds"])]
#[op_bench(#[dense(4096)] table, #[dense(4096, values = 0..1 << 30, repeats = declared)] keys)]
mod recalled {
    #[op_bench(baseline)]
    fn steady(table: &[f32], keys: &[u32]) -> (u32, f32) {
        super::spin(15);
        (keys[0], table[0])
    }

    #[op_bench]
    fn learning(table: &[f32], keys: &[u32]) -> (u32, f32) {
        (super::recall(keys), table[0])
    }

    #[op_bench]
    fn prepared(table: &[f32], keys: &[u32]) -> impl FnMut() -> (u32, f32) {
        let (table, keys) = (table[..1].to_vec(), keys[..1].to_vec());
        move || (super::recall(&keys), table[0])
    }
}

/// It learns nothing until it has had one input more often in a row than a trial gives it.
#[op_bench(tags = ["feeds"])]
fn late_learner(#[dense(4096, values = 0..1 << 30)] keys: &[u32]) -> u32 {
    static LAST: AtomicU32 = AtomicU32::new(0);
    static REPEATS: AtomicU32 = AtomicU32::new(0);
    if REPEATS.load(Relaxed) >= 100 {
        return recall(keys);
    }
    let is_repeat = LAST.swap(keys[0], Relaxed) == keys[0];
    REPEATS.store(if is_repeat { REPEATS.load(Relaxed) + 1 } else { 0 }, Relaxed);
    spin(60);
    keys[0]
}

fn a_gain_that_shows_only_after_the_trial_gets_fresh_values_too() {
    let run = run("--op late_learner --max-time 0.2").exits(0);
    assert_eq!(run.case("late_learner")["method"], json!({"fresh": ["keys"]}), "{run}");
}

fn a_gain_from_repeated_values_gets_the_group_fresh_ones() {
    let run =
        run("--op recalled --max-time 0.1").exits(0).says("timed on fresh values of `keys`, on");
    for (declared, method, verdict) in
        [(false, json!({"fresh": ["keys"]}), "slower"), (true, json!({}), "faster")]
    {
        let case = |name| run.case(&format!("{name}/declared={declared}"));
        assert_eq!(case("steady")["method"], method, "{run}");
        for name in ["learning", "prepared"] {
            assert_eq!(case(name)["versus"]["verdict"], verdict, "{run}");
        }
    }
}

#[op_bench(tune = { way in 0..10 }, tags = ["feeds"])]
fn relearnt(way: usize, #[dense(4096, values = 0..1 << 30)] keys: &[u32]) -> u32 {
    if way == 7 {
        spin(15);
        keys[0]
    } else {
        recall(keys)
    }
}

fn a_race_is_held_again_on_fresh_values() {
    run("--op relearnt --max-time 0.1").exits(0).says("best of 10 variants: relearnt[way=7]");
}

/// Prints each pair of values that it has not had before.
#[op_bench(tags = ["feeds"])]
fn cycled(#[dense(9, rotate = 5)] a: &[u64], #[dense(9)] b: &[u64], #[out(9)] sums: &mut [u64]) {
    static SEEN: Mutex<BTreeSet<[usize; 2]>> = Mutex::new(BTreeSet::new());
    let places = [a, b].map(|it| it.as_ptr().addr());
    if SEEN.lock().unwrap().insert(places) {
        println!(
            "new {:?}",
            [a, b].map(|it| it.iter().fold(0_u64, |all, &it| all.rotate_left(7) ^ it))
        );
    }
    sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum = a.wrapping_add(*b));
}

fn one_argument_can_rotate() {
    let run = run("--op cycled --profile 0.05 --max-time 0.001").exits(0);
    let pairs = Vec::from_iter(
        run.stdout.lines().filter_map(|it| it.strip_prefix("new ")?.split_once(", ")),
    );
    let [of_a, of_b] = [|it: &(&str, &str)| it.0.to_owned(), |it: &(&str, &str)| it.1.to_owned()]
        .map(|side| BTreeSet::from_iter(pairs.iter().map(side)).len());
    assert_eq!([of_a, of_b], [5, 1], "{run}");
}

/// Each call must find the table as it was drawn, whichever rows earlier calls have changed.
#[op_bench(configs = { rows in [8, 20_000], draws in [1, 7] }, tags = ["feeds"])]
#[op_bench(#[dense(rows, 16, values = 0)] table, #[dense(3, values = 0..rows, rotate = draws)] at)]
mod stamped {
    #[op_bench(baseline)]
    fn forwards(table: &mut [u8], at: &[u32]) {
        assert!(at.iter().all(|&row| table[16 * row as usize] == 0));
        at.iter().for_each(|&row| table[16 * row as usize] = 1);
    }

    #[op_bench]
    fn searching(table: &mut [u8], at: &[u32]) {
        assert!(!table.contains(&1));
        at.iter().rev().for_each(|&row| table[16 * row as usize] = 1);
    }
}

/// It changes no element.
#[op_bench(tags = ["feeds"])]
fn turned(#[dense(300, 200)] x: &mut Array2<f32>) {
    assert_eq!(x.dim(), (300, 200));
    x.swap_axes(0, 1);
}

#[op_bench(tags = ["feeds"])]
fn appended(#[dense(1 << 14, 192)] cache: &mut [f32], #[dense(192)] row: &[f32]) {
    cache[100 * 192..][..192].copy_from_slice(row);
}

fn every_call_gets_its_in_place_input_as_it_was_drawn() {
    let run = run("--op stamped,turned,appended --max-time 0.02").exits(0).never_says("IMPOSSIBLE");
    for case in run.cases() {
        assert!(
            case["method"]["restores_changes_only"] == true && case["time_ns"].is_object(),
            "{run}"
        );
    }
    assert_eq!(
        run.case("appended")["bytes"],
        Value::Null,
        "a call does not move its whole cache: {run}"
    );
}

fn a_stored_time_of_another_method_is_not_compared() {
    let sandbox = Sandbox::new();
    let mut results = sandbox.run("--op turned --max-time 0.005").exits(0).json;
    let merge = |results: &Value, flags: &str| -> Run {
        sandbox.write("a.json", results.to_string());
        sandbox.run(&format!("--merge a.json {flags}"))
    };
    let (now, gate) = (results.clone(), "--baseline old --fail-on-regression 5");
    merge(&now, "--save-baseline old").exits(0);
    merge(&now, gate).exits(0);
    results["cases"][0].as_object_mut().unwrap().remove("method").unwrap();
    merge(&results, "--save-baseline old").exits(0);
    merge(&now, gate).exits(3).says("only its changes restored");
}

tests![
    a_gain_from_repeated_values_gets_the_group_fresh_ones,
    a_gain_that_shows_only_after_the_trial_gets_fresh_values_too,
    a_race_is_held_again_on_fresh_values,
    one_argument_can_rotate,
    every_call_gets_its_in_place_input_as_it_was_drawn,
    a_stored_time_of_another_method_is_not_compared,
];
