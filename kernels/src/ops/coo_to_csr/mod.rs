//! Building a coalesced CSR matrix from entries in any order.

pub(crate) mod cpu;
pub mod cuda;
#[cfg(test)]
mod tests;

use super::coalesce;
use crate::simd::Simd;
use crate::sparse::{Coo, Csr, Index};
use crate::{Element, Result};

/// The same matrix with each row sorted and its duplicates added up, in stored order.
///
/// A hybrid matrix gives an entry for each value of its blocks. The sort needs about as much scratch
/// memory as the result has, and twice that if most entries crowd into a few neighbouring rows.
///
/// # Errors
/// If `x` is not a matrix, or `I` cannot count its entries.
pub fn coo_to_csr<T: Element, I: Index>(x: &Coo<T, I>) -> Result<Csr<T, I>> {
    let shape = x.matrix_shape()?;
    if x.sparse_dim != 2 {
        return coo_to_csr(&x.with_sparse_dim(2)?);
    }
    cpu::coo_to_csr(Simd::best(), x, shape)
}

/// A plain [`coo_to_csr`] that adds in [`Element::Wide`].
pub fn reference<T: Element, I: Index>(x: &Coo<T, I>) -> Result<Csr<T, I>> {
    coalesce::reference(x).to_csr()
}
