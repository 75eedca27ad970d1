//! The input types that live on the GPU. Each is built on the host, so its values are the same there.

use opbench_kernels::cuda::{CudaBcoo, CudaBcsr, CudaCoo, CudaCsr, CudaSlice, CudaTensor, Gpu};
use opbench_kernels::sparse::Index;
use opbench_kernels::{Buffer, DType, Element, Tensor};

use super::source::{Input, Source};
use crate::base::{Result, gpu};
use crate::tensor::{Data, Output};

impl Input for Gpu {
    const ON_GPU: bool = true;

    fn build(_: &Source<'_>) -> Result<Self> {
        gpu::get().cloned()
    }
}

impl<T: Element> Input for CudaSlice<T> {
    const ON_GPU: bool = true;
    const DTYPE: Option<DType> = Some(T::DTYPE);

    fn build(source: &Source<'_>) -> Result<Self> {
        gpu::get()?.upload(&Buffer::build(source)?)
    }

    fn restore(&mut self, original: &Self) -> Result<()> {
        gpu::get()?.copy(original, self)
    }
}

impl<T: Element> Output for CudaSlice<T> {
    fn to_data(&self) -> Result<Data> {
        gpu::get()?.download(self)?.to_data()
    }
}

/// Device tensors are row-major, whatever strides the attribute asks for.
fn row_major<T: Element>(source: &Source<'_>) -> Result<Tensor<T>> {
    let (array, recipe) = source.dense(T::DTYPE, false)?;
    Tensor::new(recipe.full_shape(), recipe.flat(array)?.into_buffer())
}

macro_rules! tensors {
    ($([$($generics:tt)*] $type:ty, $host:expr;)+) => {$(
        impl<T: Element, $($generics)*> Input for $type {
            const ON_GPU: bool = true;
            const DTYPE: Option<DType> = Some(T::DTYPE);

            fn build(source: &Source<'_>) -> Result<Self> {
                Self::upload(gpu::get()?, &$host(source)?)
            }

            fn restore(&mut self, original: &Self) -> Result<()> {
                let gpu = gpu::get()?;
                *self = Self::upload(gpu, &original.download(gpu)?)?;
                Ok(())
            }
        }

        impl<T: Element, $($generics)*> Output for $type {
            fn to_data(&self) -> Result<Data> {
                self.download(gpu::get()?)?.to_data()
            }
        }
    )+};
}

tensors! {
    [] CudaTensor<T>, row_major;
    [I: Index] CudaCoo<T, I>, Source::build;
    [I: Index] CudaCsr<T, I>, Source::build;
    [I: Index] CudaBcoo<T, I>, Source::build;
    [I: Index] CudaBcsr<T, I>, Source::build;
}
