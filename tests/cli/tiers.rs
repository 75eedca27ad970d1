//! `--isa`. Every x86-64 machine that runs these has SSE4.2.

use std::arch::x86_64::__cpuid_count;
use std::hint::black_box;

use opbench::prelude::*;

use crate::support::{Sandbox, run, tests};

#[inline(never)]
fn forwards(x: &[u8]) -> u32 {
    x.iter().map(|&it| u32::from(black_box(it))).sum()
}

#[inline(never)]
fn backwards(x: &[u8]) -> u32 {
    x.iter().rev().map(|&it| u32::from(black_box(it))).sum()
}

#[op_bench(configs = { n in [4096] }, check = forwards, tags = ["tiers"])]
mod dispatching {
    #[op_bench(baseline)]
    fn right(#[dense(n)] x: &[u8]) -> u32 {
        if is_x86_feature_detected!("sse4.2") { forwards(x) } else { backwards(x) }
    }

    #[op_bench]
    fn wrong_fallback(x: &[u8]) -> u32 {
        #[allow(unused_unsafe, reason = "it is unsafe in the oldest Rust")]
        // SAFETY: every x86-64 processor has this leaf.
        let has_sse4 = unsafe { __cpuid_count(1, 0) }.ecx & 1 << 20 != 0;
        if has_sse4 { forwards(x) } else { forwards(&x[1..]) }
    }

    #[op_bench]
    #[target_feature(enable = "sse4.2")]
    fn demanding(x: &[u8]) -> u32 {
        forwards(x)
    }
}

#[op_bench(configs = { n in [64] }, tags = ["tiers"])]
fn unjudged(#[dense(n)] x: &[u8]) -> u32 {
    forwards(x) + u32::from(!is_x86_feature_detected!("popcnt"))
}

#[op_bench(configs = { isa in [1] }, tags = ["tiers"])]
fn named_alike(isa: usize) -> usize {
    isa
}

fn a_wrong_fallback_fails_at_its_tier_alone() {
    let run = run("--op dispatching,unjudged --check --isa sse2,sse4").exits(1);
    let statuses = |function: &str, n: usize| {
        ["sse4", "sse2"]
            .map(|tier| run.case(&format!("/{function}/n={n},isa={tier}"))["status"].clone())
    };
    assert_eq!(statuses("right", 4096), ["ok", "ok"]);
    assert_eq!(statuses("wrong_fallback", 4096), ["ok", "failed"]);
    assert_eq!(statuses("demanding", 4096), ["ok", "skipped"]);
    assert_eq!(statuses("unjudged", 64), ["ok", "failed"]);
    run.says("--isa 'sse4,sse2'");
}

fn tiers_are_paired_and_equal_code_is_pointed_out() {
    let run = run("dispatching/right --isa sse2,native,sse4 --max-time 0.01").exits(0);
    assert_eq!(
        run.ids(),
        ["native", "sse4", "sse2"].map(|it| format!("dispatching/right/n=4096,isa={it}"))
    );
    assert_eq!(run.case("isa=sse2")["relative"]["id"], run.ids()[0]);
    let is_like = |tier, lower| {
        run.case(tier)["notes"].to_string().contains(&format!("same code as at `{lower}`"))
    };
    assert!(is_like("isa=native", "sse4") && !is_like("isa=sse4", "sse2"), "{run}");
}

fn a_baseline_keeps_each_tier_apart() {
    let sandbox = Sandbox::new();
    let run =
        |flags: &str| sandbox.run(&format!("dispatching/right --max-time 0.003 {flags}")).exits(0);
    run("--isa sse2 --save-baseline main");
    assert_eq!(
        run("--baseline main --save-baseline main").case("right")["uncompared"]["cause"],
        "other_conditions"
    );
    assert!(run("--isa sse2 --baseline main").case("right")["change"].is_object());
}

fn what_cannot_be_done_is_refused() {
    run("--isa mmx").exits(2).says("sse2, sse4, avx");
    run("--isa all --in-process").exits(2).says("--isa cannot be used with --in-process");
    run("--op named_alike --isa sse2").exits(2).says("has its own parameter `isa`");
    run("--build native").exits(2).says("`native` is none of -C");
    run("--build").exits(2).says("--build needs a value");
    run("--build '-C target-cpu=native' --against last")
        .exits(2)
        .says("cannot be used with --against");
}

tests![
    a_wrong_fallback_fails_at_its_tier_alone,
    tiers_are_paired_and_equal_code_is_pointed_out,
    a_baseline_keeps_each_tier_apart,
    what_cannot_be_done_is_refused,
];
