//! The sparse formats in a GPU's memory. Each has the layout and the invariants of its host form.

use cudarc::driver::CudaSlice;

use super::Gpu;
use super::loan::Loan;
use crate::memory::sealed::Sealed;
use crate::sparse::{Bcoo, Bcsr, Coo, Csr, Index, Layout};
use crate::tensor::check_dense_len;
use crate::{Element, Memory, Result};

impl Sealed for Gpu {}

impl Memory for Gpu {
    type Elements<T: Element> = CudaSlice<T>;
    type Buffer<T: Element> = CudaSlice<T>;

    fn len<T: Element>(buffer: &CudaSlice<T>) -> usize {
        buffer.len()
    }

    fn elements<T: Element>(buffer: &CudaSlice<T>) -> &CudaSlice<T> {
        buffer
    }

    fn elements_mut<T: Element>(buffer: &mut CudaSlice<T>) -> &mut CudaSlice<T> {
        buffer
    }
}

/// `new` lists the arguments of the host's constructor that come before the buffers.
macro_rules! on_gpu {
    ($alias:ident = $format:ident { $($field:ident),+; $($buffer:ident: $type:ident),+ }, new(|$x:ident| $($argument:expr),+)) => {
        #[doc = concat!("A [`", stringify!($format), "`] on a GPU.")]
        pub type $alias<T, I = u32> = $format<T, I, Gpu>;

        impl<T: Element, I: Index> $format<T, I, Gpu> {
            /// A copy of a host tensor.
            pub fn upload(gpu: &Gpu, host: &$format<T, I>) -> Result<Self> {
                Ok(Self { $($field: host.$field.to_owned(),)+ $($buffer: gpu.upload(&host.$buffer)?,)+ })
            }

            /// A tensor like `host` over these buffers.
            ///
            /// # Safety
            /// They hold what those of `host` do.
            #[doc(hidden)]
            pub unsafe fn over(host: &$format<T, I>, $($buffer: CudaSlice<$type>),+) -> Self {
                Self { $($field: host.$field.to_owned(),)+ $($buffer,)+ }
            }

            #[doc(hidden)]
            pub fn into_buffers(self) -> ($(CudaSlice<$type>),+) {
                ($(self.$buffer),+)
            }

            /// A copy on the host. It is validated, as a kernel may have changed the buffers.
            pub fn download(&self, gpu: &Gpu) -> Result<$format<T, I>> {
                let $x = self;
                $format::new($($argument,)+ $(gpu.download(&self.$buffer)?),+)
            }
        }
    };
}

on_gpu! { CudaCoo = Coo { shape, sparse_dim, nnz, coalesced; indices: I, values: T }, new(|x| &x.shape, x.sparse_dim) }
on_gpu! { CudaCsr = Csr { shape, coalesced; indptr: I, indices: I, values: T }, new(|x| x.shape) }
on_gpu! { CudaBcoo = Bcoo { shape, layout, nse; indices: I, values: T }, new(|x| &x.shape, x.layout, x.nse) }
on_gpu! { CudaBcsr = Bcsr { shape, layout, nse; indptr: I, indices: I, values: T }, new(|x| &x.shape, x.layout, x.nse) }

/// A sparse tensor on a GPU, in any format.
pub trait CudaSparse<T: Element> {
    /// The type of its indices.
    type Index: Index;

    #[doc(hidden)]
    fn lend<'a>(&'a self, gpu: &'a Gpu) -> Result<Lent<'a>>;
}

/// Any format as a batched one, with its buffers lent to work that reads them.
pub struct Lent<'a> {
    pub(crate) shape: &'a [usize],
    pub(crate) layout: Layout,
    pub(crate) nse: usize,
    /// If there is one, `indices` lacks the first sparse dimension.
    pub(crate) indptr: Option<Loan<'a>>,
    pub(crate) indices: Loan<'a>,
    /// From one entry's indices to the next's, and from one dimension's to the next's.
    pub(crate) index_strides: [usize; 2],
    pub(crate) values: Loan<'a>,
}

macro_rules! lend {
    ($($alias:ident: |$x:ident| $layout:expr, $nse:expr, $indptr:expr, $strides:expr;)+) => {$(
        impl<T: Element, I: Index> CudaSparse<T> for $alias<T, I> {
            type Index = I;

            fn lend<'a>(&'a self, gpu: &'a Gpu) -> Result<Lent<'a>> {
                let $x = self;
                let (layout, nse, indptr): (_, _, Option<&CudaSlice<I>>) = ($layout, $nse, $indptr);
                // `values_mut` lets a caller swap the values.
                let [batch, _, dense] = layout.split(&self.shape)?;
                check_dense_len("the values", self.values.len(), &[batch, &[nse], dense].concat())?;
                Ok(Lent {
                    shape: &self.shape,
                    layout,
                    nse,
                    indptr: indptr.map(|indptr| gpu.read(indptr)).transpose()?,
                    indices: gpu.read(&self.indices)?,
                    index_strides: $strides,
                    values: gpu.read(&self.values)?,
                })
            }
        }
    )+};
}
lend! {
    CudaCoo: |x| Layout::new(0, x.sparse_dim, x.shape.len() - x.sparse_dim), x.nnz, None, [1, x.nnz];
    CudaCsr: |x| Layout::new(0, 2, 0), x.nnz(), Some(&x.indptr), [1, 0];
    CudaBcoo: |x| x.layout, x.nse, None, [x.layout.n_sparse, 1];
    CudaBcsr: |x| x.layout, x.nse, Some(&x.indptr), [1, 0];
}
