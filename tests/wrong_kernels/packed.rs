//! Quantized kernels are held to the default tolerance, and their blocks are treated as any tensor is.

use std::sync::Mutex;

use opbench::prelude::*;

use crate::fragile::{marked, unmarked};
use crate::support::blocks::*;
use crate::support::run;
use crate::{caught, check, passed, refused, timed};

fn exact(w: ArrayView2<f64>, x: ArrayView1<f64>) -> Vec<f64> {
    w.dot(&x).to_vec()
}

#[op_bench(configs = { fault in ["none", "last_block", "one_lane", "half_a_percent", "stray", "remembers", "overread"] }, check = exact)]
fn four_bits(
    fault: &str,
    #[dense(8, 4096)]
    #[packed(to_nibbles, from_nibbles)]
    w: &[Nibbles],
    #[dense(4096)] x: &[f32],
) -> Vec<f32> {
    static KNOWN: Mutex<(usize, Vec<Nibbles>)> = Mutex::new((0, Vec::new()));
    let mut copy = w.to_vec();
    match fault {
        "last_block" => copy[w.len() - 1].scale = f16::ZERO,
        "one_lane" => copy.iter_mut().for_each(|it| it.codes[5] = it.codes[5].rotate_left(4)),
        "half_a_percent" => return product(w, x).iter().map(|it| it * 1.005).collect(),
        // SAFETY: none. It writes into the margin.
        "stray" => unsafe { w.as_ptr().cast_mut().add(w.len() + 1).write_volatile(w[0]) },
        // SAFETY: none. It reads the margin.
        "overread" => _ = unsafe { w.as_ptr().add(w.len()).cast::<u16>().read_volatile() },
        "remembers" => {
            let key = w.as_ptr().addr()
                + usize::from(w[0].scale.to_bits() > 0)
                + x.iter().map(|it| it.to_bits() as usize).sum::<usize>();
            let mut known = KNOWN.lock().unwrap();
            if known.0 != key {
                *known = (key, copy);
            }
            return product(&known.1, x);
        }
        _ => {}
    }
    product(&copy, x)
}

fn small_faults_fail_and_the_error_shows_what_quantizing_costs() {
    let run = check("four_bits").exits(1);
    let right = run.case("fault=none");
    unmarked(right);
    assert!((1e-4..0.01).contains(&right["error"]["norm"].as_f64().unwrap()), "{right}");
    assert_eq!(right["bytes"], 8 * 128 * 18 + 4 * 4096 + 4 * 8);
    assert_eq!(right["inputs"]["w"]["packed"], "q4_0");
    for fault in ["last_block", "one_lane", "half_a_percent"] {
        caught(run.case(fault), "differs from the reference");
    }
    caught(run.case("stray"), "past the end of `w`, at offset 1025; the buffer has 1024 blocks");
    assert_eq!(run.case("remembers")["check"], "failed");
    marked(run.case("overread"), "overread");
}

/// With no reference and no float rival, only blocks that are alike can be compared.
#[op_bench(#[dense(4, 256)] w, #[dense(256)] x)]
mod only_blocks {
    #[op_bench(baseline)]
    fn eight_bits(#[packed(to_bytes, from_bytes)] w: &[Bytes], x: &[f32]) -> Vec<f32> {
        from_bytes(w).chunks(256).map(|row| row.iter().zip(x).map(|(w, x)| w * x).sum()).collect()
    }

    #[op_bench]
    fn first(#[packed(to_nibbles, from_nibbles)] w: &[Nibbles], x: &[f32]) -> Vec<f32> {
        product(w, x)
    }

    #[op_bench]
    fn backwards(
        #[packed(fill_nibbles, fill_values, block = 32)] w: &[Nibbles],
        x: &[f32],
    ) -> Vec<f32> {
        product(w, x)
    }

    #[op_bench]
    fn other_packer(
        #[packed(|it: &[f32], _cols: usize| to_nibbles(it), from_nibbles)] w: &[Nibbles],
        x: &[f32],
    ) -> Vec<f32> {
        let dot = |row: &[f32]| row.iter().zip(x).rev().map(|(w, x)| w * x).sum();
        from_nibbles(w).chunks(256).map(dot).collect()
    }

    #[op_bench]
    fn too_large(#[packed(to_nibbles, from_nibbles)] w: &[Nibbles], x: &[f32]) -> Vec<f32> {
        product(w, x).iter().map(|it| it * 1.005).collect()
    }

    fn fill_nibbles(values: &[f32], blocks: &mut [Nibbles]) {
        blocks.copy_from_slice(&to_nibbles(values));
    }

    fn fill_values(blocks: &[Nibbles], values: &mut [f32]) -> Result<(), String> {
        values.copy_from_slice(&from_nibbles(blocks));
        Ok(())
    }
}

fn rivals_with_like_blocks_check_each_other() {
    let run = check("only_blocks").exits(1);
    unmarked(run.case("other_packer"));
    caught(run.case("too_large"), "differs from `first`");
    for alone in ["eight_bits", "backwards"].map(|it| run.case(it)) {
        assert!(alone["status"] == "ok" && alone["check"] == "none", "{alone}");
    }
    assert_eq!(run.case("eight_bits")["inputs"]["w"]["packed"], "Bytes");
}

