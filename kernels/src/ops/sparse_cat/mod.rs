//! Concatenation of batched sparse tensors, as in JAX.
//!
//! The inputs share a layout, and their shapes differ only in `dim`, which counts from the end if it is
//! negative. Along a batch dimension the result has the largest `nse` of the inputs, and along a sparse
//! one their sum. A dense dimension, or a mix of layouts, is [`Error::Unsupported`].

mod cpu;
pub mod cuda;
#[cfg(test)]
mod tests;

use ndarray::{Axis, Slice};

use crate::allocation::zeros;
use crate::error::ensure;
use crate::sparse::{Bcoo, Bcsr, Index, Layout, SparseTensor, index};
use crate::{Element, Error, Result, Tensor};

/// Concatenates BCOO tensors.
pub fn bcoo<T: Element, I: Index>(inputs: &[Bcoo<T, I>], dim: isize) -> Result<Bcoo<T, I>> {
    cpu::bcoo(inputs, &Plan::new::<I, _>(inputs, dim, |x| (&x.shape, x.layout, x.nse))?)
}

/// Concatenates BCSR tensors.
pub fn bcsr<T: Element, I: Index>(inputs: &[Bcsr<T, I>], dim: isize) -> Result<Bcsr<T, I>> {
    cpu::bcsr(inputs, &Plan::new::<I, _>(inputs, dim, |x| (&x.shape, x.layout, x.nse))?)
}

/// The concatenation of the inputs' dense forms, along any dimension.
pub fn reference<T: Element>(inputs: &[impl SparseTensor<T>], dim: isize) -> Result<Tensor<T>> {
    let (shape, dim) = joined_shape(&Vec::from_iter(inputs.iter().map(SparseTensor::shape)), dim)?;
    let mut out = Tensor::new(&shape, zeros(&[&shape])?)?;
    let mut start = 0;
    for x in inputs {
        let dense = Tensor::new(x.shape(), super::to_dense::reference(x)?)?;
        let end = start + x.shape()[dim];
        out.view_mut().slice_axis_mut(Axis(dim), Slice::from(start..end)).assign(&dense.view());
        start = end;
    }
    Ok(out)
}

/// The form of the result.
struct Plan {
    shape: Vec<usize>,
    layout: Layout,
    nse: usize,
    dim: usize,
}

impl Plan {
    /// `form` gives an input's shape, layout and `nse`.
    fn new<I: Index, X>(
        inputs: &[X],
        dim: isize,
        form: impl Fn(&X) -> (&[usize], Layout, usize),
    ) -> Result<Self> {
        let (shape, dim) = joined_shape(&Vec::from_iter(inputs.iter().map(|x| form(x).0)), dim)?;
        let (layout, mut nse) = (form(&inputs[0]).1, 0_usize);
        for (input, (_, other, count)) in inputs.iter().map(form).enumerate() {
            if other != layout {
                let cause = format!("input {input} has layout {other}, but input 0 has {layout}");
                return Err(Error::Unsupported(cause));
            }
            nse = if dim < layout.n_batch { nse.max(count) } else { nse.saturating_add(count) };
        }
        if dim >= layout.n_batch + layout.n_sparse {
            let cause =
                format!("concatenation along dimension {dim}, which is dense in layout {layout}");
            return Err(Error::Unsupported(cause));
        }
        index::check_fits::<I>(layout.split(&shape)?[1])?;
        Ok(Self { shape, layout, nse, dim })
    }
}

/// The result's shape, and `dim` counted from the start.
fn joined_shape(inputs: &[&[usize]], dim: isize) -> Result<(Vec<usize>, usize)> {
    ensure!(!inputs.is_empty(), "there are no inputs to concatenate");
    let first = inputs[0];
    let rank = first.len() as isize;
    ensure!((-rank..rank).contains(&dim), "input 0 has shape {first:?}, and so no dimension {dim}");
    let dim = dim.rem_euclid(rank) as usize;
    let mut shape = first.to_vec();
    for (input, other) in inputs.iter().enumerate().skip(1) {
        ensure!(
            other.len() == first.len()
                && (0..first.len()).all(|at| at == dim || other[at] == first[at]),
            "input {input} has shape {other:?}, which differs from {first:?} outside dimension {dim}"
        );
        let size = shape[dim].checked_add(other[dim]);
        shape[dim] =
            size.ok_or_else(|| Error::Invalid(format!("the size of dimension {dim} overflows")))?;
    }
    Ok((shape, dim))
}
