//! When a product should run in several passes, each over a band of the sparse matrix's columns.
//!
//! A pass reads only that band's rows of `b`, which then stay in a cache. But it reads and writes all
//! of `c`, so each row needs enough entries in each band to pay for that.

use crate::sparse::{CsrView, Index};
use crate::{Caches, Element};

/// A size of band, and the entries that a row needs in each such band.
struct Choice {
    bytes: usize,
    least_entries: usize,
}

/// The passes of a single product, which finds the bands as it goes.
///
/// Finding them costs what the second level saves, unless the last level is slow.
pub(super) fn for_one_call<T: Element, I: Index>(
    caches: &Caches,
    a: CsrView<T, I>,
    n: usize,
) -> usize {
    let in_second = Choice { bytes: caches.second * 5 / 8, least_entries: 16 };
    if caches.is_last_slow {
        count(a, n, [in_second, in_last(caches)])
    } else if bytes_of_b(a, n) > caches.last {
        count(a, n, [in_last(caches)])
    } else {
        1
    }
}

/// The passes of a prepared matrix, whose bands are stored apart, over a strip of `n` columns.
pub(super) fn for_prepared<T: Element, I: Index>(
    caches: &Caches,
    a: CsrView<T, I>,
    n: usize,
) -> usize {
    let in_first = Choice { bytes: caches.first * 2 / 3, least_entries: 8 };
    let in_second = Choice { bytes: caches.second / 2, least_entries: 10 };
    if caches.is_last_slow {
        count(a, n, [in_first, in_second, in_last(caches)])
    } else {
        count(a, n, [in_first, Choice { bytes: caches.last / 2, least_entries: 8 }])
    }
}

/// Other cores use the rest of the last level.
fn in_last(caches: &Caches) -> Choice {
    Choice { bytes: caches.last / 4, least_entries: 4 }
}

pub(super) fn bytes_of_b<T: Element, I: Index>(a: CsrView<T, I>, n: usize) -> usize {
    a.cols.saturating_mul(n).saturating_mul(size_of::<T>())
}

/// The passes of the first choice that the rows are long enough for.
fn count<T: Element, I: Index>(
    a: CsrView<T, I>,
    n: usize,
    choices: impl IntoIterator<Item = Choice>,
) -> usize {
    let mean_row = a.indices.len() / a.rows().max(1);
    let passes = choices.into_iter().find_map(|choice| {
        let passes = bytes_of_b(a, n).div_ceil(choice.bytes);
        (mean_row / choice.least_entries >= passes).then_some(passes)
    });
    // Between passes the sums rest in `c`, which must not round them.
    let keeps_sums = T::DTYPE == T::Accumulator::DTYPE;
    passes.filter(|&passes| passes > 1 && keeps_sums && a.has_spread_rows()).unwrap_or(1)
}
