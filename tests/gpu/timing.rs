//! What a time on the GPU includes, and how a group is timed.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use opbench::Result;
use opbench::kernels::cuda::cudarc::driver::{
    CudaContext, CudaStream, DevicePtr, DevicePtrMut, result,
};
use opbench::prelude::*;

use crate::fixtures::{Floats, ONE, scale, tripled};
use crate::support::{self, Sandbox, run};
use crate::{
    Card, QUICK, SLOW_HOLDS, a_card, assert_failed, assert_has_no_hold, assert_timed, has_note,
    logged, the_stand_in,
};

/// As candle makes one: with a context object of its own, and not ordered with ours.
static LIBRARYS_STREAM: LazyLock<Arc<CudaStream>> =
    LazyLock::new(|| CudaContext::new(0).unwrap().new_stream().unwrap());

#[op_bench(
    configs = { stream in ["ours", "library", "per_thread"], n in [1 << 21] }, tags = ["odd"],
    check = |x: &[f32]| x.to_vec(),
)]
fn streams(
    gpu: &Gpu,
    stream: &str,
    #[dense(n)] x: &Floats,
    #[out(n)] y: &mut Floats,
) -> Result<()> {
    let stream = match stream {
        "ours" => gpu.stream().clone(),
        "library" => LIBRARYS_STREAM.clone(),
        _ => LIBRARYS_STREAM.context().per_thread_stream(),
    };
    let (from, to) = (x.device_ptr(gpu.stream()).0, y.device_ptr_mut(gpu.stream()).0);
    // SAFETY: the slices are equally long, and the harness waits for all streams before it touches them.
    Ok(unsafe { result::memcpy_dtod_async(to, from, x.num_bytes(), stream.cu_stream()) }?)
}

#[op_bench(configs = ONE, tags = ["odd"], check = |x: &[f32]| x.to_vec())]
fn forks<'a>(
    gpu: &Gpu,
    #[dense(n)] x: &'a Floats,
    #[out(n)] y: &'a mut Floats,
) -> Result<impl FnMut() -> Result<()> + use<'a>> {
    let fork = gpu.stream().fork()?;
    Ok(move || Ok(fork.memcpy_dtod(x, y)?))
}

fn work_on_another_stream_counts_and_is_checked() {
    for cache in ["hot", "cold"] {
        let run = run(&format!("--op streams,forks --cache {cache} {QUICK}")).exits(0);
        let least = |id| run.case(id)["time_ns"]["min"].as_f64().unwrap();
        for id in ["=library", "=per_thread"] {
            assert!(run.case(id)["check"] == "passed" && least(id) > least("=ours") / 4.0, "{run}");
            assert!(has_note(run.case(id), "work on other streams"), "{run}");
        }
        assert!(!has_note(run.case("=ours"), "other streams"), "{run}");
        assert!(
            run.case("forks")["check"] == "passed"
                && has_note(run.case("forks"), "cudarc's events"),
            "{run}"
        );
    }
}

fn an_old_driver_fails_work_on_another_stream() {
    let old = [("CUDA_STANDIN_FAULT", "driver-12.4")];
    let run = Sandbox::new().run_with(&old, "--op streams --max-time 0.3").exits(1);
    assert_failed(&run, "=library", "another stream, which a driver before CUDA 12.5 cannot time");
    assert_timed(run.case("=ours"));
}

#[op_bench(op = "idle", baseline, configs = ONE, tags = ["odd"])]
fn works(gpu: &Gpu, n: u32, #[dense(n)] x: &Floats) -> Result<()> {
    scale(gpu, x, &mut gpu.zeros(x.len())?, n)
}

#[op_bench(op = "idle", configs = ONE, tags = ["odd"])]
fn queues_nothing(#[dense(n)] x: &Floats) {
    std::hint::black_box(x);
}

fn a_case_that_times_like_no_work_gets_no_verdict() {
    let run = run(&format!("--op idle {QUICK}"));
    let case = run.case("queues_nothing");
    assert!(has_note(case, "empty pair of events") && case["impossible"] == true, "{run}");
    assert!(case["versus"].is_null() && !has_note(run.case("works"), "empty pair"), "{run}");
}

configs! {
    REASONS { why in ["never", "syncs", "floods", "syncs_later"] }
}

#[op_bench(op = "waits", baseline, configs = ONE * REASONS, tags = ["odd"], check = tripled)]
fn queues(gpu: &Gpu, n: u32, #[dense(n)] x: &Floats, #[out(n)] y: &mut Floats) -> Result<()> {
    scale(gpu, x, y, n)
}

#[op_bench(op = "waits", configs = ONE * REASONS, tags = ["odd"])]
fn rival(
    gpu: &Gpu,
    n: u32,
    why: &str,
    #[dense(n)] x: &Floats,
    #[out(n)] y: &mut Floats,
) -> Result<()> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    match why {
        "floods" => (0..3000).try_for_each(|_| gpu.fill_zeros(y))?,
        "syncs" => gpu.synchronize()?,
        // Past the first checks and the warm-up.
        "syncs_later" if CALLS.fetch_add(1, Ordering::Relaxed) > 15 => gpu.synchronize()?,
        _ => {}
    }
    scale(gpu, x, y, n)
}

