//! The dense side of a product, cut into strips of adjacent columns whose rows fit in the registers.
//!
//! A strip is a whole number of *units* of `LANES` columns, and code is compiled for that number. The last
//! unit ends with the strip and overlaps the one before, so no width needs a second walk along the entries.

use std::mem::MaybeUninit;
use std::ops::Range;

use smallvec::SmallVec;

use crate::simd::{self, LINE, Simd, SimdLevel, prefetch};
use crate::{Buffer, Element};

/// Rows are asked for about this many bytes ahead, and at most so many entries.
const PREFETCH_BYTES: usize = 8192;
const MOST_PREFETCH_ENTRIES: usize = 32;
/// Strips are worth copying if each thread reads each row this often.
const USES_FOR_A_COPY: usize = 16;
/// A copy of less than a line also halves the loads.
const USES_FOR_A_NARROW_COPY: usize = 6;

/// The columns in the widest unit, which fills a cache line and at least one vector.
pub(crate) const fn line<T: Element>() -> usize {
    let columns = LINE / size_of::<T::Accumulator>();
    if columns > simd::LANES { columns } else { simd::LANES }
}

/// The most columns that fit in the registers.
pub(crate) fn widest<T: Element>(simd: Simd) -> usize {
    let lines = if simd.level() == SimdLevel::Avx512 { 8 } else { 7 };
    lines * LINE / size_of::<T::Accumulator>() / line::<T>() * line::<T>()
}

/// Gives `$function::<LANES, UNITS, ..>` for a strip of `$width` columns of the type `$T`.
macro_rules! with_units {
    ($T:ty, $width:expr, $($function:ident)::+) => {
        match $width {
            64.. if const { line::<$T>() >= 64 } => with_units!(@ 64, $T, $width, $($function)::+),
            32.. if const { line::<$T>() >= 32 } => with_units!(@ 32, $T, $width, $($function)::+),
            16.. if const { line::<$T>() >= 16 } => with_units!(@ 16, $T, $width, $($function)::+),
            8.. => with_units!(@ 8, $T, $width, $($function)::+),
            4.. => with_units!(@ 4, $T, $width, $($function)::+),
            _ => with_units!(@ 2, $T, $width, $($function)::+),
        }
    };
    (@ $lanes:literal, $T:ty, $width:expr, $($function:ident)::+) => {
        match $width.div_ceil($lanes) {
            1 => $($function)::+::<$lanes, 1>,
            2 => $($function)::+::<$lanes, 2>,
            // Narrower units serve only for less than a line.
            _ if const { $lanes != line::<$T>() } => unreachable!(),
            3 => $($function)::+::<$lanes, 3>,
            4 => $($function)::+::<$lanes, 4>,
            5 => $($function)::+::<$lanes, 5>,
            6 => $($function)::+::<$lanes, 6>,
            7 => $($function)::+::<$lanes, 7>,
            _ => $($function)::+::<$lanes, 8>,
        }
    };
}
pub(crate) use with_units;

/// How a product reads its dense matrix.
pub(crate) struct Reading {
    /// One for each entry.
    pub(crate) rows: usize,
    pub(crate) threads: usize,
    /// It reads from one of so many bands of rows at a time.
    pub(crate) bands: usize,
    /// Whether it reads a copy in its [joined width](Strip::joined_width).
    pub(crate) joins: bool,
}

/// Some adjacent columns of a row-major matrix.
pub(crate) struct Strip<'a, T> {
    pub(crate) columns: Range<usize>,
    matrix: &'a [T],
    n: usize,
    /// The units of each row side by side, so that none straddles two lines.
    copy: Option<Buffer<T>>,
}

impl<'a, T: Element> Strip<'a, T> {
    /// Cuts a matrix of `n` columns, at least 2, into as few strips as will do, of about equal width.
    #[inline]
    pub(crate) fn all(
        simd: Simd,
        matrix: &'a [T],
        n: usize,
        reading: Reading,
    ) -> SmallVec<[Self; 2]> {
        let Reading { rows, threads, bands, joins } = reading;
        let (line, units) = (line::<T>(), n.div_ceil(line::<T>()));
        // Narrower strips take more walks, which pays only if they then fit the first level.
        let fitting =
            simd.caches.first * 5 / 4 / (size_of_val(matrix) / n / bands).max(1) / line * line;
        let width = if fitting >= 4 * line && n > 6 * line { fitting } else { usize::MAX };
        let count = n.div_ceil(width.min(widest::<T>(simd)));
        let edge = |strip: usize| n.min(strip * units / count * line);
        // A load that straddles two lines takes twice as long, and rows far apart crowd a few of a cache's sets.
        let is_aligned = n.is_multiple_of(n.next_power_of_two().min(line))
            && matrix.as_ptr().addr().is_multiple_of(LINE);
        // Other threads must fetch a copy from the first one's cache, which alignment alone seldom repays.
        let uses = if n > line { USES_FOR_A_COPY } else { USES_FOR_A_NARROW_COPY };
        let uses = uses * if threads > 1 && count == 1 { 8 } else { 1 };
        let copies = (joins || n > line)
            && (count > 1 || !is_aligned)
            && (rows / threads).saturating_mul(n) / uses >= matrix.len()
            && size_of_val(matrix) / count / bands <= simd.caches.second * 7 / 8
            && size_of_val(matrix) <= simd.caches.last / 2;
        let strips = (0..count).map(|strip| {
            let columns = edge(strip)..edge(strip + 1);
            let mut strip = Self { columns, matrix, n, copy: None };
            strip.copy = copies.then(|| with_units!(T, strip.columns.len(), Self::copied)(&strip));
            strip
        });
        strips.collect()
    }

