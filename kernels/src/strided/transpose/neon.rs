//! Squares of elements with four or eight bytes, turned in NEON.

use std::arch::aarch64::*;

use super::{SIDE, Transposition};

/// Stores the first halves of two vectors in the target's row `first`, and the second halves in `second`.
#[inline(always)]
unsafe fn store_halves(
    tile: Transposition,
    halves: [uint8x16_t; 2],
    byte: usize,
    [first, second]: [usize; 2],
) {
    // SAFETY: the caller has 16 bytes from `byte` on in both rows.
    unsafe {
        let [a, b] = halves.map(|half| vreinterpretq_u64_u8(half));
        vst1q_u8(tile.target_at(byte, first), vreinterpretq_u8_u64(vzip1q_u64(a, b)));
        vst1q_u8(tile.target_at(byte, second), vreinterpretq_u8_u64(vzip2q_u64(a, b)));
    }
}

pub(super) unsafe fn turn_words(tile: Transposition) {
    // SAFETY: every load and store lies in a square of the tile.
    unsafe {
        tile.by_squares::<4>(|i, j| {
            for j in (j..j + SIDE).step_by(4) {
                for i in (i..i + SIDE).step_by(4) {
                    let [a, b, c, d] = [0, 1, 2, 3]
                        .map(|row| vreinterpretq_u32_u8(vld1q_u8(tile.source_at(i + row, j))));
                    let low = [vzip1q_u32(a, b), vzip1q_u32(c, d)];
                    let high = [vzip2q_u32(a, b), vzip2q_u32(c, d)];
                    for (j, halves) in [(j, low), (j + 2, high)] {
                        store_halves(
                            tile,
                            halves.map(|half| vreinterpretq_u8_u32(half)),
                            4 * i,
                            [j, j + 1],
                        );
                    }
                }
            }
        });
    }
}

pub(super) unsafe fn turn_double_words(tile: Transposition) {
    // SAFETY: every load and store lies in a square of the tile.
    unsafe {
        tile.by_squares::<8>(|i, j| {
            for j in (j..j + SIDE).step_by(2) {
                for i in (i..i + SIDE).step_by(2) {
                    let rows = [i, i + 1].map(|row| vld1q_u8(tile.source_at(row, j)));
                    store_halves(tile, rows, 8 * i, [j, j + 1]);
                }
            }
        });
    }
}
