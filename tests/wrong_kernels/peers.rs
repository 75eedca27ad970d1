//! Python peers under the same checks as functions. They need NumPy, and `ml_dtypes` for one test.

use opbench::prelude::*;

use crate::support::blocks::{self, Nibbles, from_nibbles, to_nibbles};
use crate::support::{self, Run, Sandbox};
use crate::{caught, negate, negated, passed, timed};

fn ml_dtypes() -> Result<(), String> {
    support::python_with("numpy, ml_dtypes")
}

/// Runs an op beside the peer in `peer.py`.
fn run_with_peer(flags: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write("peer.py", include_str!("peer.py"));
    let path = [("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/../python"))];
    sandbox.run_with(&path, &format!("--peer 'python3 peer.py' --max-time 0.05 {flags}"))
}

#[op_bench(op = "beside_peers", check = negated)]
fn ours(#[dense(500)] x: &[f32], #[out(500)] y: &mut [f32]) {
    negate(x, y);
}

#[op_bench(op = "beside_blocks", check = |w: ArrayView2<f64>, x: ArrayView1<f64>| w.dot(&x))]
fn on_blocks(
    #[dense(4, 64)]
    #[packed(to_nibbles, from_nibbles)]
    w: &[Nibbles],
    #[dense(64)] x: &[f32],
) -> Vec<f32> {
    blocks::product(w, x)
}

fn a_peer_gets_the_blocks_or_their_values() {
    let run = run_with_peer("--op beside_blocks");
    for (id, bytes) in [("takes_blocks", 4 * 2 * 18), ("takes_values", 4 * 64 * 4)] {
        passed(run.case(id));
        timed(run.case(id));
        assert_eq!(run.case(id)["bytes"], bytes + 4 * 64 + 4 * 4);
    }
}

fn peers_are_audited_and_probed() {
    let run = run_with_peer("--op beside_peers --strict");
    for (id, words) in [
        ("writes_past_the_end", "wrote outside `y`, at offset 500"),
        ("writes_its_input", "changed its input `x`, at offset 7"),
        ("goes_wrong_once_in_fifty", "Its first calls were right"),
        ("remembers", "it does not do its work on every call"),
        ("peeks_at_its_output", "in all but one element"),
    ] {
        caught(run.case(id), words);
        assert!(run.case(id)["time_ns"].is_null(), "{run}");
    }
    for (id, cause) in
        [("clips", Some("large")), ("plain", None), ("sets_up", None), ("ours", None)]
    {
        timed(run.case(id));
        assert_eq!(run.case(id)["fragile"][0]["cause"].as_str(), cause, "{run}");
    }
}

#[op_bench(check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| x * 0.7)))]
fn in_bf16(#[dense(500)] x: &[bf16]) -> Vec<bf16> {
    x.iter().map(|x| bf16::from_f32(x.to_f32() * 0.7)).collect()
}

fn a_peer_in_bf16_gets_the_tolerance_of_bf16() {
    let run = run_with_peer("--op in_bf16 --strict");
    assert_eq!(run.cases().len(), 2);
    run.exits(0).cases().iter().for_each(passed);
}

#[op_bench(op = "cube", baseline)]
fn square(#[dense(500)] x: &[f32]) -> Vec<f32> {
    x.iter().map(|x| x * x).collect()
}

#[op_bench(op = "cube")]
fn product(#[dense(500)] x: &[f32]) -> Vec<f32> {
    x.iter().map(|x| x * x * x).collect()
}

fn a_peer_can_be_the_reference() {
    let run = run_with_peer("--op cube --reference in_double");
    caught(run.case("square"), "differs from `in_double`");
    passed(run.case("product"));
    let error = &run.case("product")["error"];
    assert!(error["against"] == "in_double" && error["norm"].as_f64().unwrap() > 0.0, "{error}");
    support::run("--op cube --check --reference nobody")
        .says("no selected case has a contender of that name");
}

support::tests![needs support::numpy:
    a_peer_gets_the_blocks_or_their_values,
    peers_are_audited_and_probed,
    a_peer_can_be_the_reference,
];

crate::support::tests![needs ml_dtypes:
    a_peer_in_bf16_gets_the_tolerance_of_bf16,
];
