//! `--explain`, and the cause of a regression. The loops are in assembly, so that no compiler changes their facts.

use std::arch::asm;

use opbench::prelude::*;
use serde_json::Value;

use crate::comparing::{is_build, write_build};
use crate::support::{Run, Sandbox, run, tests};

#[inline(never)]
fn in_vectors(x: &[f32], y: &mut [f32]) {
    let y = &mut y[..x.len()];
    // SAFETY: both have a whole number of vectors, and at least one.
    unsafe {
        asm!(
            "2:", "movups {v}, [{x} + {at} - 16]", "addps {v}, {v}", "movups [{y} + {at} - 16], {v}",
            "sub {at}, 16", "jnz 2b",
            x = in(reg) x.as_ptr(), y = in(reg) y.as_mut_ptr(), at = inout(reg) size_of_val(x) => _, v = out(xmm_reg) _,
        );
    }
}

#[inline(never)]
fn by_division(x: &[f32], y: &mut [f32]) {
    let y = &mut y[..x.len()];
    // SAFETY: both have at least one element.
    unsafe {
        asm!(
            "2:", "movss {v}, [{x} + {at} - 4]", "divss {v}, {half}", "movss [{y} + {at} - 4], {v}",
            "sub {at}, 4", "jnz 2b",
            x = in(reg) x.as_ptr(), y = in(reg) y.as_mut_ptr(), at = inout(reg) size_of_val(x) => _, v = out(xmm_reg) _,
            half = in(xmm_reg) 0.5_f32,
        );
    }
}

#[inline(never)]
fn doubled(x: f32) -> f32 {
    x + x
}

#[op_bench(configs = { n in [2048] }, tags = ["explained"])]
mod twice {
    #[op_bench(baseline)]
    fn quick(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
        if is_build("first") { super::in_vectors(x, y) } else { super::by_division(x, y) }
    }

    #[op_bench]
    fn vectors(x: &[f32], y: &mut [f32]) {
        super::in_vectors(x, y);
    }
}

#[op_bench(configs = { n in [64] }, tags = ["explained"])]
fn by_columns(n: usize, #[dense(n, 256)] x: &[f32], #[out(n * 256)] y: &mut [f32]) {
    for col in 0..256 {
        for row in 0..std::hint::black_box(n) {
            y[col * n + row] = doubled(x[std::hint::black_box(row * 256 + col)]);
        }
    }
}

#[op_bench(configs = { n in [1 << 16] }, tags = ["explained"])]
fn elsewhere(#[dense(n)] x: &[f32], #[out(n)] y: &mut [f32]) {
    std::thread::scope(|scope| drop(scope.spawn(|| (0..40).for_each(|_| by_division(x, y)))));
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect()
}

fn the_hot_loop_is_shown_with_its_facts_and_set_against_the_fastest() {
    let sandbox = Sandbox::new();
    let run = sandbox.run("--op twice --explain --html page.html").exits(0);
    assert_eq!(
        [&run.case("quick")["vector_bits"], &run.case("vectors")["vector_bits"]],
        [0, 128],
        "{run}"
    );
    let explanation = &run.case("quick")["explanation"];
    assert_eq!(explanation["functions"][0]["name"], "cli::explaining::by_division", "{run}");
    assert!(
        explanation["lines"][0]["name"].as_str().unwrap().contains("cli/explaining.rs:"),
        "{run}"
    );
    let facts = texts(&explanation["hot_loop"]["facts"]);
    assert_eq!(facts[..3], ["scalar", "1 division or root", "no calls"], "{run}");
    // Which of the changes have a verdict depends on the machine.
    let waits =
        explanation["waits"].as_array().unwrap().iter().map(|it| it["with"].as_str().unwrap());
    let mut tried = Vec::from_iter(waits.chain(texts(&explanation["tried"])));
    tried.sort_unstable();
    assert_eq!(
        tried,
        [
            "`x` cold",
            "`x` misaligned",
            "`x` subnormal",
            "`y` cold",
            "`y` misaligned",
            "fresh values"
        ]
    );
    let run = run.says("Against vectors").says("scalar, against 128-bit");
    assert!(sandbox.read("page.html").contains("scalar, against 128-bit"));
    if !run.stdout.contains("install binutils") {
        assert_eq!(
            run.case("quick")["explanation"]["hot_loop"]["instructions"].as_array().unwrap().len(),
            5
        );
        run.says("divss xmm");
    }
}

fn calls_checks_and_strides_are_found_with_no_other_program() {
    let run =
        Sandbox::new().run_with(&[("PATH", "")], "by_columns --explain --max-time 0.02").exits(0);
    let facts = texts(&run.case("by_columns")["explanation"]["hot_loop"]["facts"]).join("; ");
    for fact in
        ["calls `cli::explaining::doubled`", "2 bounds checks", "to the stack", "jumps 1024 bytes"]
    {
        assert!(facts.contains(fact) && !facts.contains("no spills"), "{fact} in {run}");
    }
    run.says("install binutils");
}

fn a_thread_that_a_call_starts_is_sampled() {
    run("elsewhere --explain --max-time 0.05").exits(0).says("cli::explaining::by_division");
}

fn a_regression_comes_with_its_cause() {
    let sandbox = Sandbox::new();
    write_build(&sandbox, "first");
    let run: Run = sandbox.run("--op twice --against first --markdown comment.md").exits(0);
    let cause = "the loop in `cli::explaining::by_division`: 128-bit became scalar; it now has 1 division or root, and had none";
    assert_eq!(run.case("quick")["likeliest_cause"], cause, "{run}");
    let comment = sandbox.read("comment.md");
    assert!(comment.contains("128-bit became scalar") && comment.contains("scalar, was 128-bit"));
    run.says("128-bit became scalar").says("before");
}

fn the_last_build_is_the_previous_one_that_differs() {
    let sandbox = Sandbox::new();
    let flags = "twice/vectors --against last --max-time 0.005";
    let run_this = || sandbox.run(flags).exits(0);
    for _ in 0..2 {
        assert!(
            run_this().says("no other build has been timed").case("vectors")["change"].is_null()
        );
    }
    sandbox.run(&format!("{flags} --fail-on-regression 5")).exits(3);
    let mut edited = sandbox.command_of_copy("edited", &format!("{flags} --bench"));
    Run::of(
        std::process::Command::new("sh")
            .args(["-c", "echo >> edited"])
            .current_dir(sandbox.path("")),
    )
    .exits(0);
    Run::of(&mut edited).exits(0).says("Compared with the last build").says("best so far");
    std::fs::remove_file(sandbox.path("edited")).unwrap();
    let run = run_this();
    assert!(
        run.case("vectors")["change"].is_object() && run.case("vectors")["best_so_far"].is_object(),
        "{run}"
    );
}

tests![
    the_hot_loop_is_shown_with_its_facts_and_set_against_the_fastest,
    calls_checks_and_strides_are_found_with_no_other_program,
    a_thread_that_a_call_starts_is_sampled,
    a_regression_comes_with_its_cause,
    the_last_build_is_the_previous_one_that_differs,
];
