//! The sum of two sparse tensors of one shape.
//!
//! The inputs may be unsorted and hold duplicates. The result is coalesced, and its pattern is the
//! union of theirs: entries that cancel stay, as zeros.

mod bitonic;
mod cpu;
pub mod cuda;
mod lists;
mod merge;
#[cfg(test)]
mod tests;

use super::coalesce::plain_sum;
use crate::error::ensure;
use crate::simd::Simd;
use crate::sparse::{Coo, Csr, Index};
use crate::{Element, Memory, Result};

/// `a + b` for CSR matrices.
pub fn csr<T: Element, I: Index>(a: &Csr<T, I>, b: &Csr<T, I>) -> Result<Csr<T, I>> {
    check_shapes(&a.shape, &b.shape)?;
    cpu::csr(Simd::best(), a, b)
}

/// `a + b` for COO tensors with the same `sparse_dim`.
pub fn coo<T: Element, I: Index>(a: &Coo<T, I>, b: &Coo<T, I>) -> Result<Coo<T, I>> {
    check_coo(a, b)?;
    Ok(cpu::coo(Simd::best(), a, b))
}

/// A plain [`csr`] that adds in [`Element::Wide`].
pub fn csr_reference<T: Element, I: Index>(a: &Csr<T, I>, b: &Csr<T, I>) -> Result<Csr<T, I>> {
    coo_reference(&a.to_coo()?, &b.to_coo()?)?.to_csr()
}

/// A plain [`coo`] that adds in [`Element::Wide`].
pub fn coo_reference<T: Element, I: Index>(a: &Coo<T, I>, b: &Coo<T, I>) -> Result<Coo<T, I>> {
    check_coo(a, b)?;
    Ok(plain_sum(&[a, b]))
}

fn check_shapes(a: &[usize], b: &[usize]) -> Result<()> {
    ensure!(a == b, "a has shape {a:?}, but b has shape {b:?}");
    Ok(())
}

fn check_coo<T: Element, I: Index, M: Memory>(a: &Coo<T, I, M>, b: &Coo<T, I, M>) -> Result<()> {
    check_shapes(&a.shape, &b.shape)?;
    let (a, b) = (a.sparse_dim, b.sparse_dim);
    ensure!(a == b, "a has sparse_dim {a}, but b has sparse_dim {b}");
    Ok(())
}
