//! How a loop moves through memory.

use std::collections::BTreeMap;

use crate::base::sorted;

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

#[derive(Clone, Copy)]
pub(super) struct Access {
    /// Counts the steps of all traces.
    pub(super) step: usize,
    pub(super) address: u64,
}

/// Each item has the accesses of one instruction, in one trace after another.
pub(super) fn strides(instructions: &[&[Vec<Access>]]) -> Strides {
    let all = instructions.iter().flat_map(|it| it.iter().flatten());
    let by_step = BTreeMap::from_iter(all.map(|it| (it.step, it.address)));
    let distance = |pair: &&[Access]| pair[0].address.abs_diff(pair[1].address);
    let mut strides = Strides::default();
    for traces in instructions {
        let longest = traces.iter().max_by_key(|it| it.len());
        let Some(accesses) = longest.filter(|it| it.len() >= FEWEST_ACCESSES) else { continue };
        let mut rounds = Vec::from_iter(accesses.windows(2));
        rounds.sort_unstable_by_key(|it| (distance(it), it[1].step - it[0].step));
        let round = rounds[(rounds.len() - 1) / 2];
        let (stride, from) = (distance(&round), round[0].address);
        if stride < LEAST_JUMP {
            continue;
        } else if 2 * rounds.iter().filter(|it| distance(it) == stride).count() <= rounds.len() {
            strides.scattered += 1;
            continue;
        }
        // In an unrolled loop, the other accesses of the same round fill the gap. Those of a later pass do not.
        let of_round = by_step.range(round[0].step..round[1].step).map(|(_, &address)| address);
        let near = of_round.filter(|it| it.abs_diff(from) / 2 < stride);
        let offset = |address: u64| {
            (i128::from(address) - i128::from(from)).rem_euclid(stride.into()) as u64
        };
        let offsets = sorted(near.map(offset).chain([stride]));
        let jump = offsets.windows(2).map(|it| it[1] - it[0]).max().filter(|&it| it >= LEAST_JUMP);
        strides.jump = [strides.jump, jump].into_iter().flatten().max();
    }
    strides
}

#[cfg(test)]
#[test]
fn neither_unrolling_nor_another_pass_changes_a_stride() {
    // Two passes, a few bytes apart. The eight accesses of a round are in no order.
    let unrolled = |bytes: u64| {
        let of = |(at, lane): (usize, u64)| {
            let access = |pass: usize, round: usize| Access {
                step: 100 * pass + 8 * round + at,
                address: (8 * round as u64 + lane) * bytes + 500 * pass as u64,
            };
            Vec::from_iter((0..2).map(|pass| (0..9).map(|round| access(pass, round)).collect()))
        };
        let all = Vec::from_iter([3, 0, 7, 1, 2, 6, 5, 4].into_iter().enumerate().map(of));
        strides(&Vec::from_iter(all.iter().map(Vec::as_slice)))
    };
    assert_eq!([32, 64, 4096].map(|it| unrolled(it).jump), [None, None, Some(4096)]);
    let random = [9000, 200, 51000, 3100, 77000].into_iter().enumerate();
    let random = [random.map(|(step, address)| Access { step, address }).collect()];
    assert_eq!(strides(&[&random]), Strides { jump: None, scattered: 1 });
}
