//! The release's flags, variables, exit codes and files.

use serde_json::Value;

use crate::run::{HERE, Program, exits, expected, json};

fn tutorial() -> Program {
    Program::new(env!("CARGO_BIN_EXE_tutorial"))
}

const PAIR: &str = "--op max --tag short --set n=1000 --max-time 0.002";
const SORTED: &str = "max/sorted/n=1000";
const FOLDED: &str = "max/folded/n=1000";

/// Every field of `old` must be in `new`, with a value of the same type.
fn assert_has_fields(new: &Value, old: &Value, path: &str) {
    let same_type = std::mem::discriminant(new) == std::mem::discriminant(old);
    assert!(same_type || old.is_null(), "{path} was {old}, and is {new}");
    match old {
        Value::Object(fields) => fields.iter().for_each(|(name, old)| {
            assert_has_fields(new.get(name).expect(name), old, &format!("{path}.{name}"));
        }),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, old)| {
            assert_has_fields(&new[at], old, &format!("{path}[{at}]"));
        }),
        _ => {}
    }
}

#[test]
fn selection() {
    let program = tutorial();
    for (flags, ids) in [
        ("--op max --tag long", &["max/sorted/n=4194304", "max/folded/n=4194304"][..]),
        ("sorted/ --skip-tag long --skip 4096", &[SORTED]),
        ("tag:long sorted", &["max/sorted/n=4194304"]),
        ("--op relu,max --dtype f32 --device cpu --set n=1<<3", &["relu/relu/n=8"]),
        ("--exact max/folded/n=7", &["max/folded/n=7"]),
        ("--op no_such_op", &[]),
    ] {
        assert_eq!(program.ids(&format!("{flags} --list")), ids, "{flags}");
    }
    assert_eq!(program.ids("--shard 2/3 --list"), Vec::from_iter(expected("shard.ids").lines()));
}

#[test]
fn variables() {
    let program = tutorial();
    let mut command = program.command("--bench");
    command.envs([("OPBENCH_LIST", "1"), ("OPBENCH_CHECK", "0"), ("OPBENCH_SEED", "")]);
    command.envs([("OPBENCH_FILTER", "sorted/"), ("OPBENCH_SKIP_TAG", "long")]);
    let printed = exits(0, &mut command);
    assert!(printed.starts_with("max/sorted/n=1000: benchmark\nmax/sorted/n=4096: benchmark\n\n"));
}

#[test]
fn measuring_and_limits() {
    let program = tutorial();
    let flags = "--threads 1 --threshold 3 --cache hot --timeout 60 --max-memory 1GiB --seed 2";
    for flags in [flags, "--in-process"] {
        let cases = program.cases(&format!("{PAIR} {flags}"));
        assert_eq!(cases[1]["versus"]["id"], SORTED);
    }
    assert_eq!(program.cases(&format!("{PAIR} --cache cold --skip folded"))[0]["cache"], "cold");
    exits(1, &mut program.command(&format!("{PAIR} --bench --max-memory 1KB")));
    exits(2, &mut program.command("--bench --set n=many"));
    exits(2, &mut program.command("--bench --no-such-flag"));
}

#[test]
fn modes() {
    let program = tutorial();
    let printed = |flags: &str| exits(0, &mut program.command(flags));
    assert!(program.cases(&format!("{PAIR} --check"))[1]["time_ns"].is_null());
    assert!(printed(&format!("--bench --exact {FOLDED} --profile 0.001")).contains(FOLDED));
    assert!(printed(&format!("{PAIR} --nocapture --color never")).contains("2 passed"));
    assert!(printed(&format!("{PAIR} --list --format terse")).contains(&format!("{FOLDED}: test")));
    let timed = program.cases(&format!("{PAIR} --skip folded --criterion"));
    assert!(timed[0]["time_ns"].is_object());

    program.cases("--tag fuzz --hunt 0.3 --check");
    assert_eq!(json(&program.path("run.json"))["findings"], Value::Array(Vec::new()));
}

#[test]
fn comparing() {
    let program = tutorial();
    let gate = "--fail-on-regression 1e6";
    program.cases(&format!("{PAIR} --save-baseline before"));
    for other in ["--baseline before", concat!("--against '", env!("CARGO_BIN_EXE_tutorial"), "'")]
    {
        assert!(program.cases(&format!("{PAIR} {other} {gate}"))[0]["change"].is_object());
    }
    exits(3, &mut program.command(&format!("{PAIR} --bench --baseline before --seed 1 {gate}")));
}

/// Each run also wrote the file of that name in `stored/f450f6d`.
#[test]
fn results_keep_their_fields() {
    let program = tutorial();
    for (name, flags) in [
        ("plain", PAIR),
        ("threads", "relu --threads 1,2 --max-time 0.002"),
        ("tuned", "--exact sum/lanes[LANES=8]/n=4096 --max-time 0.002"),
        ("workload", "--workload data/calls.csv --max-time 0.002"),
    ] {
        program.cases(flags);
        let mut old = json(format!("{HERE}/stored/f450f6d/{name}.json").as_ref());
        // These depend on the times, or on the machine.
        for case in old["cases"].as_array_mut().unwrap() {
            let varying = [
                "notes",
                "unprobed",
                "lead",
                "limit",
                "roof",
                "mean_call_ns",
                "weight",
                "allocations",
                "cores",
            ];
            case.as_object_mut().unwrap().retain(|name, _| !varying.contains(&&name[..]));
            case["versus"].as_object_mut().into_iter().for_each(|it| {
                it.retain(|name, _| !["placement", "median_ratio"].contains(&&name[..]))
            });
        }
        old["machine"]["commit"] = Value::Null;
        assert_has_fields(&json(&program.path("run.json")), &old, name);
    }
}