fn a_group_has_one_method() {
    let run = run(&format!("--op waits {QUICK}")).exits(0);
    for (why, waits) in [("never", false), ("syncs", true), ("floods", true), ("syncs_later", true)]
    {
        let [queues, rival] =
            ["queues", "rival"].map(|it| run.case(&format!("waits/{it}/n=1000,why={why}")));
        assert_eq!(has_note(rival, "it waits for the device"), waits, "{why}: {run}");
        assert_eq!(has_note(queues, "a call at a time, like the rival"), waits, "{why}: {run}");
    }
}

fn no_hold_reaches_a_time() {
    let run = Sandbox::new().run_with(&SLOW_HOLDS, &format!("--op waits {QUICK}")).exits(0);
    assert_eq!(run.cases().len(), 8, "{run}");
    run.cases().iter().for_each(assert_has_no_hold);
    // The same slowdown does show where it belongs.
    let flags = format!("--exact spin/spin/ns=100000 {QUICK}");
    let run = Sandbox::new().run_with(&[("CUDA_STANDIN_FAULT", "slow:spin")], &flags).exits(0);
    assert!(run.case("spin")["time_ns"]["min"].as_f64().unwrap() > 98e9, "{run}");
}

fn only_a_few_calls_share_a_hold() {
    let log = logged(&Sandbox::new(), &format!("--exact spin/spin/ns=0 {QUICK}"));
    let laps = log.split("launch hold\n").filter_map(|lap| lap.split_once("launch count_cycles"));
    let most = laps.map(|(lap, _)| lap.matches("launch spin").count()).max();
    assert!(matches!(most, Some(2..=16)), "{most:?}");
}

fn a_cold_call_follows_a_reset_of_the_persisting_lines() {
    let gpu = Card::find(0).unwrap();
    let log = logged(&Sandbox::new(), &format!("--exact spin/spin/ns=0 --cache cold {QUICK}"));
    let lap =
        format!("reset persisting lines\nset {} bytes\nlaunch hold\nlaunch spin\n", gpu.l2_bytes);
    assert!(log.matches(&lap).count() > 3, "{log}");
}

fn throttling_in_some_readings_is_noted() {
    for (fault, is_noted) in [("throttled-at-times", true), ("none", false)] {
        let flags = format!("--exact spin/spin/ns=0 {QUICK}");
        let run = Sandbox::new().run_with(&[("CUDA_STANDIN_FAULT", fault)], &flags).exits(0);
        assert_eq!(has_note(run.case("spin"), "throttled in 3"), is_noted, "{run}");
    }
}

#[op_bench(configs = { work in [2, 1 << 40] }, flops = work, tags = ["odd"])]
fn computes(gpu: &Gpu, #[dense(2000)] x: &Floats, #[out(2000)] y: &mut Floats) -> Result<()> {
    scale(gpu, x, y, 2000)
}

fn a_case_has_the_cards_roofs() {
    let hot = run(&format!("--op computes {QUICK}"));
    let roof = &hot.case("work=2")["roof"];
    assert!(
        roof["level"] == "L2" && roof["dtype"] == "f32" && roof["gflops"].as_f64().unwrap() > 0.0,
        "{hot}"
    );
    assert_eq!(hot.case("work=1099511627776")["impossible"], true, "{hot}");
    let narrow = run(&format!("--op product {QUICK}")).exits(0);
    assert_eq!(narrow.case("product")["roof"]["dtype"], "tensor bf16", "{narrow}");
    let cold = run(&format!("--exact computes/computes/work=2 --cache cold {QUICK}"));
    let roof = &cold.case("work=2")["roof"];
    assert!(
        roof["level"] == "memory" && roof["gbps"] == cold.case("work=2")["limit"]["gbps"],
        "{cold}"
    );
}

#[op_bench(configs = { leaks in [false, true] }, tags = ["odd"])]
fn allocates(gpu: &Gpu, leaks: bool) -> Result<Floats> {
    if leaks {
        gpu.zeros::<u8>(512)?.leak();
    }
    gpu.zeros(1000)
}

fn leaked_device_memory_is_noted() {
    let run = run(&format!("--op allocates {QUICK}")).exits(0);
    assert!(has_note(run.case("leaks=true"), "it leaks about 512"), "{run}");
    assert!(!has_note(run.case("leaks=false"), "leaks"), "{run}");
}

support::tests![needs a_card:
    work_on_another_stream_counts_and_is_checked,
    a_case_that_times_like_no_work_gets_no_verdict,
    a_group_has_one_method,
    a_case_has_the_cards_roofs,
    leaked_device_memory_is_noted,
];
support::tests![needs the_stand_in:
    an_old_driver_fails_work_on_another_stream,
    no_hold_reaches_a_time,
    only_a_few_calls_share_a_hold,
    a_cold_call_follows_a_reset_of_the_persisting_lines,
    throttling_in_some_readings_is_noted,
];
