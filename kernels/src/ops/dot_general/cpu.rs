use super::plan::Plan;
use crate::allocation::zeros;
use crate::simd::Simd;
use crate::sparse::chunks::for_located_chunks;
use crate::sparse::offsets::{PADDING, strided_offset};
use crate::sparse::{Csr, SparseTensor};
use crate::{Buffer, Element, Result};

/// `a` as the matrix of a plan, with an entry for each stored value that is not padding.
///
/// `moved(source, slot)` learns each value's position in `a` and in the matrix.
pub(super) fn lower<T: Element>(
    a: &impl SparseTensor<T>,
    plan: &Plan,
    mut moved: impl FnMut(usize, usize),
) -> Result<Csr<T, u64>> {
    let [row_strides, col_strides] = plan.strides.each_ref().map(Vec::as_slice);
    let mut indptr = zeros::<u64>(&[&[plan.shape[0] + 1]])?;
    // A counting sort. Each row's end serves as its cursor, and so arrives at its final value.
    let cursors = &mut indptr[1..];
    for_each_value(a, [row_strides], |_, [row]| cursors[row] += 1);
    let mut nnz = 0;
    for cursor in cursors.iter_mut() {
        (*cursor, nnz) = (nnz, nnz + *cursor);
    }
    let (mut indices, mut values) = (Buffer::zeros(nnz as usize), Buffer::zeros(nnz as usize));
    let (stored, out) = (a.values(), (&mut indices[..], &mut values[..]));
    for_each_value(a, [row_strides, col_strides], |source, [row, col]| {
        let slot = cursors[row] as usize;
        cursors[row] += 1;
        (out.0[slot], out.1[slot]) = (col as u64, stored[source]);
        moved(source, slot);
    });
    Ok(Csr { shape: plan.shape, indptr, indices, values, coalesced: false })
}

/// Calls `visit` with the position of each stored value that is not padding, and its offset under each of `strides`.
fn for_each_value<const N: usize, T: Element>(
    a: &impl SparseTensor<T>,
    strides: [&[usize]; N],
    mut visit: impl FnMut(usize, [usize; N]),
) {
    if a.values().is_empty() {
        return;
    }
    let addressed = a.addressed_dims();
    let dense = &a.shape()[addressed..];
    let block = dense.iter().product();
    let within_block = Vec::from_iter(
        (0..block)
            .map(|at| strides.map(|strides| strided_offset(at, dense, &strides[addressed..]))),
    );
    for_located_chunks(
        Simd::best(),
        a,
        strides,
        0..a.values().len() / block,
        #[inline(always)]
        |first, offsets| {
            for at in (0..offsets[0].len()).filter(|&at| offsets[0][at] != PADDING) {
                let offsets: [usize; N] = std::array::from_fn(|axis| offsets[axis][at]);
                if block == 1 {
                    visit(first + at, offsets);
                    continue;
                }
                for (source, inner) in ((first + at) * block..).zip(&within_block) {
                    visit(source, std::array::from_fn(|axis| offsets[axis] + inner[axis]));
                }
            }
        },
    );
}
