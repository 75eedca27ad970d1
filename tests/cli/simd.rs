//! Functions with `#[target_feature]`.

use std::arch::x86_64::{_mm_add_ps, _mm_cvtss_f32, _mm_set1_ps};

use opbench::prelude::*;

use crate::support::{run, tests};

#[op_bench(check = |x: &[f32]| x[0] + x[1], tags = ["simd"])]
mod featured {
    /// These two belong to different lines of CPUs.
    #[op_bench(baseline)]
    #[target_feature(enable = "sse2,sm4")]
    #[target_feature(enable = "avx512vp2intersect")]
    fn nowhere(#[dense(2)] _x: &[f32]) -> impl FnMut() -> f32 {
        std::process::abort();
        #[expect(unreachable_code, reason = "it gives the closure a type")]
        || 0.0
    }

    #[target_feature(enable = "sse2")]
    #[op_bench(tune = { COPY in [1, 2] })]
    fn safe<const COPY: u8>(x: &[f32]) -> f32 {
        _mm_cvtss_f32(_mm_add_ps(_mm_set1_ps(x[0]), _mm_set1_ps(x[1])))
    }

    #[op_bench]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse2"))]
    unsafe fn declared_unsafe(x: &[f32]) -> impl FnMut() -> f32 {
        move || safe::<1>(x)
    }
}

fn a_missing_feature() -> Result<(), String> {
    let has_both =
        is_x86_feature_detected!("sm4") && is_x86_feature_detected!("avx512vp2intersect");
    crate::support::need(!has_both, "a CPU without some feature")
}

fn a_function_runs_only_where_the_cpu_has_its_features() {
    let run = run("--op featured --max-time 0.002").exits(0);
    let lacking = if is_x86_feature_detected!("sm4") { "avx512vp2intersect" } else { "sm4" };
    assert_eq!(run.case("nowhere")["status"], "skipped");
    assert_eq!(run.case("nowhere")["reason"], format!("this CPU lacks the feature `{lacking}`"));
    for name in ["safe[COPY=1]", "safe[COPY=2]", "declared_unsafe"] {
        assert!(run.case(name)["check"] == "passed" && run.case(name)["time_ns"].is_object());
    }
}

fn no_mode_calls_a_function_whose_feature_is_missing() {
    run("--exact featured/nowhere/ --profile 0.01").exits(2).says("this CPU lacks");
    let checked = run("--exact featured/nowhere/ --check --in-process --dump dump").exits(0);
    assert_eq!(checked.case("nowhere")["status"], "skipped");
}

tests![needs a_missing_feature:
    a_function_runs_only_where_the_cpu_has_its_features,
    no_mode_calls_a_function_whose_feature_is_missing,
];
