//! Configs that are not written out: `--set`, `--exact` and fuzzed spaces.

use opbench::prelude::*;
use serde_json::json;

use crate::configs::configs_of;
use crate::support::{run, tests};

#[op_bench(op = "settable", configs = { (n, scale) in [(1, 0.5), (2, 1.5), (3, 0.5)] })]
fn original(scale: f32, #[dense(n)] x: &[f32]) -> f32 {
    scale * x.len() as f32
}

#[op_bench(op = "settable", configs = { (n, scale) in [(1, 0.5)] })]
fn rival(scale: f32, #[dense(n)] x: &[f32]) -> f32 {
    x.len() as f32 * scale
}

#[op_bench(configs = { n in [(2, 3)] })]
fn shaped(#[dense(n)] x: ArrayViewD<u8>) -> usize {
    x.len()
}

fn set_replaces_one_column() {
    let sizes = run("settable/original --check --set n=1<<3,1e2").exits(0);
    assert_eq!(
        configs_of(&sizes),
        ["n=8,scale=0.5", "n=100,scale=0.5", "n=8,scale=1.5", "n=100,scale=1.5"]
    );
    let both = run("--op settable --check --set scale=2 --set n=7").exits(0);
    assert_eq!(both.ids(), ["settable/original/n=7,scale=2.0", "settable/rival/n=7,scale=2.0"]);
}

fn set_takes_the_type_of_the_selected_cases() {
    for selection in ["--op shaped", "shaped", "shaped/shaped/n="] {
        let run = run(&format!("{selection} --check --set 'n=[4,5],(6),[2..=2,1]'")).exits(0);
        assert_eq!(configs_of(&run), ["n=[4,5]", "n=[6]", "n=[2..=2,1]"]);
        assert_eq!(run.cases()[2]["inputs"]["x"]["shape"], json!([2, 1]));
    }
}

fn a_bad_set_is_refused_before_anything_runs() {
    for (set, cause) in [
        ("m=1", "no selected case has a parameter `m`; they have: n, scale"),
        ("n", "NAME=V1,V2"),
        ("n=", "no value"),
        ("n=many", "`many` is not a number"),
        ("n=1,-1", "-1 is not a size"),
        ("n=1.5", "1.5 is not a size"),
        ("scale=[1]", "is not a number"),
        ("dtype=f64", "--dtype"),
    ] {
        assert!(run(&format!("--op settable --set {set}")).exits(2).says(cause).json.is_null());
    }
    run("of_another_target --set m=1").exits(0).says("no case matches");
}

fn exact_builds_a_case_that_no_list_holds() {
    for config in ["n=77,scale=3.0", "scale=3.0,n=77"] {
        let run = run(&format!("--exact settable/rival/{config} --check")).exits(0);
        assert_eq!(run.ids(), ["settable/rival/n=77,scale=3.0"]);
        assert_eq!(run.cases()[0]["check"], "passed");
    }
    run("--exact settable/rival/n=77").exits(2).says("(n, scale)");
    run("--exact settable/rival/n=x,scale=1.0").exits(2).says("x is not a");
    run("--exact pick/one/n=1,dtype=i64").exits(2).says("dtype");
}

fuzzed_params! {
    SPACE {
        rows in loguniform(1..=64),
        strict cols in { pow2(2..=64) => 0.5, rows => 0.5 },
        density in uniform(0.1..0.9),
        where rows * cols <= 256,
    }
    EMPTY { n in 1..=9, where n > 9 }
}

#[op_bench(configs = SPACE * { flag in [true] }, samples = 6, tags = ["fuzz"])]
fn fuzzed(#[sparse(rows, cols, density = density)] a: &Csr<f32>) -> usize {
    assert!(a.shape()[0] * a.shape()[1] <= 256);
    a.nnz()
}

#[op_bench(configs = EMPTY, tags = ["impossible"])]
fn impossible(n: usize) -> usize {
    n
}

fn samples_follow_the_seed_and_replay_by_id() {
    let usual = run("--op fuzzed --check").exits(0);
    let more = run("--op fuzzed --check --samples 20").exits(0);
    assert_eq!((usual.ids().len(), more.ids().len()), (6, 20));
    assert_eq!(usual.cases(), &more.cases()[..6]);
    assert_ne!(usual.ids(), run("--op fuzzed --list --seed 1").ids());
    assert_eq!(
        run(&format!("--exact {} --check", more.ids()[19])).exits(0).cases(),
        &more.cases()[19..]
    );
}

fn set_pins_a_fuzzed_parameter() {
    let run = run("--op fuzzed --check --set rows=5").exits(0);
    assert!(configs_of(&run).iter().all(|config| config.starts_with("rows=5,cols=")));
    assert!(configs_of(&run).iter().any(|config| config.starts_with("rows=5,cols=5,")));
}

fn a_space_with_no_config_names_its_constraint() {
    let run = run("--op impossible,bare --check").exits(1).says("`n > 9`");
    assert_eq!(run.case("bare")["status"], "ok");
}

tests![
    set_replaces_one_column,
    set_takes_the_type_of_the_selected_cases,
    a_bad_set_is_refused_before_anything_runs,
    exact_builds_a_case_that_no_list_holds,
    samples_follow_the_seed_and_replay_by_id,
    set_pins_a_fuzzed_parameter,
    a_space_with_no_config_names_its_constraint,
];
