use crate::allocation::zeros;
use crate::ops::coalesce::cpu::{by_rows_alone, coalesce, sort_entries};
use crate::simd::Simd;
use crate::sparse::keys::{mask, width};
use crate::sparse::sort::{Duplicates, Sorted, bucket_bits};
use crate::sparse::{Coo, Csr, Index, index};
use crate::{Element, Result};

pub(crate) fn coo_to_csr<T: Element, I: Index>(
    simd: Simd,
    x: &Coo<T, I>,
    shape: [usize; 2],
) -> Result<Csr<T, I>> {
    index::check_fits::<I>(&[x.nnz])?;
    if !x.coalesced
        && let Some(csr) = by_rows_alone(x)
    {
        return Ok(csr);
    }
    let mut indptr = zeros::<I>(&[&[shape[0].saturating_add(1)]])?;
    // Each entry stores its end as its row's end, with no branch. The last store stands.
    let ends = &mut indptr[1..];
    let (indices, values) = if !x.coalesced && sorts_in_columns(x) {
        let Sorted::<I, T> { mut lows, values, buckets } =
            sort_entries(simd, x, &x.values, Duplicates::Sum);
        for (high, entries) in buckets {
            let (first, lows) = (entries.start, &mut lows[entries]);
            simd.run(
                #[inline(always)]
                || split_keys(high, lows, width(shape[1]), first, ends),
            );
        }
        (lows, values)
    } else {
        let x = coalesce(simd, x);
        for (end, row) in (1..).zip(x.indices_of(0)) {
            ends[row.index()] = I::from_index(end);
        }
        (x.indices_of(1).into(), x.values.clone())
    };
    let mut end = I::ZERO;
    for row_end in ends {
        end = end.max(*row_end);
        *row_end = end;
    }
    Ok(Csr { shape, indptr, indices, values, coalesced: true })
}

/// Notes the rows of the keys `high | low` of the entries from `first` on, and leaves their columns.
#[inline(always)]
fn split_keys<I: Index>(high: u64, lows: &mut [I], col_bits: u32, first: usize, ends: &mut [I]) {
    let ends = &mut ends[high.unbounded_shr(col_bits) as usize..];
    for (end, low) in (first + 1..).zip(&*lows) {
        ends[(low.index() as u64).unbounded_shr(col_bits) as usize] = I::from_index(end);
    }
    for low in lows {
        *low = I::from_index(((high | low.index() as u64) & mask(col_bits)) as usize);
    }
}

/// Whether the column indices can hold the keys' low bits, without more buckets than the entries justify.
fn sorts_in_columns<T: Element, I: Index>(x: &Coo<T, I>) -> bool {
    let bits = x.key_bits();
    let most_bucket_bits = bucket_bits(x.nnz, bits).max(width(x.nnz / 128));
    bits <= 64 && bits <= most_bucket_bits + width(I::LIMIT)
}
