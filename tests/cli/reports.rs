//! Report files, shards and merges.

use opbench::prelude::*;

use crate::support::{Run, Sandbox, run, tests};

#[op_bench(configs = { label in ["<script>alert(1)</script>", "=a|b"] })]
fn labelled(label: &str, #[dense(4)] x: &[u8]) -> usize {
    label.len() + x.len()
}

fn every_report_is_written_and_can_be_made_again() {
    let sandbox = Sandbox::new();
    let flags = ["json", "csv", "markdown", "html", "bencher", "bencher-v1", "github-benchmark"];
    let into = |folder| flags.map(|flag| format!("--{flag} {folder}/new/{flag}")).join(" ");
    sandbox
        .run(&format!("--op labelled --max-time 0.001 {}", into("run")))
        .exits(0)
        .says("2 cases: 2 ok");
    sandbox.run(&format!("--merge run/new/json {}", into("merge"))).exits(0);
    for flag in flags {
        let text = sandbox.read(format!("run/new/{flag}"));
        assert!(text.contains("labelled"), "{flag}");
        assert_eq!(text, sandbox.read(format!("merge/new/{flag}")), "{flag}");
    }
    assert!(!sandbox.read("run/new/html").contains("<script>alert"));
    assert!(sandbox.read("run/new/markdown").contains(r#"| `"<script>alert(1)</script>"` |"#));
    assert!(!sandbox.read("run/new/csv").contains(",=a"));
    let case = &sandbox.json("run/new/json")["cases"][1];
    let (id, median) = (case["id"].as_str().unwrap(), &case["time_ns"]["median"]);
    assert_eq!(&sandbox.json("run/new/bencher")[id]["latency"]["value"], median);
    assert_eq!(&sandbox.json("run/new/github-benchmark")[1]["value"], median);
}

#[op_bench(configs = { path in ["m.mtx"] }, tags = ["sources"])]
fn from_a_file(#[file(path)] a: &Coo<f32>) -> usize {
    a.nnz()
}

fn no_output_replaces_a_file_that_the_run_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("w.csv", "op,label\nlabelled,a\n");
    sandbox.write("m.mtx", "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 2\n");
    sandbox.write("peer.sh", "exit 1");
    std::os::unix::fs::symlink("w.csv", sandbox.path("link.csv")).unwrap();
    sandbox.run("--op bare --max-time 0.001 --json r.json --save-baseline main").exits(0);
    let baseline = crate::comparing::BASELINE;
    for (flags, file) in [
        ("--workload w.csv --csv w.csv", "w.csv"),
        ("--workload w.csv --list --json ./link.csv", "w.csv"),
        ("--op from_a_file --html m.mtx", "m.mtx"),
        ("--op bare --peer 'sh peer.sh' --markdown peer.sh", "peer.sh"),
        ("--merge r.json --csv r.json", "r.json"),
        (&format!("--op bare --baseline main --json {baseline}"), baseline),
    ] {
        let before = sandbox.read(file);
        sandbox.run(flags).exits(2).says("which this run reads");
        assert_eq!(sandbox.read(file), before, "{flags}");
    }
    sandbox.run("--merge r.json --json r.json").exits(0);
}

fn results_say_how_they_were_measured() {
    let run = run("--op labelled --set label=a --threads 3 --cache cold --max-time 0.001").exits(0);
    assert_eq!(run.json["machine"]["threads"], 3);
    assert!(run.json["machine"]["compiler"].as_str().unwrap().starts_with("rustc"));
    assert_eq!(run.case("label=a")["cache"], "cold");
}

#[op_bench(op = "sharded", configs = { n in 0..12 })]
fn left(n: usize) -> usize {
    n
}

#[op_bench(op = "sharded", configs = { n in 0..12 })]
fn right(n: usize) -> usize {
    n
}

fn shards_hold_whole_groups_and_merge_into_the_whole() {
    let sandbox = Sandbox::new();
    for part in 1..=3 {
        let flags = format!("--check --shard {part}/3");
        let shard = sandbox.run(&format!("--op sharded {flags}")).exits(0);
        assert!(shard.cases().chunks(2).all(|group| group[0]["params"] == group[1]["params"]));
        let wider = sandbox.run(&format!("--op bare,rows,sharded {flags}"));
        assert_eq!(
            Vec::from_iter(wider.ids().into_iter().filter(|id| id.starts_with("sharded"))),
            shard.ids()
        );
        sandbox.write(format!("{part}.json"), shard.json.to_string());
    }
    let merged = sandbox.run("--merge 1.json 2.json 3.json").exits(0).never_says("warning");
    let whole = sandbox.run("--op sharded --check");
    assert!(
        merged.ids().len() == 24 && whole.cases().iter().all(|case| merged.cases().contains(case))
    );

    let mut elsewhere = sandbox.json("3.json");
    elsewhere["machine"]["cpu"] = "abacus".into();
    sandbox.write("3.json", elsewhere.to_string());
    sandbox.run("--merge 1.json 3.json").exits(0).says("missing").says("2/3").says("abacus");
}

fn a_gate_fails_on_a_gap_and_not_on_an_empty_shard() {
    let sandbox = Sandbox::new();
    let cases = "--op sharded --set n=1 --max-time 0.001";
    sandbox.run(&format!("{cases} --save-baseline main")).exits(0);
    let gate = "--fail-on-regression 100000";
    let mut empty = vec![];
    for part in 1..=2 {
        let shard =
            sandbox.run(&format!("{cases} --baseline main {gate} --shard {part}/2")).exits(0);
        sandbox.write(format!("{part}.json"), shard.json.to_string());
        empty.extend(shard.cases().is_empty().then_some(part));
    }
    let [empty] = empty[..] else { panic!("one group is in one shard") };
    let full = 3 - empty;
    sandbox.run(&format!("{gate} --merge {empty}.json {full}.json")).exits(0).never_says("warning");
    sandbox.run(&format!("--op nothing --baseline main {gate} --shard 1/2")).exits(3);

    let flags = ["markdown", "html", "csv", "github-benchmark"];
    let reports = flags.map(|flag| format!("--{flag} {flag}")).join(" ");
    let gap = format!("missing shards of opbench-tests/cli: {empty}/2");
    sandbox.run(&format!("{gate} {reports} --merge {full}.json")).exits(3).says(&gap);
    flags.iter().for_each(|flag| assert!(sandbox.read(flag).contains(&gap), "{flag}"));

    let mut cut = sandbox.json(format!("{empty}.json"));
    cut["interrupted"] = true.into();
    sandbox.write("cut.json", cut.to_string());
    sandbox
        .run(&format!("{gate} --merge cut.json {full}.json"))
        .exits(3)
        .says("interrupted shards");
}

const QUICK_RUN: &str = "--bench --op labelled --max-time 0.001 --csv out.csv";

fn results_outlive_a_store_that_cannot_be_written() {
    let full_disk = Sandbox::new();
    let last = full_disk.path("target/opbench/opbench-tests/cli/last.json");
    std::fs::create_dir_all(last.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("/dev/full", last).unwrap();
    // Permissions would not stop root.
    let no_folder = Sandbox::new();
    no_folder.write("target", "");
    for sandbox in [full_disk, no_folder] {
        sandbox.write("spare/.keep", "");
        let run = Run::of(sandbox.command(QUICK_RUN).env("TMPDIR", sandbox.path("spare"))).exits(0);
        let files = std::fs::read_dir(sandbox.path("spare")).unwrap().map(|it| it.unwrap().path());
        let [kept] = &Vec::from_iter(files.filter(|it| it.extension().is_some()))[..] else {
            panic!("{run}")
        };
        run.says(&format!("the results are kept in {}", kept.display()));
        let results = sandbox.json(kept);
        assert!(results["cases"][1]["time_ns"].is_object() && results["interrupted"].is_null());
        assert!(sandbox.read("out.csv").contains("labelled"));

        std::fs::remove_file(sandbox.path("out.csv")).unwrap();
        Run::of(&mut sandbox.command(&format!("{QUICK_RUN} --json out.json")))
            .exits(0)
            .says("kept in out.json");
    }
}

fn a_closed_stderr_loses_no_report() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command(&format!("{QUICK_RUN} --reference nobody"));
    let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
    assert!(status.success() && sandbox.read("out.csv").contains("labelled"), "{status}");
}

fn an_empty_list_for_the_action_gets_a_warning() {
    run("--op labelled --check --github-benchmark out.json")
        .exits(0)
        .says("out.json is an empty list");
}

tests![
    no_output_replaces_a_file_that_the_run_reads,
    a_gate_fails_on_a_gap_and_not_on_an_empty_shard,
    results_outlive_a_store_that_cannot_be_written,
    a_closed_stderr_loses_no_report,
    an_empty_list_for_the_action_gets_a_warning,
    every_report_is_written_and_can_be_made_again,
    results_say_how_they_were_measured,
    shards_hold_whole_groups_and_merge_into_the_whole,
];
