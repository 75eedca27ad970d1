//! `tune`: the variants of a function, their race, and the reports on them.
//! Differences in time are so large that noise cannot matter.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use opbench::prelude::*;
use opbench::{Input, Source};
use serde_json::{Value, json};

use crate::support::{Run, Sandbox, run, tests};

const WIDE: usize = 8;

fn spin(micros: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(micros) {}
}

fn contenders(run: &Run) -> Vec<&str> {
    run.cases().iter().map(|case| case["contender"].as_str().unwrap()).collect()
}

fn ranked<'a>(run: &'a Run, rank: &str) -> Vec<&'a Value> {
    run.cases().iter().filter(|case| case["variant"]["rank"] == rank).collect()
}

#[op_bench(configs = { n in [12, 16] }, tags = ["tuning"], types = [i64])]
#[op_bench(check = |x: &[i64]| x.iter().sum::<i64>())]
#[op_bench(tune = {
    LANES in [1, 3, 4, WIDE], REVERSED in [true], passes in 1..=2,
    where LANES.is_power_of_two() && n % LANES == 0,
    where passes == 1 || LANES == 1,
})]
fn laned<T: Element + Into<i64>, const LANES: usize, const REVERSED: bool>(
    passes: u8,
    #[dense(n)] x: &[T],
) -> i64 {
    const { assert!(LANES.is_power_of_two() && REVERSED) };
    let sum = || x.chunks_exact(LANES).rev().flatten().map(|&value| value.into()).sum::<i64>();
    (0..passes).map(|_| sum()).sum::<i64>() / i64::from(passes)
}

fn each_legal_variant_is_a_checked_rival() {
    let run = run("--op laned --check").exits(0);
    let at = |lanes, passes, n| {
        format!("laned/laned[LANES={lanes},REVERSED=true,passes={passes}]/n={n},dtype=i64")
    };
    let twelve = [at(1, 1, 12), at(1, 2, 12), at(4, 1, 12)];
    let sixteen = [at(1, 1, 16), at(1, 2, 16), at(4, 1, 16), at(8, 1, 16)];
    assert_eq!(run.ids(), [&twelve[..], &sixteen].concat());
    assert!(run.cases().iter().all(|case| case["check"] == "passed"));
    let case = run.case(&sixteen[3]);
    assert_eq!(case["params"], json!({"n": 16, "dtype": "i64"}));
    assert_eq!(case["variant"]["values"], json!({"LANES": 8, "REVERSED": true, "passes": 1}));
    assert_eq!(run.cases().iter().filter(|case| case["baseline"] == true).count(), 2);
}

configs! { STEPS { step in [2, 3] } }

#[op_bench(
    baseline, tags = ["tuning"],
    tune = { (TILE, mode) in [(1, "a"), (2, "b")], step in [1] }
        + { TILE in pow2(3..9), mode in ["c"] } * STEPS,
)]
fn spelt<const TILE: u32>(_mode: &str, _step: u8) -> u32 {
    TILE.min(1)
}

fn axes_have_the_syntax_of_configs() {
    let names = [(1, "a", 1), (2, "b", 1), (4, "c", 2), (4, "c", 3), (8, "c", 2), (8, "c", 3)];
    let names =
        names.map(|(tile, mode, step)| format!("spelt[TILE={tile},mode={mode},step={step}]"));
    assert_eq!(contenders(&run("--op spelt --check").exits(0)), names);
}

fn set_replaces_a_run_time_axis_and_chooses_in_a_const_one() {
    let chosen = run("--op laned --check --set LANES=1 --set passes=5,7 --set n=3").exits(0);
    let name = |passes| format!("laned[LANES=1,REVERSED=true,passes={passes}]");
    assert_eq!(contenders(&chosen), [name(5), name(7)]);
    run("--op laned --set LANES=3").exits(2).says("no variant is compiled for 3");
    run("--op laned --set LANES=1 --set passes=300").exits(2).says("fits u8");
    run("--op laned --set pases=1").exits(2).says("they have: LANES, REVERSED, n, passes");
    run("--op laned --check --set LANES=8 --set n=3").exits(1).says("leave no variant");
    run("--op spelt --check --set mode=a/b").exits(1).says("cannot hold `/`");
}

