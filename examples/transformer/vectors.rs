//! Loops over `LANES` numbers at a time, which the compiler turns into vector instructions. They are inlined, so
//! that they get the target features of their caller.

use std::array::from_fn;

/// The products of `x` with `ROWS` rows of `w`, each as long as `x`. That is a multiple of `LANES`.
#[inline(always)]
pub(crate) fn dots<W: Copy, const ROWS: usize, const LANES: usize>(
    x: &[f32],
    w: &[W],
    widen: impl Fn(W) -> f32,
) -> [f32; ROWS] {
    let chunks = x.as_chunks::<LANES>().0;
    let rows: [_; ROWS] = from_fn(|row| &w[row * x.len()..].as_chunks::<LANES>().0[..chunks.len()]);
    let mut sums = [[0.0; LANES]; ROWS];
    for (at, x) in chunks.iter().enumerate() {
        for (sums, row) in sums.iter_mut().zip(rows) {
            for lane in 0..LANES {
                sums[lane] = x[lane].mul_add(widen(row[at][lane]), sums[lane]);
            }
        }
    }
    sums.map(|lanes| across(lanes, |a, b| a + b))
}

/// Adds `ROWS` rows of `w` to `y`, each times its element of `x`. The rows start `step` elements apart.
#[inline(always)]
pub(crate) fn add_rows<W: Copy, const ROWS: usize, const LANES: usize>(
    x: &[f32; ROWS],
    w: &[W],
    step: usize,
    y: &mut [f32],
    widen: impl Fn(W) -> f32,
) {
    let rows: [_; ROWS] = from_fn(|row| w[row * step..][..y.len()].as_chunks::<LANES>());
    let (chunks, rest) = y.as_chunks_mut::<LANES>();
    for (at, y) in chunks.iter_mut().enumerate() {
        let mut sums = *y;
        for (x, (row, _)) in x.iter().zip(&rows) {
            for lane in 0..LANES {
                sums[lane] = x.mul_add(widen(row[at][lane]), sums[lane]);
            }
        }
        *y = sums;
    }
    for (x, (_, row)) in x.iter().zip(rows) {
        rest.iter_mut().zip(row).for_each(|(y, &w)| *y = x.mul_add(widen(w), *y));
    }
}

/// Combines numbers with an operation whose order does not matter.
#[inline(always)]
pub(crate) fn fold<const LANES: usize>(x: &[f32], none: f32, op: fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = x.as_chunks::<LANES>();
    let mut lanes = [none; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = op(lanes[lane], chunk[lane]);
        }
    }
    rest.iter().copied().fold(across(lanes, op), op)
}

/// `LANES` is a power of two.
#[inline(always)]
fn across<const LANES: usize>(mut lanes: [f32; LANES], op: fn(f32, f32) -> f32) -> f32 {
    for half in (0..LANES.ilog2()).rev().map(|bit| 1 << bit) {
        for lane in 0..half {
            lanes[lane] = op(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

/// Replaces each number with its exponential, less a common factor. Returns their sum.
#[inline(always)]
pub(crate) fn exponentiate<const LANES: usize>(x: &mut [f32]) -> f32 {
    let top = fold::<LANES>(x, f32::MIN, |a, b| if b > a { b } else { a });
    for x in x.iter_mut() {
        *x = exp(*x - top);
    }
    fold::<LANES>(x, 0.0, |a, b| a + b)
}

/// For `x` up to 0, as `2^n` times a Taylor series. The library's is a call, which stops vectorizing.
#[inline(always)]
fn exp(x: f32) -> f32 {
    use std::f32::consts::{LN_2, LOG2_E};
    // Adding this rounds to a whole number, and leaves that number in the lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    const SERIES: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let rest = (rounded - ROUNDER).mul_add(-LN_2, x);
    let mut series = SERIES[0];
    for &term in &SERIES[1..] {
        series = series.mul_add(rest, term);
    }
    let value = f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23));
    if x < -87.0 { 0.0 } else { value }
}
