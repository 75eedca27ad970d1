use std::ops::Range;

use crate::arithmetic::{add_to, multiply_add};
use crate::parallel::take;
use crate::simd::Simd;
use crate::sparse::{CsrView, Index};
use crate::{Element, parallel};

const ENTRIES_PER_THREAD: usize = 1 << 14;

#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn spmv<T: Element, I: Index>(simd: Simd, a: CsrView<T, I>, x: &[T], y: &mut [T]) {
    a.for_row_parts(ENTRIES_PER_THREAD, 1, y, |rows, y| {
        #[cfg(target_arch = "x86_64")]
        let done = super::avx2::leading_rows(simd, a, rows.clone(), x, y);
        #[cfg(not(target_arch = "x86_64"))]
        let done = 0;
        scalar_rows(a, rows.start + done..rows.end, x, &mut y[done..]);
    });
}

fn scalar_rows<T: Element, I: Index>(a: CsrView<T, I>, rows: Range<usize>, x: &[T], y: &mut [T]) {
    assert_eq!(x.len(), a.cols);
    // SAFETY: every column of a view is below `cols`.
    let x_at = |col: I| unsafe { *x.get_unchecked(col.index()) };
    for (entries, y) in a.each_row(rows).zip(y) {
        let (cols, last_cols) = a.indices[entries.clone()].as_chunks::<2>();
        let (values, last_values) = a.values[entries].as_chunks::<2>();
        // Two sums hide the latency of the additions.
        let (mut even, mut odd) = (T::Accumulator::ZERO, T::Accumulator::ZERO);
        for (cols, values) in cols.iter().zip(values) {
            even = multiply_add(even, values[0], x_at(cols[0]));
            odd = multiply_add(odd, values[1], x_at(cols[1]));
        }
        if let ([col], [value]) = (last_cols, last_values) {
            even = multiply_add(even, *value, x_at(*col));
        }
        *y = even.plus(odd).cast();
    }
}

/// Both gradients in one pass. Each thread adds into its own copy of `grad_x`.
pub(crate) fn vjp<T: Element, I: Index>(
    a: CsrView<T, I>,
    x: &[T],
    cotangent: &[T],
    mut grad_values: &mut [T],
    grad_x: &mut [T],
) {
    let shares = Vec::from_iter(a.row_parts(ENTRIES_PER_THREAD.max(2 * a.cols)));
    let mut sums = vec![Vec::new(); shares.len()];
    let parts = (shares.into_iter().zip(&mut sums))
        .map(|(rows, sums)| (rows.clone(), sums, take(&mut grad_values, a.entries(rows).len())));
    parallel::for_each(parts, |(rows, sums, mut grad_values)| {
        *sums = vec![T::Accumulator::ZERO; x.len()];
        let sums = &mut sums[..x.len()];
        for (entries, &weight) in a.each_row(rows.clone()).zip(&cotangent[rows]) {
            let grads = take(&mut grad_values, entries.len());
            for ((col, &value), grad) in
                a.indices[entries.clone()].iter().zip(&a.values[entries]).zip(grads)
            {
                *grad = weight.times(x[col.index()]);
                sums[col.index()] = multiply_add(sums[col.index()], value, weight);
            }
        }
    });
    let (total, others) = sums.split_first_mut().expect("there is always one part");
    others.iter().for_each(|sums| add_to(total, sums));
    grad_x.iter_mut().zip(total).for_each(|(grad, sum)| *grad = sum.cast());
}