fn exact_takes_one_legal_variant_or_all() {
    let exact = |contender| run(&format!("--check --exact 'laned/{contender}/n=20,dtype=i64'"));
    let unlisted = "laned[LANES=1,REVERSED=true,passes=9]";
    assert_eq!(contenders(&exact(unlisted).exits(0)), [unlisted]);
    assert_eq!(exact("laned").exits(0).cases().len(), 3);
    exact("laned[LANES=8,REVERSED=true,passes=1]").exits(2).says("breaks `where n % LANES == 0`");
    exact("laned[LANES=2,REVERSED=true,passes=1]").exits(2).says("not compiled for LANES=2");
    exact("laned[LANES=1]").exits(2).says("the axes of `laned` are (LANES, REVERSED, passes)");
}

/// The lower `fault` is, the quicker it runs.
#[op_bench(tune = { fault in 0..30 }, check = |x: &[u32]| x[0], tags = ["tuning"])]
fn faulty(fault: u64, #[dense(4, values = 1..9)] x: &[u32]) -> opbench::Result<u32> {
    static CALLS: [AtomicUsize; 30] = [const { AtomicUsize::new(0) }; 30];
    let calls = CALLS[fault as usize].fetch_add(1, Relaxed);
    spin(if fault < 12 {
        1
    } else if fault == 12 {
        40
    } else {
        400
    });
    match fault {
        1 => Ok(0),
        2 => panic!("too many registers"),
        3 => std::process::abort(),
        4 => Err(opbench::skip("needs another card")),
        5 if calls > 5 => Err(opbench::Error::Invalid("worn out".into())),
        0 | 6..12 if calls > 5 => Ok(0),
        _ => Ok(x[0]),
    }
}

fn a_faulty_variant_costs_only_itself_and_cannot_win() {
    let run = run("--op faulty --max-time 0.03").exits(1);
    for fault in 0..30 {
        let status = if fault == 4 {
            "skipped"
        } else if fault < 12 {
            "failed"
        } else {
            "ok"
        };
        let case = run.case(&format!("faulty[fault={fault}]"));
        assert_eq!(case["status"], status, "{case}");
        assert_eq!(case["variant"]["rank"].is_null(), fault < 12, "{case}");
    }
    assert_eq!(run.case("fault=12]")["variant"]["rank"], "best");
    let replay = run.case("fault=1]")["replay"].as_str().unwrap();
    assert!(replay.contains("--exact 'faulty/faulty[fault=1]/'"), "{replay}");
}

fn noisy_reference(x: &[u32]) -> u32 {
    println!("the reference is called");
    x[0]
}

#[op_bench(tune = { copy in 0..200 }, check = noisy_reference, tags = ["tuning"])]
fn numerous(_copy: u8, #[dense(4)] x: &[u32]) -> u32 {
    x[0]
}

fn variants_share_the_answer_of_their_reference() {
    let run = run("--op numerous --max-time 0.002").exits(0);
    assert_eq!(run.cases().iter().filter(|case| case["check"] == "passed").count(), 200);
    assert!((1..200).contains(&run.to_string().matches("the reference is called").count()));
}

#[op_bench(op = "raced", baseline, configs = { best in [3, 20] }, tags = ["tuning"])]
fn untuned() {
    spin(300);
}

/// Each config has four quick variants of its own. Variant 11 is the fifth at both.
#[op_bench(op = "raced", configs = { best in [3, 20] }, tune = { tile in 0..27 }, tags = ["tuning"])]
fn tiled(best: u64, tile: u64) {
    spin(match tile.wrapping_sub(best) {
        0 => 10,
        1..4 => 25,
        _ if tile == 11 => 60,
        _ => 1000,
    });
}