    /// The strip's bytes in all rows.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(self.matrix) / self.n * self.columns.len()
    }

    /// The width in which a product may read a row. Two narrow units of a copy are one vector.
    pub(crate) fn joined_width(&self) -> usize {
        let width = self.columns.len();
        if self.copy.is_some() && width < line::<T>() { width.next_power_of_two() } else { width }
    }

    /// Only for the constants of [`with_units`], and for a matrix of so many rows.
    #[inline(always)]
    pub(crate) fn units<const LANES: usize, const UNITS: usize>(
        &self,
        rows: usize,
    ) -> Units<LANES, UNITS, T> {
        assert!(rows.checked_mul(self.n) == Some(self.matrix.len()));
        match &self.copy {
            Some(copy) => {
                assert!(copy.len() == rows * UNITS * LANES);
                Units { first: copy.as_ptr(), pitch: UNITS * LANES, last: (UNITS - 1) * LANES }
            }
            None => Units::within(self.matrix, self.n, self.columns.clone()),
        }
    }

    fn copied<const LANES: usize, const UNITS: usize>(&self) -> Buffer<T> {
        let rows = self.matrix.len() / self.n;
        let units = self.units::<LANES, UNITS>(rows);
        let mut copy = Buffer::unwritten(rows * UNITS * LANES);
        let (to, _) = copy.as_chunks_mut::<LANES>().0.as_chunks_mut::<UNITS>();
        for (row, to) in to.iter_mut().enumerate() {
            for (unit, to) in to.iter_mut().enumerate() {
                // SAFETY: the copy has the rows of the matrix.
                *to = unsafe { units.get(row, unit) }.map(MaybeUninit::new);
            }
        }
        // SAFETY: every unit of every row has been written.
        unsafe { copy.into_written(rows * UNITS * LANES) }
    }
}

/// Where the units of a strip's rows lie.
#[derive(Clone, Copy)]
pub(crate) struct Units<const LANES: usize, const UNITS: usize, T> {
    first: *const T,
    pitch: usize,
    /// Where the last unit starts in a row.
    last: usize,
}

impl<const LANES: usize, const UNITS: usize, T> Units<LANES, UNITS, T> {
    /// How many entries ahead a row is worth asking for.
    pub(crate) const AHEAD: usize = {
        let entries = PREFETCH_BYTES / size_of::<[[T; LANES]; UNITS]>();
        if entries < MOST_PREFETCH_ENTRIES { entries } else { MOST_PREFETCH_ENTRIES }
    };

    /// The columns of a strip, in a matrix of `n` columns.
    #[inline(always)]
    pub(crate) fn within(matrix: &[T], n: usize, columns: Range<usize>) -> Self {
        assert!(
            columns.end <= n && columns.len() >= LANES && columns.len().div_ceil(LANES) == UNITS
        );
        let first = matrix.as_ptr().wrapping_add(columns.start);
        Self { first, pitch: n, last: columns.len() - LANES }
    }

    /// Where a unit starts in a row.
    #[inline(always)]
    pub(crate) fn offset(self, unit: usize) -> usize {
        if unit + 1 < UNITS || UNITS == 1 { unit * LANES } else { self.last }
    }

    /// # Safety
    /// The matrix has this row, and is still borrowed. `unit` is below `UNITS`.
    #[inline(always)]
    pub(crate) unsafe fn get<'a>(self, row: usize, unit: usize) -> &'a [T; LANES] {
        // SAFETY: every row holds all units.
        unsafe { &*self.first.add(row * self.pitch).add(self.offset(unit)).cast() }
    }

    /// The row need not exist.
    #[inline(always)]
    pub(crate) fn prefetch(self, row: usize) {
        let first = self.first.wrapping_add(row.wrapping_mul(self.pitch));
        for line in 0..size_of::<[[T; LANES]; UNITS]>().div_ceil(LINE) {
            prefetch(first.wrapping_byte_add(LINE * line));
        }
        // A row that starts inside a line may reach into one more.
        prefetch(first.wrapping_add(self.last + LANES - 1));
    }
}
