//! One strip of some rows of the product, whose sums stay in registers while a row's entries pass.

use std::hint::black_box;
use std::ops::Range;

use crate::arithmetic::add_product;
use crate::simd::{Simd, prefetch_run, with_fma};
use crate::sparse::strips::{Strip, Units, line, with_units};
use crate::sparse::{CsrView, Index};
use crate::{DType, Element};

/// How many rows ahead `c` is prefetched where it is read too.
const ROWS_AHEAD: usize = 4;
/// A strip of more units has enough sums to hide the latency of an addition.
const FEW_UNITS: usize = 2;
/// The most entries that [`Walk::Flat`] takes at once.
pub(super) const FLAT_ENTRIES: usize = 1024;

/// Which entries are visited, and how.
#[derive(Clone, Copy)]
pub(super) enum Walk<'a, I> {
    /// Row after row, each from its start to its end.
    Rows {
        starts: &'a [I],
        ends: &'a [I],
        /// The row of `c` that each goes to, unless they go in order.
        places: Option<&'a [u8]>,
        /// Whether `c` holds sums already.
        adds: bool,
    },
    /// Entry after entry, with no branch where a row ends. `c` holds zeros. Only for [`can_be_flat`].
    Flat { indptr: &'a [I] },
}

/// Storing the sums after every entry is cheap only for one line of plain floats.
pub(super) const fn can_be_flat<T: Element>(n: usize) -> bool {
    matches!(T::DTYPE, DType::F32 | DType::F64) && n <= line::<T>()
}

#[derive(Clone, Copy)]
pub(super) struct Product<'a, T, I> {
    pub(super) simd: Simd,
    pub(super) a: CsrView<'a, T, I>,
    pub(super) n: usize,
    pub(super) prefetches: bool,
}

impl<T: Element, I: Index> Product<'_, T, I> {
    /// Computes the columns of a strip of `b`. `c` holds only the rows of the walk.
    pub(super) fn tile(self, b: &Strip<T>, walk: Walk<I>, c: &mut [T]) {
        with_units!(T, b.joined_width(), Self::tile_of)(self, b, walk, c);
    }

    fn tile_of<const LANES: usize, const UNITS: usize>(
        self,
        b: &Strip<T>,
        walk: Walk<I>,
        c: &mut [T],
    ) {
        assert_eq!(self.a.values.len(), self.a.indices.len());
        let tile = Tile::<LANES, UNITS, T, I> {
            product: self,
            b: b.units(self.a.cols),
            start: b.columns.start,
            width: b.columns.len(),
        };
        with_fma!(self.simd, FUSED => {
            match walk {
                Walk::Rows { starts, ends, places, adds } => {
                    tile.by_rows::<FUSED>(starts, ends, places, adds, c);
                }
                Walk::Flat { indptr } if const { can_be_flat::<T>(LANES * UNITS) } => {
                    tile.flat::<FUSED>(indptr, c);
                }
                Walk::Flat { .. } => unreachable!("this strip is too wide"),
            }
        });
    }
}

type Sums<const LANES: usize, const UNITS: usize, T> =
    [[<T as Element>::Accumulator; LANES]; UNITS];

#[derive(Clone, Copy)]
struct Tile<'a, const LANES: usize, const UNITS: usize, T, I> {
    product: Product<'a, T, I>,
    b: Units<LANES, UNITS, T>,
    start: usize,
    width: usize,
}

