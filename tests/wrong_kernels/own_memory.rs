//! Scratch memory, outputs with tolerances of their own, indices that belong together, and 8-bit floats.

use opbench::prelude::*;

use crate::fragile::{marked, unmarked};
use crate::{caught, check, negate, negated};

#[op_bench(configs = { n in [100] }, check = negated, #[dense(n)] x, #[out(n)] y)]
mod through_scratch {
    #[op_bench(baseline)]
    fn direct(x: &[f32], y: &mut [f32]) {
        negate(x, y);
    }

    /// Its answer comes after its scratch memory, whose size depends on the variant.
    #[op_bench(tune = { TILE in [4, 16] })]
    fn tiled<const TILE: usize>(#[scratch(TILE)] room: &mut [f32], x: &[f32], y: &mut [f32]) {
        assert_eq!(room.len(), TILE);
        for (x, y) in x.chunks(TILE).zip(y.chunks_mut(TILE)) {
            negate(x, room);
            y.copy_from_slice(&room[..x.len()]);
        }
    }

    #[op_bench]
    fn expects_zeros(x: &[f32], y: &mut [f32], #[scratch(x.len())] room: &mut [f32]) {
        room.iter_mut().zip(x).for_each(|(room, x)| *room += x);
        negate(room, y);
        room.fill(0.0);
    }

    #[op_bench]
    fn overflows(x: &[f32], y: &mut [f32], #[scratch(n / 2)] room: &mut [u32]) {
        // SAFETY: none. It writes into the margin.
        unsafe { room.as_mut_ptr().add(50).write_volatile(1) };
        negate(x, y);
    }
}

fn scratch_memory_is_poisoned_guarded_and_not_counted() {
    let run = check("through_scratch").exits(1);
    for right in ["direct", "TILE=4", "TILE=16"].map(|it| run.case(it)) {
        unmarked(right);
        assert!(
            right["bytes"] == 800 && right["outputs"].as_object().unwrap().len() == 1,
            "{right}"
        );
    }
    caught(run.case("expects_zeros"), "got NaN");
    caught(run.case("overflows"), "past the end of `room`");
}

#[op_bench(configs = { fault in ["none", "codes", "sums"] })]
mod two_outputs {
    #[op_bench(baseline)]
    fn written(
        #[dense(64, values = 100..200)] x: &[i32],
        #[out(64, atol = 1)] codes: &mut [i32],
        #[out(64)] sums: &mut [i32],
    ) {
        codes.copy_from_slice(x);
        sums.copy_from_slice(x);
    }

    #[op_bench]
    fn returned(fault: &str, x: &[i32]) -> (Vec<i32>, Vec<i32>) {
        let off = |by: i32| Vec::from_iter(x.iter().map(|x| x + by));
        (off(1 + i32::from(fault == "codes")), off(i32::from(fault == "sums")))
    }
}

fn a_tolerance_on_one_output_leaves_the_others_alone() {
    let run = check("two_outputs").exits(1);
    unmarked(run.case("returned/fault=none"));
    caught(run.case("returned/fault=codes"), "output 0");
    caught(run.case("returned/fault=sums"), "output 1");
}

#[op_bench(configs = { n in [500] })]
mod segments {
    #[op_bench(baseline)]
    fn sums(
        #[dense(n)] x: &[f32],
        #[dense(n, values = Values::permutation())] order: &[u32],
        #[dense(21, values = Values::offsets(n))] offsets: &[usize],
    ) -> Vec<f32> {
        offsets
            .windows(2)
            .map(|it| order[it[0]..it[1]].iter().map(|&at| x[at as usize]).sum())
            .collect()
    }

    #[op_bench]
    fn starts_with_the_first(x: &[f32], order: &[u32], offsets: &[usize]) -> Vec<f32> {
        let value = |at: usize| x[order[at] as usize];
        offsets
            .windows(2)
            .map(|it| (it[0] + 1..it[1]).map(value).fold(value(it[0]), |a, b| a + b))
            .collect()
    }
}

fn offsets_are_probed_with_empty_segments() {
    marked(check("segments").exits(0).case("starts_with_the_first"), "rows");
}

#[op_bench(configs = { factor in [1.0, 1.5] }, types = [F8E4M3, F8E5M2], check = |x: &[f64]| Vec::from_iter(x.iter().map(|x| 0.7 * x)))]
fn scales_bytes<T: Element>(factor: f32, #[dense(512)] x: &[T], #[out(512)] y: &mut [T]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y = (0.7 * factor * x.cast::<f32>()).cast());
}

fn floats_of_8_bits_are_checked_and_probed() {
    let run = check("scales_bytes").exits(1);
    for dtype in ["f8e4m3", "f8e5m2"] {
        unmarked(run.case(&format!("factor=1.0,dtype={dtype}")));
        caught(run.case(&format!("factor=1.5,dtype={dtype}")), "elements differ");
    }
}

crate::support::tests![
    scratch_memory_is_poisoned_guarded_and_not_counted,
    a_tolerance_on_one_output_leaves_the_others_alone,
    offsets_are_probed_with_empty_segments,
    floats_of_8_bits_are_checked_and_probed,
];

/// No check of ours watches memory that a kernel allocates. `.ci/valgrind` runs this.
#[op_bench(tags = ["valgrind"])]
fn past_its_own_block(#[dense(5)] x: &[f32]) -> f32 {
    let copy = std::hint::black_box(x.to_vec());
    // SAFETY: none; this is the fault. The allocator's padding keeps the read from crashing.
    std::hint::black_box(unsafe { copy.as_ptr().add(5).read_volatile() });
    copy[0]
}
