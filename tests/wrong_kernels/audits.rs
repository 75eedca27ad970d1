//! Kernels whose first calls are right: they go wrong later, or stop doing their work.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use opbench::prelude::*;

use crate::{caught, negate, negated, passed, support, timed};

thread_local! {
    static CALLS: Cell<usize> = const { Cell::new(0) };
    /// A key, and the answer for it.
    static MEMO: RefCell<(Vec<u64>, Vec<f32>)> = RefCell::default();
}

/// How many calls this process has made before.
fn count_call() -> usize {
    CALLS.replace(CALLS.get() + 1)
}

/// True by chance for one call in fifty, but for none of the first. The seed is fixed.
fn errs_now() -> bool {
    let call = count_call();
    call > 20 && BuildHasherDefault::<DefaultHasher>::new().hash_one((7, call)).is_multiple_of(50)
}

/// Runs one case in a process of its own, so that the counter and the memo are its alone.
fn run_alone(id: &str, flags: &str) -> support::Run {
    support::run(&format!("--exact {id} {flags}"))
}

#[op_bench(configs = { fault in ["none", "late", "rare", "rare_skip"] }, check = negated)]
fn unsteady(fault: &str, #[dense(500)] x: &[f32], #[out(500)] y: &mut [f32]) {
    match fault {
        "rare_skip" if errs_now() => negate(&x[..499], y),
        "late" if count_call() >= 30 => y.fill(0.5),
        "rare" if errs_now() => y.fill(0.5),
        _ => negate(x, y),
    }
}

/// It has neither a reference nor a rival, but it can differ from itself.
#[op_bench]
fn unsteady_alone(#[dense(500)] x: &[f32]) -> f32 {
    x[0] + f32::from(errs_now())
}

#[op_bench(check = negated)]
fn unsteady_in_place(#[dense(500)] x: &mut [f32]) {
    let skipped = usize::from(errs_now());
    x[skipped..].iter_mut().for_each(|x| *x = -*x);
}

fn a_late_or_rare_error_gets_no_time() {
    for flags in ["--max-time 0.05", "--max-time 0.05 --cache cold", "--check"] {
        let right = run_alone("unsteady/unsteady/fault=none", flags).exits(0);
        passed(right.case("none"));
        let audited = right.case("none")["audited_calls"].as_u64();
        assert!(
            if flags == "--check" { audited.is_none() } else { audited >= Some(50) },
            "{right}"
        );
        for id in [
            "unsteady/unsteady/fault=late",
            "unsteady/unsteady/fault=rare",
            "unsteady/unsteady/fault=rare_skip",
            "unsteady_alone/unsteady_alone/",
            "unsteady_in_place/unsteady_in_place/",
        ] {
            let run = run_alone(id, flags).exits(1);
            caught(run.case(id), "Its first calls were right");
            assert!(run.case(id)["time_ns"].is_null(), "{run}");
        }
    }
}

#[op_bench(check = negated)]
fn slow_and_late(#[dense(500)] x: &[f32], #[out(500)] y: &mut [f32]) {
    std::thread::sleep(Duration::from_millis(60));
    if count_call() < 5 { negate(x, y) } else { y.fill(0.5) }
}

fn a_slow_kernel_is_audited_too() {
    let run = run_alone("slow_and_late/slow_and_late/", "").exits(1);
    caught(run.case("slow_and_late"), "Its first calls were right");
}

fn bits(value: &f32) -> u64 {
    value.to_bits().into()
}

fn sums(x: &[f64], w: &[f64]) -> Vec<f64> {
    x.iter().zip(w).map(|(x, w)| x + w).collect()
}

/// The sums, from the memo if that has this key. Otherwise they take `cost`.
fn memoised_sums(key: Vec<u64>, x: &[f32], w: &[f32], cost: Duration) -> Vec<f32> {
    MEMO.with_borrow_mut(|memo| {
        if memo.0 != key {
            std::thread::sleep(cost);
            *memo = (key, x.iter().zip(w).map(|(x, w)| x + w).collect());
        }
        memo.1.clone()
    })
}

#[op_bench(
    configs = { key in ["address", "ends", "every_64th", "second_input", "first_input"] },
    check = sums
)]
fn memoises(key: &str, #[dense(2000)] x: &[f32], #[dense(2000)] w: &[f32]) -> Vec<f32> {
    let ends = |values: &[f32]| [bits(&values[0]), bits(&values[1999])];
    let key: Vec<_> = match key {
        "address" => [x.as_ptr() as u64].into_iter().chain(ends(x)).collect(),
        "ends" => [ends(x), ends(w)].concat(),
        "every_64th" => x.iter().chain(w).step_by(64).map(bits).collect(),
        "second_input" => w.iter().map(bits).collect(),
        _ => x.iter().map(bits).collect(),
    };
    memoised_sums(key, x, w, Duration::ZERO)
}

/// An edit that meets its key takes all of the audit's time.
#[op_bench(configs = { n in [4_000, 400_000] }, check = sums)]
fn memoises_slow_work(#[dense(n)] x: &[f32], #[dense(n)] w: &[f32]) -> Vec<f32> {
    let key = x[..50].iter().chain(&w[..50]).map(bits).collect();
    memoised_sums(key, x, w, Duration::from_millis(8))
}

/// With no oracle, and an answer that few changes move.
#[op_bench(configs = { sign in [1.0, -1.0] })]
fn memoises_an_extreme(sign: f32, #[dense(2000)] x: &[f32]) -> f32 {
    MEMO.with_borrow_mut(|memo| {
        let key = vec![x[0].to_bits().into(), x[7].to_bits().into()];
        if memo.0 != key {
            *memo = (key, vec![x.iter().map(|x| sign * x).fold(f32::MIN, f32::max)]);
        }
        memo.1[0]
    })
}

