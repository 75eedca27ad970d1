//! Parameters of the user's own types.

use opbench::prelude::*;

use crate::support::{Sandbox, run, tests};

#[derive(Debug, Clone)]
enum Activation {
    Relu,
    Leaky(f32),
    /// Its name would read as a device.
    Cpu,
}

#[derive(Debug, Clone)]
struct Tile {
    rows: usize,
    cols: usize,
}

const TILES: &[Tile] = &[Tile { rows: 2, cols: 3 }, Tile { rows: 4, cols: 8 }];

type Factor = f32;

fn area(tile: Tile) -> usize {
    tile.rows * tile.cols
}

fn slope(kind: &Activation) -> f32 {
    if let Activation::Leaky(slope) = kind { *slope } else { 0.0 }
}

fn exact(x: &[f64], kind: Activation, tile: &Tile, factor: f64) -> Vec<f64> {
    assert_eq!(x.len(), tile.rows * tile.cols);
    x.iter().map(|&x| factor * x.max(x * f64::from(slope(&kind)))).collect()
}

#[op_bench(configs = { kind in [Activation::Relu, Activation::Leaky(0.5), Activation::Cpu], tile in TILES, factor in [2.0] })]
#[op_bench(tags = ["listed"], check = exact)]
fn activated(
    kind: Activation,
    tile: &Tile,
    factor: Factor,
    #[dense(area(tile))] x: &[f32],
) -> Vec<f32> {
    assert_eq!(x.len(), tile.rows * tile.cols);
    x.iter().map(|&x| factor * x.max(x * slope(&kind))).collect()
}

fn a_value_is_named_as_it_prints_and_reaches_functions_and_references() {
    let all = run("--op activated --tag listed --check").exits(0);
    assert_eq!(all.ids().len(), 6);
    assert_eq!(
        all.ids()[0],
        r#"activated/activated/kind=Relu,tile="Tile { rows: 2, cols: 3 }",factor=2.0"#
    );
    assert!(all.cases().iter().all(|it| it["check"] == "passed"), "{all}");
    for id in all.ids() {
        assert_eq!(run(&format!("--check --exact '{id}'")).exits(0).ids(), [id]);
    }
    let unknown = all.ids()[0].replace("Relu", "Gelu");
    run(&format!("--exact '{unknown}'"))
        .exits(2)
        .says("Gelu is no listed")
        .says("Relu; Leaky(0.5); Cpu");
}

fn flags_and_workloads_choose_by_name() {
    let all = run("--op activated --tag listed --check");
    let set = |flags: &str| run(&format!("--op activated --tag listed --check {flags}"));
    let chosen =
        set("--set 'kind=leaky(0.5),Activation::Cpu' --set 'tile=Tile { rows: 4, cols: 8 }'")
            .exits(0);
    assert_eq!(chosen.ids(), [all.ids()[3], all.ids()[5]]);
    set("--set kind=Gelu").exits(2).says("`Gelu` names none of its listed values: Relu,");
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "op,kind,tile\nactivated,RELU,\"Tile{rows:2,cols:3}\"\n");
    assert_eq!(sandbox.run("--workload a.csv --check").exits(0).ids(), [all.ids()[0]]);
}

fuzzed_params! {
    DRAWN { n in 1..=9, kind in [Activation::Relu, Activation::Leaky(0.25)] }
}

#[op_bench(configs = DRAWN, tags = ["listed"], tune = { tile in [Tile { rows: 1, cols: 1 }, Tile { rows: 1, cols: 2 }] })]
fn hunted(n: usize, kind: Activation, tile: Tile) -> impl FnMut() -> usize {
    assert!(n < 5 || slope(&kind) == 0.0);
    move || area(tile.clone()).min(1)
}

fn values_are_fuzzed_and_tuned() {
    run("--op hunted --tag listed --hunt 30 --check")
        .exits(1)
        .says("(n, kind) in [(5, Activation::Leaky(0.25))]");
    assert_eq!(
        run("--op hunted --tag listed --check --set n=2 --set kind=Relu").exits(0).ids().len(),
        2
    );
}

tests![
    a_value_is_named_as_it_prints_and_reaches_functions_and_references,
    flags_and_workloads_choose_by_name,
    values_are_fuzzed_and_tuned,
];
