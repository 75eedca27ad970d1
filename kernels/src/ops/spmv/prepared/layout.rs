//! How a prepared matrix is stored.
//!
//! A *window* is a range of rows whose part of `y` stays in the first-level cache. It is cut into
//! *bands* of columns. A band's rows are stored in *slices* of eight, one row for each lane of a vector.

use std::ops::Range;

use crate::simd::LANES;
use crate::{Buffer, Element};

/// The windows, and the lists that their slices take their parts from, in order.
#[derive(Debug, Clone)]
pub(super) struct Sliced<T: Element, C: Element> {
    pub(super) windows: Vec<Window>,
    /// Relative to a window's first row, and below its length.
    pub(super) rows: Buffer<u16>,
    /// Relative to a band's first column, and below its width.
    pub(super) columns: Buffer<C>,
    pub(super) values: Buffer<T>,
}

#[derive(Debug, Clone)]
pub(super) struct Window {
    pub(super) rows: Range<usize>,
    pub(super) bands: Vec<Band>,
}

#[derive(Debug, Clone)]
pub(super) struct Band {
    pub(super) cols: Range<usize>,
    /// The band's parts of the three lists.
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
    pub(super) values: Range<usize>,
    /// Each kind of slice, and how many of that kind follow each other.
    pub(super) slices: Vec<(Slice, usize)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Slice {
    /// Any eight rows with `len` entries each. It stores their first entries, then their second
    /// ones, and so on.
    Even { len: usize },
    /// The same for consecutive rows, each with the columns of the one before plus 1, as in a stencil.
    /// Only the first row's number and columns are stored, and `x` is read in whole vectors.
    Diagonal { len: usize },
    /// The same for consecutive rows with equal columns.
    Block { len: usize },
    /// Up to eight rows that are left over, stored one after the other. A length of 0 is no row.
    Ragged { lens: [usize; LANES] },
}
