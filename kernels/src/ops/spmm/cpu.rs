use std::ops::Range;

use super::passes;
use crate::Element;
use crate::arithmetic::add_product;
use crate::ops::spmv;
use crate::simd::{Simd, prefetch_run, with_fma};
use crate::sparse::{CsrView, Index, Tiles};

pub(crate) const PRODUCTS_PER_THREAD: usize = 1 << 18;
/// Rows that pass through all tiles together, so that their entries stay in the cache.
const ROW_BLOCK: usize = 64;

/// The widest tile of `n` columns whose sums stay in registers.
pub(crate) fn widest_tile<T: Element>(n: usize) -> usize {
    1 << n.min(64).min(256 / size_of::<T::Accumulator>()).ilog2()
}

pub(crate) fn spmm<T: Element, I: Index>(
    simd: Simd,
    a: CsrView<T, I>,
    b: &[T],
    n: usize,
    c: &mut [T],
) {
    match n {
        0 => {}
        1 => spmv::cpu::spmv(simd, a, b, c),
        _ => in_passes(simd, a, b, n, passes::count(a, size_of_val(b)), c),
    }
}

pub(super) fn in_passes<T: Element, I: Index>(
    simd: Simd,
    a: CsrView<T, I>,
    b: &[T],
    n: usize,
    passes: usize,
    c: &mut [T],
) {
    let (product, widest) = (Product { simd, a, b, n, passes }, widest_tile::<T>(n));
    a.for_row_parts(PRODUCTS_PER_THREAD / n.max(16), n, c, |rows, c| {
        let block = if passes > 1 { rows.len().max(1) } else { ROW_BLOCK };
        for (first, c) in rows.step_by(block).zip(c.chunks_mut(block * n)) {
            let rows = first..first + c.len() / n;
            for start in (0..n).step_by(widest) {
                // The last tile ends with the row, and may overlap the one before.
                let width = (n - start).next_power_of_two().clamp(2, widest);
                let tile = match width {
                    64 => Product::tile::<64>,
                    32 => Product::tile::<32>,
                    16 => Product::tile::<16>,
                    8 => Product::tile::<8>,
                    4 => Product::tile::<4>,
                    _ => Product::tile::<2>,
                };
                tile(product, rows.clone(), start.min(n - width), c);
            }
        }
    });
}

#[derive(Clone, Copy)]
struct Product<'a, T, I> {
    simd: Simd,
    a: CsrView<'a, T, I>,
    b: &'a [T],
    n: usize,
    passes: usize,
}

impl<T: Element, I: Index> Product<'_, T, I> {
    /// Computes `WIDTH` columns of `c`, from `start` on.
    fn tile<const WIDTH: usize>(self, rows: Range<usize>, start: usize, c: &mut [T]) {
        let Self { simd, a, b, n, passes } = self;
        if const { WIDTH >= 16 } && passes > 1 {
            return self.tile_in_passes::<WIDTH>(rows, start, c);
        }
        let b = Tiles::<WIDTH, T, I>::new(a, b, n, start);
        with_fma!(simd, FUSED => {
            for (entries, c) in a.each_row(rows).zip(c.chunks_mut(n)) {
                let mut sums = [T::Accumulator::ZERO; WIDTH];
                for (b, &value) in b.of(entries.clone()).zip(&a.values[entries]) {
                    add_scaled::<WIDTH, FUSED, T>(&mut sums, value, b);
                }
                store(sums, &mut c[start..]);
            }
        });
    }

    /// In each pass, a row goes on from where it stopped until it meets a column past the band.
    fn tile_in_passes<const WIDTH: usize>(self, rows: Range<usize>, start: usize, c: &mut [T]) {
        const ROWS_AHEAD: usize = 4;
        let Self { simd, a, b, n, passes } = self;
        let b = Tiles::<WIDTH, T, I>::new(a, b, n, start);
        let mut cursors = a.indptr[rows.clone()].to_vec();
        with_fma!(simd, FUSED => {
            for pass in 1..=passes {
                let band_end = I::from_index(a.cols.min(a.cols.div_ceil(passes) * pass));
                for (row, (end, c)) in a.indptr[rows.start + 1..].iter().zip(c.chunks_mut(n)).enumerate() {
                    if let Some(ahead) = cursors.get(row + ROWS_AHEAD) {
                        prefetch_run(c, ROWS_AHEAD * n + start, WIDTH);
                        prefetch_run(a.indices, ahead.index(), 1);
                        prefetch_run(a.values, ahead.index(), 1);
                    }
                    let c = &mut c[start..][..WIDTH];
                    let mut sums = [T::Accumulator::ZERO; WIDTH];
                    if pass > 1 {
                        sums.iter_mut().zip(&*c).for_each(|(sum, c)| *sum = c.cast());
                    }
                    let (mut entry, end) = (cursors[row].index(), end.index());
                    let terms = b.of(entry..end).zip(&a.values[entry..end]);
                    for ((b, &value), col) in terms.zip(&a.indices[entry..end]) {
                        if *col >= band_end {
                            break;
                        }
                        add_scaled::<WIDTH, FUSED, T>(&mut sums, value, b);
                        entry += 1;
                    }
                    cursors[row] = I::from_index(entry);
                    store(sums, c);
                }
            }
        });
    }
}

#[inline(always)]
fn add_scaled<const WIDTH: usize, const FUSED: bool, T: Element>(
    sums: &mut [T::Accumulator; WIDTH],
    scale: T,
    terms: &[T; WIDTH],
) {
    for lane in 0..WIDTH {
        sums[lane] = add_product::<FUSED, _, _>(sums[lane], scale, terms[lane]);
    }
}

#[inline(always)]
fn store<const WIDTH: usize, T: Element>(sums: [T::Accumulator; WIDTH], c: &mut [T]) {
    c[..WIDTH].iter_mut().zip(sums).for_each(|(c, sum)| *c = sum.cast());
}
