//! Shares the rows among threads, and chooses how each block of them is walked.

use std::ops::Range;

use super::passes;
use super::tile::{FLAT_ENTRIES, Product, Walk, can_be_flat};
use crate::ops::spmv;
use crate::simd::Simd;
use crate::sparse::strips::{Reading, Strip};
use crate::sparse::{CsrView, Index, has_even_rows};
use crate::{Element, parallel};

pub(super) const PRODUCTS_PER_THREAD: usize = 1 << 17;
/// Rows that pass through all tiles together, so that their entries stay in the cache.
const ROW_BLOCK: usize = 128;
/// A mispredicted end of a row costs as much as storing the sums after about this many entries.
const SHORT_ROW: usize = 8;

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
    let prefetches = simd.caches.favours_prefetching(size_of_val(b) / passes);
    let product = Product { simd, a, n, prefetches };
    let least = (PRODUCTS_PER_THREAD / n.max(8)).max(1);
    let (rows, threads) = (a.indices.len(), parallel::part_count(a.indices.len(), least));
    let strips = Strip::all(simd, b, n, Reading { rows, threads, bands: passes, joins: true });
    // Each part loads every band again, so passes take few.
    let least = if passes > 1 { least.max(rows / threads) } else { least };
    a.for_row_parts(least, n, c, |rows, c| {
        if passes > 1 {
            return by_bands(product, &strips, passes, rows, c);
        }
        for (first, c) in (rows.start..).step_by(ROW_BLOCK).zip(c.chunks_mut(ROW_BLOCK * n)) {
            let walk = walk_for(product, first..rows.end.min(first + ROW_BLOCK), c);
            strips.iter().for_each(|b| product.tile(b, walk, c));
        }
    });
}

/// Clears `c` if the walk needs that.
fn walk_for<'a, T: Element, I: Index>(
    product: Product<'a, T, I>,
    rows: Range<usize>,
    c: &mut [T],
) -> Walk<'a, I> {
    let Product { a, n, .. } = product;
    let (indptr, entries) = (&a.indptr[rows.start..=rows.end], a.entries(rows.clone()).len());
    let are_short = entries <= (SHORT_ROW * rows.len()).min(FLAT_ENTRIES);
    if can_be_flat::<T>(n) && are_short && (entries < rows.len() || !has_even_rows(indptr)) {
        bytemuck::fill_zeroes(c);
        return Walk::Flat { indptr };
    }
    Walk::Rows { starts: indptr, ends: &indptr[1..], places: None, adds: false }
}

/// In each pass, a row goes on from where it stopped until it meets a column past the band.
fn by_bands<T: Element, I: Index>(
    product: Product<T, I>,
    strips: &[Strip<T>],
    passes: usize,
    rows: Range<usize>,
    c: &mut [T],
) {
    let a = product.a;
    let row_ends = &a.indptr[rows.start + 1..=rows.end];
    let (mut starts, mut ends) = (a.indptr[rows].to_vec(), row_ends.to_vec());
    for pass in 1..=passes {
        let band_end = I::from_index(a.cols.min(a.cols.div_ceil(passes) * pass));
        for ((end, start), row_end) in ends.iter_mut().zip(&starts).zip(row_ends) {
            // An unsorted row is cut just anywhere. Its entries are still added in their order.
            let rest = &a.indices[start.index()..row_end.index()];
            let len = if pass < passes {
                rest.partition_point(|col| *col < band_end)
            } else {
                rest.len()
            };
            *end = I::from_index(start.index() + len);
        }
        let walk = Walk::Rows { starts: &starts, ends: &ends, places: None, adds: pass > 1 };
        strips.iter().for_each(|b| product.tile(b, walk, c));
        std::mem::swap(&mut starts, &mut ends);
    }
}
