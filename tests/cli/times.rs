//! Times that would mislead: spikes, deleted work, hidden closures, and what other cases leave behind.
//! Differences are so large that noise cannot matter.

use std::hint::black_box;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use opbench::prelude::*;
use serde_json::{Value, json};

use crate::support::{Run, need, run, tests};

const IS_LINUX: bool = cfg!(all(target_os = "linux", target_env = "gnu"));

fn linux() -> Result<(), String> {
    need(IS_LINUX, "Linux with glibc")
}

fn x86() -> Result<(), String> {
    need(cfg!(target_arch = "x86_64"), "x86-64")
}

fn timed(op: &str) -> Run {
    run(&format!("--op {op} --max-time 0.02")).exits(0)
}

fn spin(micros: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(micros) {}
}

type Call<'a> = Box<dyn FnMut() -> opbench::Result<f32> + 'a>;
type Prepared<'a> = opbench::Result<Call<'a>>;
type Spent = Box<dyn FnOnce()>;
type Number = f32;

#[op_bench(op = "aliased", check = |x: &[f64]| x[1], tags = ["times"])]
fn boxed(#[dense(4)] x: &[f32]) -> Call<'_> {
    Box::new(move || Ok(x[1]))
}

#[op_bench(op = "aliased", tags = ["times"])]
fn fallible(#[dense(4)] x: &[f32]) -> Prepared<'_> {
    Ok(boxed(x))
}

#[op_bench(op = "aliased", tags = ["times"])]
fn no_closure(#[dense(4)] x: &[f32]) -> Number {
    x[1]
}

#[op_bench(tags = ["times"])]
fn pointer() -> fn() {
    || panic!("it was called")
}

#[op_bench(tags = ["times"])]
fn only_once() -> Spent {
    Box::new(|| ())
}

fn a_closure_is_known_by_its_type_and_not_by_its_spelling() {
    for case in timed("aliased").cases() {
        assert_eq!(case["check"], "passed", "{case:#}");
    }
    run("--op pointer,only_once --check").exits(1).says("it was called").says("not `FnOnce()`");
}

#[op_bench(op = "spiky", baseline, tags = ["times"])]
fn even() {
    spin(150);
}

#[op_bench(op = "spiky", tags = ["times"])]
fn stalls() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    spin(if CALLS.fetch_add(1, Relaxed) % 20 == 19 { 20_000 } else { 100 });
}

fn rare_slow_calls_decide_the_verdict() {
    let run = run("--op spiky").exits(0).says("on average");
    let case = run.case("stalls");
    assert!(
        case["versus"]["ratio"].as_f64().unwrap() > 2.0 && case["mean_call_ns"].is_number(),
        "{run}"
    );
}

#[op_bench(op = "vanishing", baseline, tags = ["times"])]
fn kept(#[dense(1 << 22)] x: &[u8]) {
    black_box(x.iter().fold(0, |all, byte| all | byte));
}