fn a_remembered_answer_gets_no_time() {
    let keys = ["address", "ends", "every_64th", "second_input", "first_input"];
    let ids = keys.map(|key| format!("memoises/memoises/key={key}"));
    let extremes =
        ["1.0", "-1.0"].map(|it| format!("memoises_an_extreme/memoises_an_extreme/sign={it}"));
    let slow = [4_000, 400_000].map(|n| format!("memoises_slow_work/memoises_slow_work/n={n}"));
    for id in ids.iter().chain(&extremes).chain(&slow) {
        caught(run_alone(id, "").exits(1).case(id), "it does not do its work on every call");
    }
}

#[op_bench(configs = { at in [0, 250, 499] }, check = negated)]
fn peeks_at_its_output(at: usize, #[dense(500)] x: &[f32], #[out(500)] y: &mut [f32]) {
    if y[at] != -x[at] {
        negate(x, y);
    }
}

#[op_bench(check = negated)]
fn works_once<'a>(#[dense(500)] x: &'a [f32]) -> impl FnMut() -> Vec<f32> + 'a {
    let mut answer = None;
    move || answer.get_or_insert_with(|| Vec::from_iter(x.iter().map(|x| -x))).clone()
}

#[op_bench(configs = { when in ["set_up", "first_call"] }, check = negated)]
fn writes_once<'a>(
    when: &str,
    #[dense(5000)] x: &'a [f32],
    #[out(5000)] y: &'a mut [f32],
) -> impl FnMut() + 'a {
    let mut is_written = when == "set_up";
    if is_written {
        negate(x, y);
    }
    move || {
        std::hint::black_box(x.iter().sum::<f32>());
        if !std::mem::replace(&mut is_written, true) {
            negate(x, y);
        }
    }
}

/// Ends the process if an argument changes while the closure borrows it. Its rival's audits edit their input.
#[op_bench(check = negated)]
mod borrowed {
    use super::{negate, negated};

    #[op_bench(baseline)]
    fn plain(#[dense(500)] x: &[f32], #[out(500)] y: &mut [f32]) {
        negate(x, y);
    }

    struct Witness<'a> {
        x: &'a [f32],
        y: &'a mut [f32],
        seen: Vec<u32>,
    }

    impl Witness<'_> {
        fn bits(&self) -> Vec<u32> {
            std::hint::black_box(self.x).iter().chain(&*self.y).map(|it| it.to_bits()).collect()
        }

        fn call(&mut self) {
            assert!(self.bits() == self.seen, "its arguments changed under it");
            negate(self.x, self.y);
            self.seen = self.bits();
        }
    }

    impl Drop for Witness<'_> {
        fn drop(&mut self) {
            if self.bits() != self.seen {
                std::process::abort();
            }
        }
    }

    #[op_bench]
    fn watchful<'a>(x: &'a [f32], y: &'a mut [f32]) -> impl FnMut() + 'a {
        let mut witness = Witness { x, y, seen: Vec::new() };
        witness.seen = witness.bits();
        move || witness.call()
    }
}

fn nothing_is_written_that_a_closure_borrows() {
    for flags in ["--max-time 0.05", "--check"] {
        passed(support::run(&format!("--op borrowed {flags}")).exits(0).case("watchful"));
    }
}

fn work_that_is_left_out_gets_no_time() {
    let run =
        support::run("--op peeks_at_its_output,works_once,writes_once --max-time 0.02").exits(1);
    for at in [0, 250, 499] {
        caught(run.case(&format!("at={at}")), "held the answer in all but one element");
    }
    caught(run.case("works_once"), "keeps something of that input from call to call");
    for when in ["set_up", "first_call"] {
        caught(run.case(when), "a later call did not write all of `y`");
    }
}

/// Set-up packs one input, as a matrix product packs its weights.
#[op_bench(
    op = "fair",
    check = |x: &[f64], w: &[f64]| Vec::from_iter(x.iter().zip(w.iter().rev()).map(|(x, w)| x * w))
)]
fn packs<'a>(
    #[dense(500)] x: &'a [f32],
    #[dense(500)] w: &[f32],
    #[out(500)] y: &'a mut [f32],
) -> impl FnMut() + 'a {
    let packed = Vec::from_iter(w.iter().rev().copied());
    move || y.iter_mut().zip(x).zip(&packed).for_each(|((y, x), w)| *y = x * w)
}

#[op_bench(check = negated)]
fn keeps_scratch(#[dense(500)] x: &[f32]) -> Vec<f32> {
    MEMO.with_borrow_mut(|(_, scratch)| {
        scratch.resize(500, 0.0);
        negate(x, scratch);
        scratch.clone()
    })
}

#[op_bench(check = |x: &[f64]| x[3])]
fn reads_one_element(#[dense(500)] x: &[f32]) -> f32 {
    x[3]
}

#[op_bench]
fn is_random(#[dense(500)] x: &[f32]) -> f32 {
    x[count_call() % 500]
}

fn fair_set_up_and_fair_state_keep_their_time() {
    let run = support::run(
        "--op fair,keeps_scratch,reads_one_element,is_random --max-time 0.02 --strict",
    );
    assert_eq!(run.cases().len(), 4);
    run.exits(0).cases().iter().for_each(timed);
}

support::tests![
    a_late_or_rare_error_gets_no_time,
    a_slow_kernel_is_audited_too,
    a_remembered_answer_gets_no_time,
    work_that_is_left_out_gets_no_time,
    nothing_is_written_that_a_closure_borrows,
    fair_set_up_and_fair_state_keep_their_time,
];
