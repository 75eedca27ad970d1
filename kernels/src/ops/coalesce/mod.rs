//! Sorting a COO tensor's entries and adding up its duplicates.

pub(crate) mod cpu;
pub mod cuda;
#[cfg(test)]
mod tests;

use crate::Element;
use crate::arithmetic::{add_to, cast_vec};
use crate::simd::Simd;
use crate::sparse::{Coo, CooBuilder, Entries, Index};

/// The same tensor with sorted, distinct entries. Entries whose values are zero stay.
///
/// Duplicates are added in stored order, so the result is the same at any thread count.
pub fn coalesce<T: Element, I: Index>(x: &Coo<T, I>) -> Coo<T, I> {
    cpu::coalesce(Simd::best(), x).into_owned()
}

/// A plain [`coalesce`] that adds in [`Element::Wide`].
pub fn reference<T: Element, I: Index>(x: &Coo<T, I>) -> Coo<T, I> {
    plain_sum(&[x])
}

/// The coalesced sum of tensors of one shape and `sparse_dim`.
pub(crate) fn plain_sum<T: Element, I: Index>(terms: &[&Coo<T, I>]) -> Coo<T, I> {
    let (block, rank) = (terms[0].block(), terms[0].sparse_dim);
    let (mut coordinates, mut blocks) = (Vec::new(), Vec::new());
    for x in terms {
        x.for_each_entry(|entry, at| {
            coordinates.extend_from_slice(at);
            blocks.push(&x.values[entry * block..][..block]);
        });
    }
    let at = |&entry: &usize| &coordinates[entry * rank..][..rank];
    let mut order = Vec::from_iter(0..blocks.len());
    order.sort_by_key(at);
    let build = || {
        let mut coo = CooBuilder::new(&terms[0].shape, rank)?;
        for duplicates in order.chunk_by(|a, b| at(a) == at(b)) {
            let mut sums = vec![T::Wide::ZERO; block];
            duplicates.iter().for_each(|&entry| add_to(&mut sums, blocks[entry]));
            coo.push(at(&duplicates[0]), &cast_vec(&sums));
        }
        coo.finish()
    };
    build().expect("the entries come from valid tensors")
}