fn a_race_drops_the_losers_and_times_the_rest_afresh() {
    let run = run("--op raced --set best=3 --max-time 0.05").exits(0);
    let [best] = ranked(&run, "best")[..] else { panic!("{run}") };
    assert_eq!(best["contender"], "tiled[tile=3]");
    assert!(best["versus"]["verdict"] == "faster" && best["variant"]["over_best"] == 1.0, "{best}");
    assert_eq!([ranked(&run, "finalist").len(), ranked(&run, "dropped").len()], [3, 23]);
    for dropped in ranked(&run, "dropped") {
        assert!(dropped["time_ns"].is_null() && dropped["status"] == "ok", "{dropped}");
        assert!(dropped["variant"]["over_best"].as_f64().unwrap() > 1.5, "{dropped}");
    }
    run.says("best of 27 variants: tiled[tile=3]")
        .says("not shown: 23 cases of tiled, checked, and dropped early")
        .never_says("tile=26");
}

fn finalists_sets_how_many_are_timed() {
    let flags = "--op raced --set best=3 --max-time 0.005 --finalists";
    assert_eq!(ranked(&run(&format!("{flags} 2")).exits(0), "dropped").len(), 25);
    let all = run(&format!("{flags} all")).exits(0).says("not shown: 23 cases of tiled, slower");
    assert!(all.cases().iter().all(|case| case["time_ns"].is_object()));
    run(&format!("{flags} 0")).exits(2).says("above 0, or all");
}

fn the_best_single_variant_is_measured_in_full_and_exported() {
    let sandbox = Sandbox::new();
    let run = sandbox.run("--op raced --max-time 0.05 --dispatch best.json --html page.html");
    let run = run.exits(0).says("best for all 2 configs: tiled[tile=11], which loses");
    let run = run.never_says("roughly").says("best of 27 variants at best=20: tiled[tile=20]");
    assert!(run.cases().len() == 56 && run.json["interrupted"].is_null());
    assert!(run.case("raced/tiled[tile=11]/best=3")["time_ns"].is_object());

    let table = sandbox.json("best.json");
    let function = &table["functions"][0];
    assert!(function["op"] == "raced" && function["function"] == "tiled", "{table}");
    for (entry, best) in function["configs"].as_array().unwrap().iter().zip([3, 20]) {
        assert_eq!(
            [&entry["params"], &entry["values"]],
            [&json!({"best": best}), &json!({"tile": best})]
        );
    }
    let overall = &function["overall"];
    assert!(overall["values"] == json!({"tile": 11}) && overall["measured"] == true, "{overall}");
    assert!((3.0..12.0).contains(&overall["mean_ratio"].as_f64().unwrap()), "{overall}");
    assert!(sandbox.read("page.html").contains("best for all 2 configs: tiled[tile=11]"));

    std::fs::copy(sandbox.path("run.json"), sandbox.path("first.json")).unwrap();
    sandbox.run("--merge first.json --dispatch merged.json").exits(0);
    assert_eq!(sandbox.json("merged.json"), table);
}

/// Values in blocks of the size that is being tried.
struct Blocked(Vec<Vec<u8>>);

impl Input for Blocked {
    fn build(source: &Source<'_>) -> opbench::Result<Self> {
        let values: Vec<u8> = source.build()?;
        Ok(Self(values.chunks(source.param("block")?).map(<[u8]>::to_vec).collect()))
    }
}

#[op_bench(tune = { block in [2, 5] }, check = |x: &[u8]| x[7], tags = ["tuning"])]
fn blocked(block: usize, #[dense(10)] x: &Blocked) -> u8 {
    x.0[7 / block][7 % block]
}

fn a_type_of_the_user_s_is_built_for_each_variant() {
    let run = run("--op blocked --max-time 0.002").exits(0);
    assert!(run.cases().len() == 2 && run.cases().iter().all(|case| case["check"] == "passed"));
}

tests![
    each_legal_variant_is_a_checked_rival,
    axes_have_the_syntax_of_configs,
    set_replaces_a_run_time_axis_and_chooses_in_a_const_one,
    exact_takes_one_legal_variant_or_all,
    a_faulty_variant_costs_only_itself_and_cannot_win,
    variants_share_the_answer_of_their_reference,
    a_race_drops_the_losers_and_times_the_rest_afresh,
    finalists_sets_how_many_are_timed,
    the_best_single_variant_is_measured_in_full_and_exported,
    a_type_of_the_user_s_is_built_for_each_variant,
];
