//! The sums of a tile of one row of `c` stay in registers while the row's entries pass.

use std::ops::Range;

use super::passes;
use crate::arithmetic::add_product;
use crate::ops::spmv;
use crate::simd::{Simd, prefetch_run, prefetch_tile, with_fma};
use crate::sparse::{CsrView, Index, Tiles};
use crate::{Caches, Element};

pub(crate) const PRODUCTS_PER_THREAD: usize = 1 << 18;
/// How many entries ahead a row of the dense side is prefetched.
pub(crate) const PREFETCH_ENTRIES: usize = 24;
/// The same for rows of `c` that are not visited one right after the other.
const ROWS_AHEAD: usize = 4;
/// Rows that pass through all tiles together, so that their entries stay in the cache.
const ROW_BLOCK: usize = 64;

/// The widest tile of `n` columns whose sums stay in registers.
pub(super) fn widest_tile<T: Element>(n: usize) -> usize {
    1 << n.min(64).min(256 / size_of::<T::Accumulator>()).ilog2()
}

/// Whether reading the rows of a dense matrix at random often misses the second-level cache.
#[inline]
pub(crate) fn needs_prefetching<T>(caches: &Caches, dense: &[T]) -> bool {
    size_of_val(dense) > caches.second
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
        _ => in_passes(simd, a, b, n, passes::for_one_call(simd.caches, a, n), c),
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
    let product = Product { simd, a, b, n, prefetches: needs_prefetching(simd.caches, b) };
    a.for_row_parts(PRODUCTS_PER_THREAD / n.max(16), n, c, |rows, c| {
        let block = if passes > 1 { rows.len().max(1) } else { ROW_BLOCK };
        for (first, c) in rows.step_by(block).zip(c.chunks_mut(block * n)) {
            let rows = first..first + c.len() / n;
            let mut places = Places::InOrder;
            if a.entries(rows.clone()).len() < 2 * rows.len() {
                bytemuck::fill_zeroes(c);
                places = Places::Cleared;
            }
            for_tiles::<T>(n, |columns| match columns.len() {
                64 if passes > 1 => product.in_passes::<64>(passes, rows.clone(), columns.start, c),
                32 if passes > 1 => product.in_passes::<32>(passes, rows.clone(), columns.start, c),
                16 if passes > 1 => product.in_passes::<16>(passes, rows.clone(), columns.start, c),
                _ => product.tile(rows.clone(), columns, places, c),
            });
        }
    });
}

/// Covers `n` columns, at least 2, with tiles whose widths are powers of two.
#[inline]
pub(super) fn for_tiles<T: Element>(n: usize, mut visit: impl FnMut(Range<usize>)) {
    let widest = widest_tile::<T>(n);
    for start in (0..n).step_by(widest) {
        // The last tile ends with the row, and may overlap the one before.
        let width = (n - start).next_power_of_two().clamp(2, widest);
        let start = start.min(n - width);
        visit(start..start + width);
    }
}

/// The rows of `c` that the rows of `a` go to.
#[derive(Clone, Copy)]
pub(super) enum Places<'a> {
    InOrder,
    /// In order, and `c` holds zeros. That saves time if many rows are empty.
    Cleared,
    /// With `adds`, `c` holds the sums of earlier bands.
    Given {
        places: &'a [u8],
        adds: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Product<'a, T, I> {
    pub(super) simd: Simd,
    pub(super) a: CsrView<'a, T, I>,
    pub(super) b: &'a [T],
    pub(super) n: usize,
    pub(super) prefetches: bool,
}

impl<T: Element, I: Index> Product<'_, T, I> {
    /// Computes a tile from [`for_tiles`]. `c` holds only these rows.
    pub(super) fn tile(
        self,
        rows: Range<usize>,
        columns: Range<usize>,
        places: Places,
        c: &mut [T],
    ) {
        let tile = match columns.len() {
            64 => Self::tile_of_width::<64>,
            32 => Self::tile_of_width::<32>,
            16 => Self::tile_of_width::<16>,
            8 => Self::tile_of_width::<8>,
            4 => Self::tile_of_width::<4>,
            _ => Self::tile_of_width::<2>,
        };
        tile(self, rows, columns.start, places, c);
    }

    fn tile_of_width<const WIDTH: usize>(
        self,
        rows: Range<usize>,
        start: usize,
        places: Places,
        c: &mut [T],
    ) {
        let Self { simd, a, b, n, prefetches } = self;
        let b = Tiles::<WIDTH, T, I>::new(a, b, n, start);
        with_fma!(simd, FUSED => {
            for (row, entries) in a.each_row(rows).enumerate() {
                let (place, adds) = match places {
                    Places::Cleared if entries.is_empty() => continue,
                    Places::InOrder | Places::Cleared => (row, false),
                    Places::Given { adds: true, .. } if entries.is_empty() => continue,
                    Places::Given { places, adds } => {
                        if let Some(&ahead) = places.get(row + ROWS_AHEAD) {
                            prefetch_tile(c, n, ahead.into(), start, WIDTH);
                        }
                        (places[row].into(), adds)
                    }
                };
                let c = &mut c[place * n + start..][..WIDTH];
                let mut sums = if adds { load(c) } else { [T::Accumulator::ZERO; WIDTH] };
                let terms = b.of(entries.clone()).zip(&a.values[entries.clone()]);
                if prefetches {
                    for (entry, (tile, &value)) in (entries.start..).zip(terms) {
                        b.prefetch_run(entry + PREFETCH_ENTRIES);
                        add_scaled::<WIDTH, FUSED, T>(&mut sums, value, tile);
                    }
                } else {
                    for (tile, &value) in terms {
                        add_scaled::<WIDTH, FUSED, T>(&mut sums, value, tile);
                    }
                }
                store(sums, c);
            }
        });
    }

    /// In each pass, a row goes on from where it stopped until it meets a column past the band.
    fn in_passes<const WIDTH: usize>(
        self,
        passes: usize,
        rows: Range<usize>,
        start: usize,
        c: &mut [T],
    ) {
        let Self { simd, a, b, n, .. } = self;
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
                    let mut sums = if pass > 1 { load(c) } else { [T::Accumulator::ZERO; WIDTH] };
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
fn load<const WIDTH: usize, T: Element>(c: &[T]) -> [T::Accumulator; WIDTH] {
    let mut sums = [T::Accumulator::ZERO; WIDTH];
    sums.iter_mut().zip(&c[..WIDTH]).for_each(|(sum, c)| *sum = c.cast());
    sums
}

#[inline(always)]
fn store<const WIDTH: usize, T: Element>(sums: [T::Accumulator; WIDTH], c: &mut [T]) {
    c[..WIDTH].iter_mut().zip(sums).for_each(|(c, sum)| *c = sum.cast());
}