impl<const LANES: usize, const UNITS: usize, T: Element, I: Index> Tile<'_, LANES, UNITS, T, I> {
    /// The sums reach `c` in pieces of so many. A single unit may be two that were joined.
    const PIECE: usize = if UNITS == 1 { LANES / 2 } else { LANES };

    /// Adds an entry's value times its row of `b`, and perhaps asks for the row of a later entry.
    ///
    /// # Safety
    /// The entry exists.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "with an iterator, the sums are not vectorized")]
    unsafe fn add_entry<const FUSED: bool>(
        self,
        entry: usize,
        prefetches: bool,
        sums: &mut Sums<LANES, UNITS, T>,
    ) {
        let a = self.product.a;
        if prefetches && let Some(col) = a.indices.get(entry + Units::<LANES, UNITS, T>::AHEAD) {
            self.b.prefetch(col.index());
        }
        // SAFETY: a view's columns are below `cols`, and `b` has as many rows.
        unsafe {
            let (value, col) = (*a.values.get_unchecked(entry), a.indices.get_unchecked(entry));
            let col = col.index();
            for unit in 0..UNITS {
                let terms = *self.b.get(col, unit);
                for lane in 0..LANES {
                    sums[unit][lane] =
                        add_product::<FUSED, _, _>(sums[unit][lane], value, terms[lane]);
                }
            }
        }
    }

    #[inline(always)]
    fn by_rows<const FUSED: bool>(
        self,
        starts: &[I],
        ends: &[I],
        places: Option<&[u8]>,
        adds: bool,
        c: &mut [T],
    ) {
        let Product { a, n, prefetches, .. } = self.product;
        let place_of =
            |row: usize| places.map_or(row, |all| all.get(row).map_or(0, |&it| it.into()));
        for (row, (start, end)) in starts.iter().zip(ends).enumerate() {
            let entries = start.index()..end.index();
            assert!(entries.start <= entries.end && entries.end <= a.indices.len());
            if adds || places.is_some() {
                let later = place_of(row + ROWS_AHEAD) * n + self.start;
                prefetch_run(c, later, LANES * UNITS);
                prefetch_run(c, later + self.width - 1, 1);
            }
            if adds && entries.is_empty() {
                continue;
            }
            let c = &mut c[place_of(row) * n + self.start..][..self.width];
            let mut sums = [[T::Accumulator::ZERO; LANES]; UNITS];
            if adds {
                let pieces = sums.as_flattened_mut().chunks_exact_mut(Self::PIECE);
                for (piece, sums) in pieces.enumerate() {
                    let earlier = &c[self.columns_of(piece)];
                    sums.iter_mut().zip(earlier).for_each(|(sum, c)| *sum = c.cast());
                }
            }
            // SAFETY: the entries exist.
            unsafe {
                if prefetches {
                    self.add_entries::<FUSED, true>(entries, &mut sums);
                } else {
                    self.add_entries::<FUSED, false>(entries, &mut sums);
                }
            }
            self.store(&sums, c);
        }
    }

    /// # Safety
    /// The entries exist.
    #[inline(always)]
    unsafe fn add_entries<const FUSED: bool, const PREFETCHES: bool>(
        self,
        Range { start: mut entry, end }: Range<usize>,
        sums: &mut Sums<LANES, UNITS, T>,
    ) {
        const GROUP: usize = 4;
        // Each group has sums of its own, so only one addition waits for the group before.
        while UNITS <= FEW_UNITS && end - entry >= GROUP {
            let mut more = [[T::Accumulator::ZERO; LANES]; UNITS];
            for step in 0..GROUP {
                // SAFETY: the caller's promise.
                unsafe { self.add_entry::<FUSED>(entry + step, PREFETCHES, &mut more) };
            }
            for (sum, more) in sums.as_flattened_mut().iter_mut().zip(more.as_flattened()) {
                *sum = sum.plus(*more);
            }
            entry += GROUP;
        }
        while entry < end {
            // SAFETY: the caller's promise.
            unsafe { self.add_entry::<FUSED>(entry, PREFETCHES, sums) };
            entry += 1;
        }
    }

    /// Each entry stores its row's sums so far, and the last store stands.
    #[inline(always)]
    fn flat<const FUSED: bool>(self, indptr: &[I], c: &mut [T]) {
        let Product { a, n, prefetches, .. } = self.product;
        let (&end, starts) = indptr.split_last().expect("there is a row");
        let (first, end) = (starts[0].index(), end.index());
        assert!(end <= a.indices.len() && c.len() == starts.len() * n && self.width == n);
        assert!(c.len() <= usize::from(u16::MAX));
        // Known here, this spares each store its checks of bounds.
        assert!(n >= LANES * UNITS - Self::PIECE);
        // For the first entry of a row, where that row ends in `c`. Of rows with one start, the last has the entries.
        let mut marks = [0_u16; FLAT_ENTRIES + 1];
        for (row, start) in starts.iter().enumerate() {
            marks[start.index() - first] = ((row + 1) * n) as u16;
        }
        let (mut sums, mut row_end) = ([[T::Accumulator::ZERO; LANES]; UNITS], n);
        // A mask that the compiler can see through becomes a branch.
        let masks = black_box([u64::MAX, 0]);
        for (entry, &mark) in (first..).zip(&marks[..end - first]) {
            let mut terms = [[T::Accumulator::ZERO; LANES]; UNITS];
            // SAFETY: the entry lies before `end`.
            unsafe { self.add_entry::<FUSED>(entry, prefetches, &mut terms) };
            let kept_bits = masks[usize::from(mark != 0)];
            for (sum, term) in sums.as_flattened_mut().iter_mut().zip(terms.as_flattened()) {
                *sum = masked(*sum, kept_bits).plus(*term);
            }
            row_end = row_end.max(mark.into());
            // SAFETY: a mark is the end of one of the rows of `c`.
            self.store(&sums, unsafe { c.get_unchecked_mut(row_end - n..row_end) });
        }
    }

    #[inline(always)]
    fn store(self, sums: &Sums<LANES, UNITS, T>, c: &mut [T]) {
        let write = |c: &mut [T], sums: &[T::Accumulator]| {
            c.iter_mut().zip(sums).for_each(|(c, sum)| *c = sum.cast());
        };
        // This store also makes the compiler keep a joined unit in one vector.
        if UNITS == 1 && self.width == LANES {
            return write(&mut c[..LANES], &sums[0]);
        }
        for (piece, sums) in sums.as_flattened().chunks_exact(Self::PIECE).enumerate() {
            write(&mut c[self.columns_of(piece)], sums);
        }
    }

    /// The last piece ends with the strip.
    #[inline(always)]
    fn columns_of(self, piece: usize) -> Range<usize> {
        let end = (piece + 1) * Self::PIECE;
        let end = if end == LANES * UNITS { self.width } else { end };
        end - Self::PIECE..end
    }
}

/// A float, or zero if the mask is 0. A choice would compile to a branch, and a factor of 0 would keep NaN.
#[inline(always)]
fn masked<S: Element>(value: S, mask: u64) -> S {
    match S::DTYPE {
        DType::F32 => f32::from_bits(value.cast::<f32>().to_bits() & mask as u32).cast(),
        _ => f64::from_bits(value.cast::<f64>().to_bits() & mask).cast(),
    }
}
