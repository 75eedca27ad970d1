//! Where inputs come from, how long they live, and how they are dumped.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use opbench::prelude::*;
use opbench::{Input, Source};
use serde_json::json;

use crate::configs::configs_of;
use crate::support::{Sandbox, run, tests};

#[op_bench(op = "seeded", configs = { n in [3, 9000], k in [1] })]
fn forward(#[dense(n)] x: &[f32], #[dense(n)] y: &[f32]) -> f32 {
    x[0] - y[0]
}

#[op_bench(op = "seeded", configs = { k in [1], n in [9000] })]
fn backward(#[dense(n)] y: &Tensor<f32>, #[dense(n)] x: ArrayView1<f32>) -> f32 {
    x[0] - y.view()[0]
}

/// The files that `--dump` writes for one contender, by name.
fn dumped(flags: &str, contender: &str) -> BTreeMap<String, Vec<u8>> {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{flags} --check --dump new/dump")).exits(0);
    let entries = |folder| std::fs::read_dir(folder).unwrap().map(Result::unwrap);
    let mut folders = entries(sandbox.path("new/dump")).map(|entry| entry.path());
    let folder = folders.find(|folder| {
        let case = sandbox.json(folder.join("case.json"));
        case["contender"] == contender && case["params"]["n"] != 3
    });
    entries(folder.unwrap())
        .map(|file| (file.file_name().into_string().unwrap(), std::fs::read(file.path()).unwrap()))
        .collect()
}

fn inputs_depend_on_the_seed_and_the_name_alone() {
    let usual = dumped("--op seeded", "forward");
    assert!(usual["x.npy"] != usual["y.npy"]);
    assert!(usual["x.npy"] != dumped("--op seeded --seed 1", "forward")["x.npy"]);
    for (flags, contender) in [
        ("--op seeded", "backward"),
        ("seeded/backward --threads 1", "backward"),
        ("--exact seeded/forward/n=9000,k=1 --threads 5", "forward"),
        ("--op seeded --set n=9000,3 --in-process", "forward"),
    ] {
        let other = dumped(flags, contender);
        assert!(
            ["x.npy", "y.npy", "output.npy"].iter().all(|name| usual[*name] == other[*name]),
            "{flags}"
        );
    }
}

#[op_bench(configs = { n in [2] })]
fn dumps(
    #[dense(n, values = 7)] x: &[u8],
    #[dense(n, count = 2)] _list: &[Tensor<f32>],
    #[sparse(n, n, nnz = 1)] _a: &Csr<f32>,
    #[out(n)] y: &mut [u8],
) {
    y.fill(x[0] + 1);
}

fn a_dump_has_every_argument_and_the_output() {
    let files = dumped("--op dumps", "dumps");
    let names = ["a.npz", "case.json", "list.0.npy", "list.1.npy", "output.npy", "x.npy"];
    assert_eq!(Vec::from_iter(files.keys()), names);
    assert!(
        files["x.npy"].ends_with(b"\n\x07\x07") && files["output.npy"].ends_with(b"\n\x08\x08")
    );
}

static ALIVE: AtomicUsize = AtomicUsize::new(0);

struct Announced;

impl Input for Announced {
    fn build(source: &Source<'_>) -> opbench::Result<Self> {
        println!("built {} beside {}", source.shape()[0], ALIVE.fetch_add(1, Ordering::Relaxed));
        Ok(Self)
    }
}

impl Drop for Announced {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Ordering::Relaxed);
    }
}

#[op_bench(configs = { n in [1, 2, 3] })]
fn lazy(#[input(n)] _x: &Announced) {}

fn inputs_are_built_for_one_selected_group_at_a_time() {
    run("--op lazy --list").exits(0).never_says("built");
    let run = run("--op lazy --skip n=2 --max-time 0.001").exits(0);
    run.says("built 1 beside 0")
        .says("built 3 beside 0")
        .never_says("built 2")
        .never_says("beside 1");
}

#[op_bench(configs = { matrix in ["absent.mtx"] }, tags = ["file"], flops = a.nnz())]
fn from_file(#[file(matrix)] a: &Csr<f64>, #[dense(a.cols())] x: &[f64]) -> f64 {
    println!("sum {}", a.values().iter().sum::<f64>());
    x[0]
}

fn files_are_named_by_paths_and_globs() {
    let sandbox = Sandbox::new();
    let matrix = |cols| {
        format!("%%MatrixMarket matrix coordinate real general\n2 {cols} 2\n1 1 1.5\n2 2 {cols}\n")
    };
    sandbox.write("data/a.mtx", matrix(3));
    sandbox.write("data/b,[c].mtx", matrix(4));
    let both = sandbox
        .run("--tag file --check --set 'matrix=data/*.mtx'")
        .exits(0)
        .says("sum 4.5")
        .says("sum 5.5");
    assert_eq!(configs_of(&both), ["matrix=data/a.mtx", r#"matrix="data/b,[c].mtx""#]);
    assert_eq!(both.cases()[1]["inputs"]["x"]["shape"], json!([4]));
    assert_eq!(both.cases()[1]["flops"], 2.0);
    for flags in
        ["--tag file --set 'matrix=data/b,[c].mtx'", &format!("--exact '{}'", both.ids()[1])]
    {
        assert_eq!(sandbox.run(&format!("{flags} --check")).exits(0).ids(), both.ids()[1..]);
    }
    sandbox
        .run("--tag file --set 'matrix=data/*.npz'")
        .exits(2)
        .says("no file matches `data/*.npz`");
}

fn a_missing_or_damaged_file_fails_its_case() {
    let sandbox = Sandbox::new();
    sandbox.run("--tag file --list").exits(0);
    sandbox.run("--tag file --check").exits(1).says("absent.mtx: No such file");
    sandbox.write("absent.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n3 1 1\n");
    sandbox.run("--tag file --check").exits(1).says("absent.mtx: line 3");
}

fn the_unused_values_of_a_pattern_get_a_note() {
    let sandbox = Sandbox::new();
    let banner = "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n";
    sandbox.write("plain.mtx", format!("{banner}2 1\n3 2\n"));
    sandbox.write("valued.mtx", format!("{banner}2 1 7\n3 2 0.5\n"));
    for mode in ["--check", "--max-time 0.001"] {
        let run = sandbox.run(&format!("--tag file --set matrix=plain.mtx,valued.mtx {mode}"));
        let run = run.exits(0).says("sum 4\n").never_says("sum 15");
        let notes = |id| run.case(id)["notes"].to_string();
        assert!(notes("valued").contains("valued.mtx: its values are unused"), "{run}");
        assert!(!notes("plain").contains("unused"), "{run}");
    }
}

tests![
    the_unused_values_of_a_pattern_get_a_note,
    inputs_depend_on_the_seed_and_the_name_alone,
    a_dump_has_every_argument_and_the_output,
    inputs_are_built_for_one_selected_group_at_a_time,
    files_are_named_by_paths_and_globs,
    a_missing_or_damaged_file_fails_its_case,
];
