use super::Plan;
use crate::allocation::zeros;
use crate::sparse::{Bcoo, Bcsr, Index, SparseTensor, index};
use crate::{Element, Result, element_count};

/// One batch of one input, as a part of a batch of the result.
struct Piece<'a, X> {
    input: &'a X,
    batch: usize,
    /// Where the input starts along the joined dimension.
    start: usize,
}

/// Calls `fill` with each batch of the result and the pieces that make it.
fn for_each_batch<T: Element, X: SparseTensor<T>>(
    inputs: &[X],
    &Plan { ref shape, layout, dim, .. }: &Plan,
    mut fill: impl FnMut(usize, &[Piece<X>]),
) {
    let mut end = 0;
    let mut pieces = Vec::from_iter(inputs.iter().map(|input| {
        let start = end;
        end += input.shape()[dim];
        Piece { input, batch: 0, start }
    }));
    let batches: usize = shape[..layout.n_batch].iter().product();
    let mut batch = 0;
    while batch < batches {
        if dim >= layout.n_batch {
            pieces.iter_mut().for_each(|piece| piece.batch = batch);
            fill(batch, &pieces);
            batch += 1;
            continue;
        }
        for piece in &mut pieces {
            for _ in 0..piece.input.shape()[dim..layout.n_batch].iter().product() {
                fill(batch, std::slice::from_ref(piece));
                (batch, piece.batch) = (batch + 1, piece.batch + 1);
            }
        }
    }
}

/// Moves an index by `start`, or to the new `bound` if it is padding.
#[inline(always)]
fn shifted<I: Index>(index: I, size: usize, start: usize, bound: usize) -> I {
    I::from_index(if index.index() < size { index.index() + start } else { bound })
}

pub(super) fn bcoo<T: Element, I: Index>(inputs: &[Bcoo<T, I>], plan: &Plan) -> Result<Bcoo<T, I>> {
    let &Plan { ref shape, layout, nse, dim } = plan;
    let [batch_shape, sparse, dense] = layout.split(shape)?;
    let (rank, block) = (layout.n_sparse, element_count(dense)?);
    let mut indices = zeros::<I>(&[batch_shape, &[nse, rank]])?;
    let mut values = zeros::<T>(&[batch_shape, &[nse], dense])?;
    if !(indices.is_empty() && values.is_empty()) {
        for_each_batch(inputs, plan, |out_batch, pieces| {
            let mut slot = out_batch * nse;
            for &Piece { input: x, batch, start } in pieces {
                let (len, first) = (x.nse, batch * x.nse);
                values[slot * block..][..len * block]
                    .copy_from_slice(&x.values[first * block..][..len * block]);
                let indices = &mut indices[slot * rank..][..len * rank];
                indices.copy_from_slice(&x.indices[first * rank..][..len * rank]);
                if let Some(axis) = dim.checked_sub(layout.n_batch) {
                    let (size, bound) = (x.shape[dim], shape[dim]);
                    for at in indices.chunks_exact_mut(rank) {
                        at[axis] = shifted(at[axis], size, start, bound);
                    }
                }
                slot += len;
            }
            let padding = &mut indices[slot * rank..(out_batch + 1) * nse * rank];
            for (index, &size) in padding.iter_mut().zip(sparse.iter().cycle()) {
                *index = I::from_index(size);
            }
        });
    }
    Ok(Bcoo { shape: shape.clone(), layout, nse, indices, values })
}

pub(super) fn bcsr<T: Element, I: Index>(inputs: &[Bcsr<T, I>], plan: &Plan) -> Result<Bcsr<T, I>> {
    let &Plan { ref shape, layout, nse, dim } = plan;
    let (batch_shape, [rows, cols], dense) = layout.split_matrices(shape)?;
    index::check_fits::<I>(&[nse])?;
    let block = element_count(dense)?;
    let mut indptr = zeros::<I>(&[batch_shape, &[rows.saturating_add(1)]])?;
    let mut indices = zeros::<I>(&[batch_shape, &[nse]])?;
    let mut values = zeros::<T>(&[batch_shape, &[nse], dense])?;
    let joins_columns = dim == layout.n_batch + 1;
    for_each_batch(inputs, plan, |out_batch, pieces| {
        let ends = &mut indptr[out_batch * (rows + 1) + 1..][..rows];
        let indices = &mut indices[out_batch * nse..][..nse];
        let values = &mut values[out_batch * nse * block..];
        // Copies a piece's entries `from..to` to `slot`, and returns the next slot.
        let mut append = |piece: &Piece<Bcsr<T, I>>, from: I, to: I, slot: usize| {
            let x = piece.input;
            let (first, len) = (piece.batch * x.nse + from.index(), to.index() - from.index());
            let (size, start) =
                (x.shape[layout.n_batch + 1], if joins_columns { piece.start } else { 0 });
            for (out, &col) in indices[slot..].iter_mut().zip(&x.indices[first..][..len]) {
                *out = shifted(col, size, start, cols);
            }
            values[slot * block..][..len * block]
                .copy_from_slice(&x.values[first * block..][..len * block]);
            slot + len
        };
        let mut slot = 0;
        if joins_columns {
            for (row, end) in ends.iter_mut().enumerate() {
                for piece in pieces {
                    slot = append(piece, piece.indptr()[row], piece.indptr()[row + 1], slot);
                }
                *end = I::from_index(slot);
            }
        } else {
            let mut ends = ends.iter_mut();
            for piece in pieces {
                let indptr = piece.indptr();
                for (end, out) in indptr[1..].iter().zip(&mut ends) {
                    *out = I::from_index(slot + end.index());
                }
                slot = append(piece, I::ZERO, indptr[indptr.len() - 1], slot);
            }
        }
        indices[slot..].fill(I::from_index(cols));
    });
    Ok(Bcsr { shape: shape.clone(), layout, nse, indptr, indices, values })
}

impl<T: Element, I: Index> Piece<'_, Bcsr<T, I>> {
    fn indptr(&self) -> &[I] {
        let len = self.input.shape[self.input.layout.n_batch] + 1;
        &self.input.indptr[self.batch * len..][..len]
    }
}
