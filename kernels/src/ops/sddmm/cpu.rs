//! A tile of a row of `x` stays in registers while the row's entries pass. Each entry leaves a vector
//! of partial sums, and eight such vectors are then summed together, which takes few shuffles.

use std::ops::Range;

use crate::ops::spmm::cpu::{PREFETCH_ENTRIES, PRODUCTS_PER_THREAD, needs_prefetching};
use crate::parallel::take;
use crate::simd::vector::cast_lanes;
use crate::simd::{LANES, Simd, Vector, prefetch_tile, with_vector};
use crate::sparse::{CsrView, Index};
use crate::{Element, parallel};

/// Entries that pass through all tiles together.
const CHUNK: usize = 64;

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
    let dots = Dots { a, x, y, k, prefetches: needs_prefetching(simd.caches, y) };
    let count = parallel::part_count(out.len(), (PRODUCTS_PER_THREAD / k.max(16)).max(CHUNK));
    let parts =
        parallel::ranges(out.len(), count).map(|part| (part.start, take(&mut out, part.len())));
    parallel::for_each(parts, |(first, out)| {
        with_vector!(simd, T::Accumulator, zero => dots.write(zero, first, scales, out));
    });
}

#[derive(Clone, Copy)]
struct Dots<'a, T, I> {
    a: CsrView<'a, T, I>,
    x: &'a [T],
    y: &'a [T],
    k: usize,
    prefetches: bool,
}

/// Adjacent columns of `x` and `y`, for a chunk of entries.
struct Tile {
    entries: Range<usize>,
    /// A row at or before that of the first entry.
    first_row: usize,
    start: usize,
    /// The columns in the first vector. All later vectors are full, so no loop needs a tail.
    head: usize,
}

impl<T: Element, I: Index> Dots<'_, T, I> {
    /// Writes the results of the entries from `first` on.
    #[inline(always)]
    fn write<V: Vector<T::Accumulator>>(
        self,
        zero: V,
        first: usize,
        scales: Option<&[T]>,
        out: &mut [T],
    ) {
        // More vectors than this would not stay in registers.
        let most_vectors = if size_of::<T::Accumulator>() <= 4 { 8 } else { 4 };
        let mut row = self.a.indptr[1..].partition_point(|end| end.index() <= first);
        let mut partial = [zero; CHUNK];
        for (first, out) in (first..).step_by(CHUNK).zip(out.chunks_mut(CHUNK)) {
            let mut tile = Tile {
                entries: first..first + out.len(),
                first_row: row,
                start: 0,
                head: self.k.wrapping_sub(1) % LANES + 1,
            };
            while tile.start < self.k {
                row = match (self.k - tile.start).div_ceil(LANES).min(most_vectors) {
                    1 => self.add_tile::<1, V>(zero, &mut tile, &mut partial),
                    2 => self.add_tile::<2, V>(zero, &mut tile, &mut partial),
                    3 => self.add_tile::<3, V>(zero, &mut tile, &mut partial),
                    4..8 => self.add_tile::<4, V>(zero, &mut tile, &mut partial),
                    _ => self.add_tile::<8, V>(zero, &mut tile, &mut partial),
                };
            }
            for (group, out) in out.chunks_mut(LANES).enumerate() {
                let mut dots = V::totals(&partial.as_chunks().0[group]);
                if let Some(scales) = scales {
                    let [scales] = vectors(zero, scales, first + group * LANES, LANES);
                    dots = dots.times(scales);
                }
                let dots: [T; LANES] = cast_lanes(&dots.lanes());
                match out.first_chunk_mut() {
                    Some(out) => *out = dots,
                    None => (0..LANES).take(out.len()).for_each(|at| out[at] = dots[at]),
                }
            }
        }
    }

    /// Adds `COUNT` vectors of products to each entry's partial sums, and moves the tile on. Returns
    /// the row of the last entry.
    #[inline(always)]
    fn add_tile<const COUNT: usize, V: Vector<T::Accumulator>>(
        self,
        zero: V,
        tile: &mut Tile,
        mut partial: &mut [V],
    ) -> usize {
        let Self { a, k, .. } = self;
        let Tile { entries: Range { start: mut entry, end }, first_row: mut row, start, head } =
            *tile;
        loop {
            let row_end = end.min(a.indptr[row + 1].index());
            if entry < row_end {
                let x: [V; COUNT] = vectors(zero, self.x, row * k + start, head);
                let cols = &a.indices[entry..row_end];
                for (partial, col) in take(&mut partial, cols.len()).iter_mut().zip(cols) {
                    if self.prefetches
                        && let Some(ahead) = a.indices.get(entry + PREFETCH_ENTRIES)
                    {
                        prefetch_tile(self.y, k, ahead.index(), start, COUNT * LANES);
                    }
                    let y: [V; COUNT] = vectors(zero, self.y, col.index() * k + start, head);
                    let mut sums = x[0].times(y[0]).first(head);
                    for at in 1..COUNT {
                        sums = sums.add_product(x[at], y[at]);
                    }
                    *partial = if start == 0 { sums } else { sums.plus(*partial) };
                    entry += 1;
                }
                if entry == end {
                    break;
                }
            }
            row += 1;
        }
        tile.start += head + (COUNT - 1) * LANES;
        tile.head = LANES;
        row
    }
}

/// The vector at `start`, and the others from `start + head` on. Past the list's end come zeros.
#[inline(always)]
fn vectors<const COUNT: usize, T: Element, V: Vector<T::Accumulator>>(
    zero: V,
    list: &[T],
    start: usize,
    head: usize,
) -> [V; COUNT] {
    let end;
    let elements = match list.get(start..start.wrapping_add(COUNT * LANES)) {
        Some(elements) => elements,
        None => {
            end = padded::<COUNT, T>(&list[start..]);
            end.as_flattened()
        }
    };
    let mut vectors = [zero; COUNT];
    for (at, vector) in vectors.iter_mut().enumerate() {
        let offset = if at == 0 { 0 } else { head.min(LANES) + (at - 1) * LANES };
        *vector = zero.load(&elements[offset..offset + LANES].as_chunks().0[0]);
    }
    vectors
}

#[cold]
fn padded<const COUNT: usize, T: Element>(end: &[T]) -> [[T; LANES]; COUNT] {
    let mut padded = [[T::ZERO; LANES]; COUNT];
    padded.as_flattened_mut()[..end.len()].copy_from_slice(end);
    padded
}
