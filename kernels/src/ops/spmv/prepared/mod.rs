//! A matrix that is rearranged once for many products with a vector.

mod build;
mod layout;
mod product;
#[cfg(test)]
mod tests;

use self::layout::Sliced;
use super::cpu;
use crate::simd::Simd;
use crate::sparse::{Csr, CsrView, Index};
use crate::tensor::check_dense;
use crate::{Element, Result};

/// A copy of a matrix, rearranged so that [`spmv`](super::spmv) is faster.
///
/// Rows of equal length are interleaved eight at a time, as in sliced ELL but with no padding.
/// Where the matrix suits, columns are cut into bands that fit a cache, indices take 16 bits, and
/// the rows of a stencil or a block share their indices.
///
/// ```
/// use opbench_kernels::ops::spmv::Prepared;
/// use opbench_kernels::sparse::Csr;
///
/// let a = Csr::<f64>::new([2, 2], [0, 2, 3], [0, 1, 0], [1.0, 1.0, 1.0])?;
/// let a = Prepared::new(&a);
/// let (mut x, mut y) = ([1.0, 0.0], [0.0; 2]);
/// for _ in 0..10 {
///     a.multiply(&x, &mut y)?;
///     x = y;
/// }
/// assert_eq!(x, [89.0, 55.0]);
/// # Ok::<(), opbench_kernels::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Prepared<T: Element, I: Index = u32> {
    shape: [usize; 2],
    form: Form<T, I>,
}

#[derive(Debug, Clone)]
enum Form<T: Element, I: Index> {
    /// Too small to gain from slices.
    Unchanged(Csr<T, I>),
    Narrow(Sliced<T, u16>),
    Wide(Sliced<T, I>),
}

impl<T: Element, I: Index> Prepared<T, I> {
    /// Prepares `a` for this machine's caches, and for as many threads as rayon's current pool has.
    ///
    /// The order in which a row is added up, and so its rounding, depends on both.
    pub fn new(a: &Csr<T, I>) -> Self {
        Self::for_machine(Simd::best(), a.view())
    }

    pub(crate) fn for_machine(simd: Simd, a: CsrView<T, I>) -> Self {
        let wide = || Form::Wide(build::sliced(simd.caches, a).expect("`I` holds every column"));
        let form = if a.indices.len() <= cpu::FEW_ENTRIES / 2 {
            Form::Unchanged(a.to_csr())
        } else {
            build::sliced(simd.caches, a).map_or_else(wide, Form::Narrow)
        };
        Self { shape: [a.rows(), a.cols], form }
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Overwrites `y` with the matrix times `x`.
    ///
    /// # Errors
    /// If `x` or `y` has the wrong length.
    pub fn multiply(&self, x: &[T], y: &mut [T]) -> Result<()> {
        check_dense("x", x, &self.shape[1..])?;
        check_dense("y", y, &self.shape[..1])?;
        self.multiply_with(Simd::best(), x, y);
        Ok(())
    }

    pub(crate) fn multiply_with(&self, simd: Simd, x: &[T], y: &mut [T]) {
        match &self.form {
            Form::Unchanged(a) => cpu::spmv(simd, a.view(), x, y),
            Form::Narrow(a) => product::multiply(simd, a, x, y),
            Form::Wide(a) => product::multiply(simd, a, x, y),
        }
    }
}
