//! The input types that live on the GPU. Each is built on the host, so its values are the same there.

use opbench_kernels::cuda::{CudaSlice, CudaTensor, Gpu};
use opbench_kernels::sparse::{Bcoo, Bcsr, Coo, Csr, Index};
use opbench_kernels::{Buffer, DType, Element};

use super::owned::Owned;
use super::source::{Input, Origin, Source, Strides};
use super::window::{address, close};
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
    const ORIGIN: Origin<Self> = Origin::BUILT_IN.disposing(close);

    fn build(source: &Source<'_>) -> Result<Self> {
        upload(source, &source.build::<Buffer<T>>()?)
    }

    fn restore(&mut self, original: &Self) -> Result<()> {
        gpu::get()?.copy(original, self)
    }

    fn buffer(&self) -> Option<(usize, usize)> {
        Some((address(self), self.num_bytes()))
    }
}

fn upload<T: Element>(source: &Source<'_>, values: &[T]) -> Result<CudaSlice<T>> {
    source.place(|placer| placer.upload(values)).unwrap_or_else(|| gpu::get()?.upload(values))
}

impl<T: Element> Output for CudaSlice<T> {
    fn to_data(&self) -> Result<Data> {
        gpu::get()?.download(self)?.to_data()
    }
}

impl<T: Element> Input for CudaTensor<T> {
    const ON_GPU: bool = true;
    const DTYPE: Option<DType> = Some(T::DTYPE);
    const ORIGIN: Origin<Self> = Origin::BUILT_IN.disposing(|it: Self| close(it.into_data()));

    /// Device tensors are row-major, whatever strides the attribute asks for.
    fn build(source: &Source<'_>) -> Result<Self> {
        let (array, recipe) = Source { passing: None, ..*source }.dense(T::DTYPE, Strides::None)?;
        Self::new(recipe.full_shape(), upload(source, &recipe.flat(array)?.into_buffer())?)
    }

    fn restore(&mut self, original: &Self) -> Result<()> {
        if self.shape() != original.shape() {
            *self = Self::zeros(gpu::get()?, original.shape())?;
        }
        self.data_mut().restore(original.data())
    }

    fn buffer(&self) -> Option<(usize, usize)> {
        self.data().buffer()
    }
}

impl<T: Element> Output for CudaTensor<T> {
    fn to_data(&self) -> Result<Data> {
        self.download(gpu::get()?)?.to_data()
    }
}

macro_rules! sparse {
    ($($format:ident: $($buffer:ident),+;)+) => {$(
        impl<T: Element, I: Index> Input for $format<T, I, Gpu> {
            const ON_GPU: bool = true;
            const DTYPE: Option<DType> = Some(T::DTYPE);
            const ORIGIN: Origin<Self> = Origin::BUILT_IN.disposing(|it: Self| {
                let ($($buffer),+) = it.into_buffers();
                $(close($buffer);)+
            });

            fn build(source: &Source<'_>) -> Result<Self> {
                let host: $format<T, I> = source.build()?;
                if !source.is_shared() {
                    return Self::upload(gpu::get()?, &host);
                }
                $(
                    let $buffer = Owned::new(upload(source, host.$buffer())?);
                    source.place(|placer| placer.label_last(concat!(".", stringify!($buffer))));
                )+
                // SAFETY: they are copies of its buffers.
                Ok(unsafe { Self::over(&host, $($buffer.into_inner()),+) })
            }

            fn restore(&mut self, original: &Self) -> Result<()> {
                let gpu = gpu::get()?;
                *self = Self::upload(gpu, &original.download(gpu)?)?;
                Ok(())
            }
        }

        impl<T: Element, I: Index> Output for $format<T, I, Gpu> {
            fn to_data(&self) -> Result<Data> {
                self.download(gpu::get()?)?.to_data()
            }
        }
    )+};
}

sparse! {
    Coo: indices, values;
    Csr: indptr, indices, values;
    Bcoo: indices, values;
    Bcsr: indptr, indices, values;
}
