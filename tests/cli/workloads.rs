//! Configs from a file, and their totals.

use opbench::prelude::*;
use serde_json::json;

use crate::support::{Run, Sandbox, tests};

#[op_bench(configs = { n in [4, 8], twice in [false, true], scale in [0.5] }, tags = ["workloads"])]
#[op_bench(#[dense(n)] x)]
mod weighed {
    #[op_bench(baseline)]
    fn any(twice: bool, scale: f32, x: &[f32]) -> f32 {
        x.iter().sum::<f32>() * scale * if twice { 2.0 } else { 1.0 }
    }

    #[op_bench]
    fn only_small(twice: bool, scale: f32, x: &[f32]) -> f32 {
        assert!(x.len() < 1000);
        x.iter().sum::<f32>() * scale * if twice { 2.0 } else { 1.0 }
    }
}

const CLEAN: &str = "op,n,twice,calls,phase\nweighed,5,true,3,decode\nweighed,700,false,,prefill\n";

fn run_on(name: &str, content: impl AsRef<[u8]>, flags: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox.write(name, content);
    sandbox.run(&format!("--workload {name} {flags}"))
}

fn tables_give_one_result_however_they_were_saved() {
    let clean = run_on("a.csv", CLEAN, "--check").exits(0);
    assert_eq!(clean.ids()[2], "weighed/any/n=700,twice=false,scale=0.5");
    let saved = "\u{feff}Op, n ,twice,CALLS,Phase,\r\n\"weighed\",5.0,TRUE,3.00,decode,\r\n,,,,,\r\n\
                 weighed,700,FALSE,,prefill,\r\nweighed,9,FALSE,0\r\n";
    let lines = r#"{"op": "weighed", "n": 5, "twice": true, "calls": 3, "phase": "decode", "_why": 1}

        {"op": "weighed", "n": 700, "twice": false, "phase": "prefill", "dtype": "f32"}"#;
    let semicolons = "sep=;\nOP;N;Twice;Scale;Calls;Phase;DType\nWeighed;5,0;true;0,5;1,5;decode;float32\n\
weighed;700;false;;1;prefill;torch.float\nweighed;5;true;;1,5;decode;\n";
    let tabs = CLEAN.replace(',', "\t");
    for (name, text) in
        [("b.CSV", saved), ("c.jsonl", lines), ("d.csv", semicolons), ("e.tsv", &tabs)]
    {
        let run = run_on(name, text, "--check").exits(0);
        assert_eq!(run.ids(), clean.ids());
        assert_eq!(run.json["workload"]["rows"], clean.json["workload"]["rows"]);
    }
    assert_eq!(run_on("a.csv", CLEAN, "--check --tag prefill").ids(), clean.ids()[2..]);
    assert_eq!(
        run_on("a.csv", "N,twice\n5,true\n700,false\n", "--check --op weighed").ids(),
        clean.ids()
    );
    assert_eq!(
        [&clean.cases()[0]["tags"], &clean.cases()[2]["tags"]],
        [&json!(["decode"]), &json!(["prefill"])]
    );
}

fn a_bad_table_is_refused_with_its_line() {
    let long = "op\n".to_owned() + &"x\n".repeat(1_000_001);
    let phases =
        (0..100_000).fold("op,phase\n".to_owned(), |text, at| text + &format!("x,p{at}\n"));
    for (text, why) in [
        (&b"name,n\nweighed,4"[..], "line 2: there is no `op` among `name`, `n`"),
        (
            b"op,n,twice,scael\nweighed,4,true,2",
            "the column `scael`, and the row has no value for `scale`",
        ),
        (b"op;n;twice\nweighed;1.000;true", "the mark may part thousands or decimals"),
        (b"op,n,twice,calls\nweighed,4,true,1e308", "calls: `1e308` is more than 1e15"),
        (b"op,n,twice,weights\nweighed,4,true,w", "`w` is no input; name some of x"),
        (b"op,n,twice,layers\nweighed,4,true,0", "layers: it must be a whole number"),
        (b"op,n\ngelu,4", "it yields no case: no kernel takes its rows of gelu"),
        (b"op,n,twice,calls\nweighed,4,true,0", "it yields no case"),
        (phases.as_bytes(), "more than 10000 phases"),
        (b"op,n\n\nweighed,4", "line 3: weighed needs a value for twice"),
        (b"op,n,twice\r\nweighed,4,true\r\nweighed,x,true", "line 3: n: `x` is not a number"),
        (b"op,n,twice\nweighed,\"1,024\",true", "line 2: n: `1,024` is not a number"),
        (b"op,n,twice\nweighed,1.05E+06,true", "rounded by a spreadsheet"),
        (b"op,twice,n\nweighed,true,1,024", "line 2: `024` is in a column without a name"),
        (b"op,n,twice,calls\nweighed,4,true,-1", "line 2: calls: `-1` is not a number of zero"),
        (b"op,n\ncaf\xe9,4", "line 2: the text is not UTF-8"),
        (b"op,n,n\n", "two columns have one name"),
        (b"op,n\n", "it has no rows"),
        (long.as_bytes(), "more than 1000000 rows"),
    ] {
        run_on("a.csv", text, "--check").exits(2).says(why);
    }
}