#[op_bench(configs = { fault in ["none", "to_even", "last_block", "half_a_percent"] }, check = exact)]
fn both_quantized(
    fault: &str,
    #[dense(8, 2048)]
    #[packed(to_bytes, from_bytes)]
    w: &[Bytes],
    #[dense(2048)]
    #[quantized(to_bytes, from_bytes)]
    x: &[f32],
) -> Vec<f32> {
    let round = if fault == "to_even" { f32::round_ties_even } else { f32::round };
    let x = Vec::from_iter(x.chunks(32).map(|it| Bytes::new(it, round)));
    let of_block = |(w, x): (&Bytes, &Bytes)| {
        let sum: i32 = w.codes.iter().zip(x.codes).map(|(&w, x)| i32::from(w) * i32::from(x)).sum();
        sum as f32 * w.scale * x.scale * if fault == "half_a_percent" { 1.005 } else { 1.0 }
    };
    let count = x.len() - usize::from(fault == "last_block");
    w.chunks(x.len()).map(|row| row.iter().zip(&x).take(count).map(of_block).sum()).collect()
}

#[op_bench(configs = { fault in ["none", "to_even", "truncates", "last_block", "scales"] }, check = |x: &[f64]| x.to_vec())]
fn writes_blocks(
    fault: &str,
    #[dense(2048)] x: &[f32],
    #[out(2048)]
    #[packed(to_bytes, from_bytes)]
    y: &mut [Bytes],
) {
    let round = match fault {
        "to_even" => f32::round_ties_even,
        "truncates" => f32::trunc,
        _ => f32::round,
    };
    let count = y.len() - usize::from(fault == "last_block");
    for (y, x) in y.iter_mut().zip(x.chunks(32)).take(count) {
        *y = Bytes::new(x, round);
        y.scale *= if fault == "scales" { 1.005 } else { 1.0 };
    }
}

#[op_bench(check = |w: &[f64]| Vec::from_iter(w.iter().map(|it| 2.0 * it)))]
fn doubles_blocks(
    #[dense(256)]
    #[packed(to_bytes, from_bytes)]
    w: &mut [Bytes],
) {
    w.iter_mut().for_each(|it| it.scale *= 2.0);
}

fn quantized_activations_and_packed_outputs_are_as_tight() {
    let run = check("both_quantized,writes_blocks,doubles_blocks").exits(1);
    for case in run.cases() {
        match case["params"]["fault"].as_str() {
            None | Some("none" | "to_even") => unmarked(case),
            _ => caught(case, "differs from the reference"),
        }
    }
    assert!(
        run.case("writes_blocks/fault=none")["error"]["norm"].as_f64().unwrap() > 1e-3,
        "{run}"
    );
}

fn blocks_are_timed_restored_and_drawn_afresh() {
    let run = run("--op doubles_blocks,fresh_blocks --max-time 0.03").exits(0);
    run.cases().iter().for_each(timed);
    assert_eq!(run.case("fresh_blocks")["method"]["fresh"][0], "w");
}

#[op_bench(configs = { k in [64] }, check = exact)]
fn fresh_blocks(
    #[dense(2, k, rotate = 3)]
    #[packed(to_nibbles, from_nibbles)]
    w: &[Nibbles],
    #[dense(k)] x: &[f32],
) -> Vec<f32> {
    product(w, x)
}

fn sizes_that_do_not_suit_the_blocks_are_refused() {
    refused(
        &run("--op fresh_blocks --check --set k=70").exits(1).cases()[0],
        "it gives 128 of the 140 values",
    );
}

fn never_packs(_: &[f32]) -> Vec<Nibbles> {
    unimplemented!("this library only reads models")
}

#[op_bench(configs = { path in ["set.gguf"] }, check = exact, #[file(path)] w, #[dense(w.cols())] x)]
mod from_file {
    #[op_bench]
    fn stored(#[packed(never_packs, from_nibbles)] w: &[Nibbles], x: &[f32]) -> Vec<f32> {
        product(w, x)
    }

    #[op_bench]
    fn packed_anew(#[packed(to_bytes, from_bytes)] w: &[Bytes], x: &[f32]) -> Vec<f32> {
        from_bytes(w)
            .chunks(x.len())
            .map(|row| row.iter().zip(x).map(|(w, x)| w * x).sum())
            .collect()
    }
}

fn a_file_gives_its_own_blocks_to_a_type_that_has_their_layout() {
    let file = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../bench-runtime/src/tensor/files/tests/data/types.gguf"
    );
    let run = run(&format!("--op from_file --check --set 'path={file}:Q[48]_0'")).exits(1);
    let case = |contender: &str, name: &str| run.case(&format!("{contender}/path={file}:{name}"));
    unmarked(case("stored", "Q4_0"));
    refused(case("stored", "Q8_0"), "this library only reads models");
    passed(case("packed_anew", "Q4_0"));
    assert!(
        case("packed_anew", "Q4_0")["notes"]
            .to_string()
            .contains("are not q4_0, so the values are packed anew")
    );
}

crate::support::tests![
    small_faults_fail_and_the_error_shows_what_quantizing_costs,
    rivals_with_like_blocks_check_each_other,
    quantized_activations_and_packed_outputs_are_as_tight,
    blocks_are_timed_restored_and_drawn_afresh,
    sizes_that_do_not_suit_the_blocks_are_refused,
    a_file_gives_its_own_blocks_to_a_type_that_has_their_layout,
];