#[op_bench(op = "vanishing", tags = ["times"])]
fn dropped(#[dense(1 << 22)] _x: &[u8]) {}

#[op_bench(flops = 1e15, tags = ["times"])]
fn boastful(#[dense(4)] x: &[f32]) -> f32 {
    x[0]
}

#[op_bench(op = "lookup", baseline, tags = ["times"])]
fn by_index(#[dense(1 << 22)] x: &[u8]) -> u8 {
    x[x.len() - 1]
}

#[op_bench(op = "lookup", tags = ["times"])]
fn by_scan(#[dense(1 << 22)] x: &[u8]) -> u8 {
    x.iter().fold(0, |_, byte| black_box(*byte))
}

fn an_impossible_time_is_flagged_and_gets_no_speed_up() {
    let run = timed("vanishing,boastful,lookup").says("IMPOSSIBLE").says("2 impossible");
    for case in ["dropped", "boastful"].map(|id| run.case(id)) {
        assert!(
            case["impossible"] == true && case["versus"].is_null() && case["limit"].is_null(),
            "{run}"
        );
    }
    // Its answer is right, so it simply has no need of most bytes.
    assert!(
        run.case("by_index")["roof"].is_null() && run.case("by_scan")["versus"].is_object(),
        "{run}"
    );
    assert!(run.case("kept")["roof"]["share"].as_f64().is_some_and(|it| it <= 1.1), "{run}");
}

#[op_bench(configs = { passes in [0, 2000] }, flops = 2 * 2048 * passes + 1, tags = ["times"])]
fn polynomial(passes: usize, #[dense(2048)] x: &[f64], #[out(2048)] y: &mut [f64]) {
    y.copy_from_slice(x);
    for _ in 0..passes {
        y.iter_mut().for_each(|y| *y = *y * 0.5 + 0.25);
    }
}

fn the_nearer_roof_is_named() {
    let run = timed("polynomial");
    let [copy, busy] = ["passes=0", "passes=2000"].map(|id| &run.case(id)["roof"]);
    assert!(copy.is_null() || copy["name"] == copy["level"], "{run}");
    assert_eq!([&busy["name"], &busy["threads"]], [&json!("f64"), &json!(1)], "{run}");
}

#[op_bench(op = "race", baseline, tags = ["times"])]
fn dawdling() {
    spin(30_000);
}

#[op_bench(op = "race", tags = ["times"])]
fn second() {
    spin(100);
}

#[op_bench(op = "race", tags = ["times"])]
fn first() {
    spin(10);
}

fn the_two_fastest_get_a_verdict() {
    let run = timed("race").says("fastest: first over second");
    let lead = &run.case("race/first/")["lead"];
    assert_eq!([&lead["id"], &lead["verdict"]], ["race/second/", "faster"], "{run}");
}

#[op_bench(op = "hoarding", baseline, tags = ["times"])]
fn frugal(#[dense(100)] x: &[u32]) -> u32 {
    x[0]
}

#[op_bench(op = "hoarding", tags = ["times"])]
fn copies(#[dense(100)] x: &[u32]) -> Vec<u32> {
    vec![black_box(x.to_vec())[0]]
}

#[op_bench(op = "hoarding", tags = ["times"])]
fn leaks(#[dense(100)] x: &[u32]) -> u32 {
    black_box(x[..6].to_vec().leak())[0]
}

fn allocations_are_counted_and_a_leak_is_named() {
    let run = timed("hoarding").says("allocs").says("Leaks memory: hoarding/leaks\n");
    let counted = ["frugal", "copies"].map(|id| run.case(id)["allocations"].clone());
    assert_eq!(counted, [json!({"count": 0, "bytes": 0}), json!({"count": 2, "bytes": 404})]);
}

fn page_faults() -> u64 {
    let status = std::fs::read_to_string("/proc/self/stat").unwrap();
    status.split(' ').nth(9).unwrap().parse().unwrap()
}

/// Prints the page faults of each call.
#[op_bench(configs = { n in [1 << 18, 1 << 26, (1 << 18) + 1] }, tags = ["times"])]
fn faulting(n: usize) {
    let before = page_faults();
    drop(black_box([vec![1_u8; n], vec![1_u8; n]]));
    println!("faults {n} {} in {}", page_faults() - before, std::process::id());
}

fn the_allocator_is_warm_and_each_group_has_its_own_process() {
    let run = timed("faulting").says("warm allocator");
    let last_calls = [1 << 18, 1 << 26, (1 << 18) + 1].map(|n| {
        let mut lines =
            run.stdout.lines().filter_map(|it| it.strip_prefix(&format!("faults {n} ")));
        lines.next_back().unwrap().split_once(" in ").unwrap()
    });
    assert!(
        last_calls.iter().all(|(faults, _)| faults.parse::<u64>().unwrap() < 8),
        "{last_calls:?}"
    );
    assert!(last_calls[0].1 != last_calls[1].1 && last_calls[1].1 != last_calls[2].1);
}

/// Prints the page faults of each call, whose block is allocated on another thread.
#[op_bench(configs = { mib in [40, 70] }, tags = ["times"])]
fn faulting_elsewhere(mib: usize) {
    let before = page_faults();
    rayon::broadcast(|it| {
        (it.index() == 1).then(|| drop(black_box([vec![1_u8; mib << 20], vec![1_u8; mib << 20]])))
    });
    println!("faults {mib} {}", page_faults() - before);
}

fn the_allocator_is_warm_on_other_threads_too() {
    let run = run("--op faulting_elsewhere --max-time 0.02 --threads 2").exits(0);
    for (mib, method) in [(40, json!({})), (70, json!({"one_arena": true}))] {
        let last = run
            .stdout
            .lines()
            .filter_map(|it| it.strip_prefix(&format!("faults {mib} ")))
            .next_back();
        assert!(last.unwrap().parse::<u64>().unwrap() < 8, "{run}");
        assert_eq!(run.case(&format!("mib={mib}"))["method"], method);
    }
}

/// As a BLAS library does, it leaves a thread spinning for a while.
fn pooled_reference(x: &[f64]) -> f64 {
    static POOL: Once = Once::new();
    POOL.call_once(|| drop(std::thread::spawn(|| spin(300_000))));
    x[0]
}

#[op_bench(op = "bystanders", name = "first", baseline, check = pooled_reference, tags = ["times"])]
#[op_bench(op = "bystanders", name = "second", tags = ["times"])]
fn bystander(#[dense(4)] x: &[f32]) -> f32 {
    x[0]
}

fn threads_that_spin_already_are_blamed_on_no_function() {
    let run = timed("bystanders");
    assert!(
        run.cases().len() == 2 && run.cases().iter().all(|case| case["leaves"].is_null()),
        "{run}"
    );
}

#[op_bench(tags = ["times"])]
fn asleep() {
    std::thread::sleep(Duration::from_millis(2));
}

fn the_cores_are_cpu_time_over_wall_time() {
    let run = timed("asleep,spiky --skip stalls");
    let [asleep, awake] = ["asleep", "even"].map(|id| run.case(id)["cores"].as_f64().unwrap());
    assert!(asleep < 0.3 && asleep < awake && awake < 1.3, "{run}");
}

fn flush_to_zero() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is a valid mode. That it outlasts the call is the fault that is tested.
    unsafe {
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x9fc0_u32)
    };
}

