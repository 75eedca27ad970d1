//! The conversions that every format has.

use super::entries::ravel;
use super::index::{self, Index};
use super::{Bcoo, Bcsr, Coo, Csr, Entries, SparseTensor};
use crate::allocation::zeros;
use crate::arithmetic::{add_to, cast_buffer};
use crate::error::ensure;
use crate::{Buffer, Element, Result, Tensor};

/// The dense form in row-major order, summed in `S`.
pub(crate) fn densify<S: Element, T: Element>(x: &impl SparseTensor<T>) -> Result<Buffer<S>> {
    let mut dense = zeros(&[x.shape()])?;
    let block: usize = x.shape()[x.addressed_dims()..].iter().product();
    x.for_each_entry(|entry, at| {
        let start = ravel(at.iter().copied(), x.shape()) * block;
        add_to(&mut dense[start..], &x.values()[entry * block..][..block]);
    });
    Ok(dense)
}

macro_rules! shared_conversions {
    ($format:ident { $($kept:ident),* }, indices { $($indices:ident),+ }, |$x:ident| $sizes:expr) => {
        impl<T: Element, I: Index> $format<T, I> {
            /// The dense form, with duplicates added up.
            pub fn to_dense(&self) -> Result<Tensor<T>> {
                Tensor::new(&self.shape, cast_buffer(densify::<T::Accumulator, T>(self)?))
            }

            /// The same tensor with another type of index.
            pub fn to_index<J: Index>(&self) -> Result<$format<T, J>> {
                let $x = self;
                index::check_fits::<J>(&$sizes)?;
                Ok($format {
                    shape: self.shape.to_owned(),
                    values: self.values.clone(),
                    $($indices: index::convert(&self.$indices),)+
                    $($kept: self.$kept,)*
                })
            }

            /// The same structure with as many other values, of any type.
            pub fn with_values<U: Element>(
                &self,
                values: impl Into<Buffer<U>>,
            ) -> Result<$format<U, I>> {
                let (values, stored) = (values.into(), self.values.len());
                ensure!(values.len() == stored, "{} values cannot replace {stored}", values.len());
                Ok($format {
                    shape: self.shape.to_owned(),
                    values,
                    $($indices: self.$indices.clone(),)+
                    $($kept: self.$kept,)*
                })
            }
        }
    };
}
shared_conversions!(Coo { sparse_dim, nnz, coalesced }, indices { indices }, |x| x.shape
    [..x.sparse_dim]);
shared_conversions!(Csr { coalesced }, indices { indptr, indices }, |x| [
    x.rows(),
    x.cols(),
    x.nnz()
]);
shared_conversions!(Bcoo { layout, nse }, indices { indices }, |x| x.shape
    [x.layout.n_batch..x.addressed_dims()]);
shared_conversions!(Bcsr { layout, nse }, indices { indptr, indices }, |x| [
    &x.shape[x.layout.n_batch..x.addressed_dims()],
    &[x.nse]
]
.concat());
