//! The sparse formats in a GPU's memory. Each has the layout and the invariants of its host form.

use cudarc::driver::CudaSlice;

use super::Gpu;
use crate::memory::sealed::Sealed;
use crate::sparse::{Bcoo, Bcsr, Coo, Csr, Index};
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
    ($alias:ident = $format:ident { $($field:ident),+; $($buffer:ident),+ }, new(|$x:ident| $($argument:expr),+)) => {
        #[doc = concat!("A [`", stringify!($format), "`] on a GPU.")]
        pub type $alias<T, I = u32> = $format<T, I, Gpu>;

        impl<T: Element, I: Index> $format<T, I, Gpu> {
            /// A copy of a host tensor.
            pub fn upload(gpu: &Gpu, host: &$format<T, I>) -> Result<Self> {
                Ok(Self { $($field: host.$field.to_owned(),)+ $($buffer: gpu.upload(&host.$buffer)?,)+ })
            }

            /// A copy on the host. It is validated, as a kernel may have changed the buffers.
            pub fn download(&self, gpu: &Gpu) -> Result<$format<T, I>> {
                let $x = self;
                $format::new($($argument,)+ $(gpu.download(&self.$buffer)?),+)
            }
        }
    };
}

on_gpu! { CudaCoo = Coo { shape, sparse_dim, nnz, coalesced; indices, values }, new(|x| &x.shape, x.sparse_dim) }
on_gpu! { CudaCsr = Csr { shape, coalesced; indptr, indices, values }, new(|x| x.shape) }
on_gpu! { CudaBcoo = Bcoo { shape, layout, nse; indices, values }, new(|x| &x.shape, x.layout, x.nse) }
on_gpu! { CudaBcsr = Bcsr { shape, layout, nse; indptr, indices, values }, new(|x| &x.shape, x.layout, x.nse) }