#[op_bench(op = "tiny_numbers", configs = { pool in [false, true] }, check = || true, tags = ["times"])]
fn flushing(pool: bool) -> bool {
    if pool {
        drop(rayon::broadcast(|it| (it.index() > 0).then(flush_to_zero)))
    } else {
        flush_to_zero()
    }
    true
}

#[op_bench(op = "tiny_numbers", configs = { pool in [false, true] }, tags = ["times"])]
fn gradual() -> bool {
    rayon::broadcast(|_| (black_box(f32::MIN_POSITIVE) / 2.0).to_bits() != 0).iter().all(|&it| it)
}

fn a_changed_float_mode_is_named_and_undone() {
    for flags in ["--max-time 0.01", "--check"] {
        let run = run(&format!("--op tiny_numbers --threads 2 {flags}")).exits(0);
        for case in run.cases() {
            let expected =
                if case["contender"] == "flushing" { json!(["float_mode"]) } else { Value::Null };
            assert_eq!(case["leaves"], expected, "{run}");
        }
    }
}

static INTRUDER: Once = Once::new();

fn start_intruder(spins: bool) {
    INTRUDER.call_once(|| {
        std::thread::spawn(move || {
            loop {
                if spins {
                    spin(1000)
                } else {
                    std::thread::sleep(Duration::from_millis(1))
                }
                if VICTIM_CALLS.load(Relaxed) > 200 {
                    std::process::abort();
                }
            }
        });
    });
}

/// In a process that has the intruder.
static VICTIM_CALLS: AtomicUsize = AtomicUsize::new(0);

#[op_bench(op = "threads_last", name = "victim", baseline, configs = { spins in [true, false] }, tags = ["times"])]
#[op_bench(op = "threads_first", name = "victim", configs = { spins in [true] }, tags = ["times"])]
fn victim(#[dense(4)] x: &[u8]) -> u8 {
    // Only timing calls it this often.
    if INTRUDER.is_completed() && std::env::var_os("TEST_SPARES_VICTIM").is_none() {
        VICTIM_CALLS.fetch_add(1, Relaxed);
        while VICTIM_CALLS.load(Relaxed) > 200 {
            std::thread::yield_now();
        }
    }
    spin(20);
    x[0]
}

#[op_bench(op = "threads_last", configs = { spins in [true, false] }, tags = ["times"])]
#[op_bench(op = "threads_first", baseline, configs = { spins in [true] }, tags = ["times"])]
fn intruder(spins: bool, #[dense(4)] x: &[u8]) -> u8 {
    start_intruder(spins);
    spin(200);
    x[0]
}

#[op_bench(op = "threads_first", configs = { spins in [true] }, tags = ["times"])]
fn mistaken(#[dense(4)] x: &[u8]) -> u8 {
    x[0] / 2
}

fn a_thread_that_runs_on_is_named_and_harms_no_rival() {
    let run = run("--op threads_last --max-time 0.02")
        .exits(1)
        .says("Leaves a thread running: threads_last/intruder\n");
    for spins in [true, false] {
        assert!(run.case(&format!("victim/spins={spins}"))["time_ns"].is_object(), "{run}");
    }
    let case = run.case("intruder/spins=true");
    assert_eq!([&case["check"], &case["versus"]["verdict"]], ["passed", "slower"], "{run}");
    // A sleeping thread is not seen until it ends the process, and that is its owner's fault.
    assert!(
        run.case("intruder/spins=false")["reason"].as_str().unwrap().contains("SIGABRT"),
        "{run}"
    );
    let spared = [("TEST_SPARES_VICTIM", "1")];
    let run =
        crate::support::Sandbox::new().run_with(&spared, "--op threads_first --max-time 0.02");
    let (victim, mistaken) = (run.case("victim"), run.case("mistaken"));
    assert_eq!([&victim["check"], &victim["versus"]["verdict"]], ["passed", "faster"], "{run}");
    assert!(mistaken["check"] == "failed" && victim["leaves"].is_null(), "{run}");
}

tests![
    threads_that_spin_already_are_blamed_on_no_function,
    a_closure_is_known_by_its_type_and_not_by_its_spelling,
    rare_slow_calls_decide_the_verdict,
    an_impossible_time_is_flagged_and_gets_no_speed_up,
    the_nearer_roof_is_named,
    the_two_fastest_get_a_verdict,
    the_cores_are_cpu_time_over_wall_time,
];

crate::support::tests![needs linux:
    allocations_are_counted_and_a_leak_is_named,
    the_allocator_is_warm_and_each_group_has_its_own_process,
    the_allocator_is_warm_on_other_threads_too,
    a_thread_that_runs_on_is_named_and_harms_no_rival,
];

crate::support::tests![needs x86:
    a_changed_float_mode_is_named_and_undone,
];
