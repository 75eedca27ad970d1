//! A tile of a row of `x` stays in registers while the row's entries pass. Each entry leaves a vector
//! of partial sums, and a whole chunk's vectors are then summed together, which takes few shuffles.

use std::ops::Range;

use crate::arithmetic::add_product;
use crate::ops::spmm::cpu::{PRODUCTS_PER_THREAD, widest_tile};
use crate::parallel::take;
use crate::simd::{PREFETCH_FROM_BYTES, Simd, prefetch_run, with_fma};
use crate::sparse::{CsrView, Index, Tiles};
use crate::{Element, parallel};

const CHUNK: usize = 64;
const MAX_LANES: usize = 16;
/// How many entries ahead a row of `y` is prefetched.
const AHEAD: usize = 8;

/// Writes each entry's dot product, times its scale if there are any. The values of `a` are not used.
pub(crate) fn sddmm<T: Element, I: Index>(
    simd: Simd,
    a: CsrView<T, I>,
    scales: Option<&[T]>,
    x: &[T],
    y: &[T],
    k: usize,
    mut out: &mut [T],
) {
    let count = parallel::part_count(out.len(), (PRODUCTS_PER_THREAD / k.max(16)).max(CHUNK));
    let parts =
        parallel::ranges(out.len(), count).map(|part| (part.start, take(&mut out, part.len())));
    parallel::for_each(parts, |(first, out)| {
        let row = a.indptr[1..].partition_point(|end| end.index() <= first);
        let (partial, dots) = ([Element::ZERO; _], [Element::ZERO; _]);
        let mut chunk = Chunk { a, x, y, k, row, entries: first..first, partial, dots };
        for out in out.chunks_mut(CHUNK) {
            let next = chunk.entries.end;
            prefetch_run(a.indices, next + CHUNK, CHUNK);
            scales.inspect(|scales| prefetch_run(scales, next, CHUNK));
            prefetch_run(out, 0, CHUNK);
            chunk.compute_next(simd, out.len());
            if let Some(scales) = scales {
                let dots = chunk.dots.iter_mut().zip(&scales[next..]);
                dots.for_each(|(dot, scale)| *dot = dot.times(scale.cast()));
            }
            out.iter_mut().zip(&chunk.dots).for_each(|(out, dot)| *out = dot.cast());
        }
    });
}

/// A few consecutive entries and their dot products.
#[repr(C, align(64))]
struct Chunk<'a, T: Element, I> {
    partial: [T::Accumulator; CHUNK * MAX_LANES],
    dots: [T::Accumulator; CHUNK],
    a: CsrView<'a, T, I>,
    x: &'a [T],
    y: &'a [T],
    k: usize,
    /// The row of the first entry.
    row: usize,
    entries: Range<usize>,
}

impl<T: Element, I: Index> Chunk<'_, T, I> {
    fn compute_next(&mut self, simd: Simd, len: usize) {
        self.entries = self.entries.end..self.entries.end + len;
        while self.a.indptr[self.row + 1].index() <= self.entries.start {
            self.row += 1;
        }
        self.dots.fill(Element::ZERO);
        let mut start = 0;
        while start < self.k {
            let width = widest_tile::<T>(self.k - start);
            match width {
                64 => self.add_tile::<64, 16>(simd, start),
                32 => self.add_tile::<32, 16>(simd, start),
                16 => self.add_tile::<16, 16>(simd, start),
                8 => self.add_tile::<8, 8>(simd, start),
                4 => self.add_tile::<4, 4>(simd, start),
                2 => self.add_tile::<2, 2>(simd, start),
                _ => self.add_tile::<1, 1>(simd, start),
            }
            start += width;
        }
    }

    /// Adds the products of `WIDTH` columns, from `start` on, to the dots.
    fn add_tile<const WIDTH: usize, const LANES: usize>(&mut self, simd: Simd, start: usize) {
        let Self { partial, dots, .. } = self;
        let y_is_large = size_of_val(self.y) >= PREFETCH_FROM_BYTES;
        let (a, all_x, k, first_row, Range { start: mut entry, end }) =
            (self.a, self.x, self.k, self.row, self.entries.clone());
        let y = Tiles::<WIDTH, T, I>::new(a, self.y, k, start);
        with_fma!(simd, FUSED => {
            let mut unwritten = partial.as_chunks_mut::<LANES>().0;
            for (row, row_end) in (first_row..).zip(&a.indptr[first_row + 1..]) {
                let entries = entry..end.min(row_end.index());
                let x: [T; WIDTH] = *all_x[row * k + start..].first_chunk().expect("the tile is in the row");
                prefetch_run(all_x, (row + 2) * k + start, WIDTH);
                for (sums, tile) in take(&mut unwritten, entries.len()).iter_mut().zip(y.of(entries)) {
                    if y_is_large {
                        y.prefetch_run(entry + AHEAD);
                    }
                    *sums = lane_sums::<WIDTH, LANES, FUSED, T>(&x, tile);
                    entry += 1;
                }
                if entry == end {
                    break;
                }
            }
            for (dots, partial) in dots.as_chunks_mut::<16>().0.iter_mut().zip(partial.chunks_exact_mut(16 * LANES)) {
                add_totals::<LANES, _>(partial.as_chunks_mut().0, dots);
            }
        });
    }
}

#[inline(always)]
fn lane_sums<const WIDTH: usize, const LANES: usize, const FUSED: bool, T: Element>(
    x: &[T; WIDTH],
    y: &[T; WIDTH],
) -> [T::Accumulator; LANES] {
    let mut sums = [T::Accumulator::ZERO; LANES];
    for first in (0..WIDTH).step_by(LANES) {
        for lane in 0..LANES {
            sums[lane] = add_product::<FUSED, _, _>(sums[lane], x[first + lane], y[first + lane]);
        }
    }
    sums
}

/// Adds each run of `LANES` partial sums to its dot, by adding neighbours until one is left.
#[inline(always)]
fn add_totals<const LANES: usize, S: Element>(partial: &mut [[S; 16]], dots: &mut [S; 16]) {
    let mut len = LANES;
    while len > 1 {
        len /= 2;
        for at in 0..len {
            let pair = [partial[2 * at], partial[2 * at + 1]];
            let pair = pair.as_flattened();
            partial[at] = std::array::from_fn(|lane| pair[2 * lane].plus(pair[2 * lane + 1]));
        }
    }
    for lane in 0..16 {
        dots[lane] = dots[lane].plus(partial[0][lane]);
    }
}
