//! How a loop moves through memory.

use std::collections::BTreeSet;

/// A loop that skips less still uses most of the cache lines that are fetched for it.
const LEAST_JUMP: u64 = 128;
const FEWEST_ACCESSES: usize = 3;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Strides {
    /// The most bytes that a regular walk skips, if it skips many.
    pub(super) jump: Option<u64>,
    /// How many instructions go to far addresses in no order.
    pub(super) scattered: usize,
}

/// Each item has the addresses that one instruction has used, in one trace after another.
pub(super) fn strides(instructions: &[&[Vec<u64>]]) -> Strides {
    let all = BTreeSet::from_iter(instructions.iter().flat_map(|it| it.iter().flatten().copied()));
    let mut strides = Strides::default();
    for traces in instructions {
        let Some(used) =
            traces.iter().max_by_key(|it| it.len()).filter(|it| it.len() >= FEWEST_ACCESSES)
        else {
            continue;
        };
        let mut steps =
            Vec::from_iter(used.windows(2).map(|it| (it[0].abs_diff(it[1]), it[0].min(it[1]))));
        steps.sort_unstable();
        let (step, from) = steps[(steps.len() - 1) / 2];
        if step < LEAST_JUMP {
            continue;
        } else if 2 * steps.iter().filter(|it| it.0 == step).count() <= steps.len() {
            strides.scattered += 1;
            continue;
        }
        // In an unrolled loop, the other instructions fill the gap.
        let between = Vec::from_iter(all.range(from..=from + step));
        let jump = between.windows(2).map(|it| it[1] - it[0]).max().filter(|&it| it >= LEAST_JUMP);
        strides.jump = [strides.jump, jump].into_iter().flatten().max();
    }
    strides
}

#[cfg(test)]
#[test]
fn unrolling_neither_makes_a_stride_nor_hides_one() {
    let unrolled = |bytes: u64| {
        let of = |lane: u64| vec![Vec::from_iter((0..9).map(|round| (8 * round + lane) * bytes))];
        let all = Vec::from_iter((0..8).map(of));
        strides(&Vec::from_iter(all.iter().map(Vec::as_slice)))
    };
    assert_eq!([32, 64, 4096].map(|it| unrolled(it).jump), [None, None, Some(4096)]);
    let random = [vec![9000, 200, 51000, 3100, 77000]];
    assert_eq!(strides(&[&random]), Strides { jump: None, scattered: 1 });
}
