//! The transposed product, which adds each entry's term to a row of the output.

use std::ops::Range;

use super::cpu::PRODUCTS_PER_THREAD;
use crate::arithmetic::{add_product, with_sums};
use crate::parallel::take;
use crate::simd::{Simd, prefetch_run, with_fma};
use crate::sparse::{CsrView, Index};
use crate::{Element, Result, parallel};

/// Entries of one row that are sifted at once.
const CHUNK: usize = 64;
/// How many entries ahead a row of the output is prefetched.
const AHEAD: usize = 8;

/// Overwrites `c` with `aᵀ · b`.
pub(crate) fn transposed<T: Element, I: Index>(
    simd: Simd,
    a: CsrView<T, I>,
    b: &[T],
    n: usize,
    c: &mut [T],
) -> Result<()> {
    if c.is_empty() {
        return Ok(());
    }
    // Each thread owns some rows of `c` and sifts all entries, which only pays for wide rows.
    let count = parallel::part_count(a.indices.len() * n, PRODUCTS_PER_THREAD).min(n.div_ceil(8));
    with_sums(c, |mut sums| {
        let parts = parallel::ranges(a.cols, count)
            .map(|cols| (cols.clone(), take(&mut sums, cols.len() * n)));
        parallel::for_each(parts, |(cols, sums)| write_rows(simd, a, cols, b, n, sums));
    })
}

/// Overwrites `sums` with the rows `cols` of `aᵀ · b`.
fn write_rows<T: Element, I: Index>(
    simd: Simd,
    a: CsrView<T, I>,
    cols: Range<usize>,
    b: &[T],
    n: usize,
    sums: &mut [T::Accumulator],
) {
    sums.fill(T::Accumulator::ZERO);
    let prefetches = size_of_val(sums) > simd.caches.second && cols.len() == a.cols;
    with_fma!(simd, FUSED => {
        let mut own = [(0, T::ZERO); CHUNK];
        for (entries, terms) in a.each_row(0..a.rows()).zip(b.chunks_exact(n)) {
            if cols.len() == a.cols {
                for entry in entries {
                    if prefetches && let Some(col) = a.indices.get(entry + AHEAD) {
                        prefetch_run(sums, col.index() * n, n.min(64));
                    }
                    let sums = &mut sums[a.indices[entry].index() * n..];
                    add_scaled::<FUSED, T>(sums, a.values[entry], terms);
                }
                continue;
            }
            let (indices, values) = (&a.indices[entries.clone()], &a.values[entries]);
            for (indices, values) in indices.chunks(CHUNK).zip(values.chunks(CHUNK)) {
                let mut len = 0;
                for (col, &value) in indices.iter().zip(values) {
                    let row = col.index().wrapping_sub(cols.start);
                    own[len % CHUNK] = (row, value);
                    len += usize::from(row < cols.len());
                }
                for &(row, value) in &own[..len] {
                    add_scaled::<FUSED, T>(&mut sums[row * n..], value, terms);
                }
            }
        }
    });
}

#[inline(always)]
fn add_scaled<const FUSED: bool, T: Element>(sums: &mut [T::Accumulator], scale: T, terms: &[T]) {
    for (sum, &term) in sums[..terms.len()].iter_mut().zip(terms) {
        *sum = add_product::<FUSED, _, _>(*sum, scale, term);
    }
}