fn equal_rows_are_joined() {
    let rows = "weighed,5,true,100\nweighed,5,true,300\ngelu,,,50\n".repeat(10_000);
    let run = run_on("a.csv", format!("op,n,twice,measured_ns\n{rows}"), "--list").exits(0);
    let rows = run.json["workload"]["rows"].as_array().unwrap();
    let sums = Vec::from_iter(
        rows.iter()
            .map(|it| ["calls", "measured_ns"].map(|name| it[name].as_f64().unwrap().round())),
    );
    assert_eq!(sums, [[20_000.0, 200.0], [10_000.0, 50.0]]);
}

fn only_a_contender_with_every_row_has_a_total() {
    let table = "op,n,twice,calls,measured_ns,dtype,bias\nweighed,5,true,3,100,f32,1\n\
                 weighed,2000,true,2,100,,\ngelu,,,1,400,,\nweighed,5,true,1,100,bf16,\n";
    let run = run_on("a.csv", table, "--max-time 0.001").exits(1);
    let time = |id: &str| {
        let case = run.case(id);
        case["mean_call_ns"].as_f64().or(case["time_ns"]["median"].as_f64()).unwrap()
    };
    let expected = 3.0 * time("any/n=5,") + 2.0 * time("any/n=2000,");
    let totals = &run.json["totals"];
    assert!((totals[0]["time_ns"][0].as_f64().unwrap() / expected - 1.0).abs() < 1e-9, "{run}");
    assert!(totals[1]["time_ns"].is_null() && totals[2]["time_ns"].is_array(), "{run}");
    run.says("for lack of a time: only_small (1 row)")
        .says("No kernel for 2 rows, 50.0% of the model's time: gelu 40.0%, weighed 10.0%")
        .says("weighed has no parameter for the columns bias");
}

fn the_gate_can_judge_the_total() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", CLEAN);
    let mut results = sandbox.run("--workload a.csv --max-time 0.001").exits(0).json;
    let mut gate = |ratios: [f64; 2], flags: &str| {
        for (at, case) in results["cases"].as_array_mut().unwrap().iter_mut().enumerate() {
            let ratio = ratios[at / 2];
            let verdict = if ratio > 1.0 { "slower" } else { "faster" };
            case["change"] =
                json!({"ratio": ratio, "low": ratio, "high": ratio, "verdict": verdict});
            (case["time_ns"]["median"], case["mean_call_ns"]) = (100.into(), ().into());
        }
        sandbox.write("a.json", results.to_string());
        sandbox.run(&format!("--merge a.json --fail-on-regression 5 {flags}"))
    };
    gate([0.9, 1.2], "").exits(3);
    gate([0.9, 1.2], "--gate-on-total").exits(0);
    gate([1.2, 0.9], "--gate-on-total").exits(3).says("the total of any takes 10.8% longer");
    sandbox.run("--workload a.csv --max-time 0.001 --save-baseline b").exits(0);
    let compared = sandbox.run("--workload a.csv --max-time 0.001 --baseline b").exits(0);
    assert!(compared.json["totals"][0]["change"]["verdict"].is_string(), "{compared}");
    let flags = "--op weighed --max-time 0.001 --baseline b --fail-on-regression 5 --gate-on-total";
    sandbox.run(flags).exits(2).says("needs --workload");
}

tests![
    equal_rows_are_joined,
    tables_give_one_result_however_they_were_saved,
    a_bad_table_is_refused_with_its_line,
    only_a_contender_with_every_row_has_a_total,
    the_gate_can_judge_the_total,
];
