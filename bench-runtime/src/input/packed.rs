//! The arguments that `#[packed]` makes, on the host and on the GPU.

use std::marker::PhantomData;

use opbench_kernels::DType;
use opbench_kernels::cuda::CudaSlice;

use super::arg::{Arg, Form, Slot};
use super::packing::{Blocks, Packing};
use super::source::{Input, Origin, Source};
use super::window::{self, address};
use crate::base::{Result, gpu};
use crate::tensor::{Array, Data, Output, Part};

/// Stands for the argument's type, which no trait can tell from a slice of elements.
pub struct Packed<A>(PhantomData<A>);

impl Input for Blocks {
    const ORIGIN: Origin<Self> = Origin::BUILT_IN;

    fn build(source: &Source<'_>) -> Result<Self> {
        let blocks = source.packed()?;
        let Some(passing) = source.passing else { return Ok(blocks) };
        let poison = source.is_out.then(|| blocks.bytes.clone());
        let array = Array::new(&[blocks.bytes.len()], blocks.bytes);
        let shift = source.variation.placement.shift(passing.position) * blocks.packing.block_bytes;
        let bytes = source.place(|placer| {
            let array = placer.shifted(array, shift);
            placer.holds_blocks(blocks.packing.block_bytes, poison);
            array.bytes
        });
        Ok(Self { bytes: bytes.expect("it is passed"), ..blocks })
    }

    fn restore(&mut self, original: &Self) -> Result<()> {
        self.bytes.copy_from_slice(&original.bytes);
        Ok(())
    }

    fn buffer(&self) -> Option<(usize, usize)> {
        Some((self.bytes.as_ptr().addr(), self.bytes.len()))
    }
}

impl Output for Blocks {
    fn to_data(&self) -> Result<Data> {
        Ok(Part::Dense(self.unpacked()?).into())
    }
}

struct GpuBlocks<B> {
    packing: Packing,
    shape: Vec<usize>,
    slice: CudaSlice<B>,
}

impl<B> GpuBlocks<B> {
    fn with_bytes<T>(&self, work: impl FnOnce(&mut CudaSlice<u8>) -> Result<T>) -> Result<T> {
        let gpu = gpu::get()?;
        gpu.synchronize()?;
        // SAFETY: these are the slice's own bytes. The second slice is leaked, so it frees nothing.
        let mut bytes = unsafe {
            gpu.stream().upgrade_device_ptr(address(&self.slice) as u64, self.slice.num_bytes())
        };
        let outcome = work(&mut bytes);
        bytes.leak();
        outcome
    }
}

impl<B: 'static> Input for GpuBlocks<B> {
    const ON_GPU: bool = true;
    const ORIGIN: Origin<Self> = Origin::BUILT_IN.disposing(|it: Self| window::close(it.slice));

    fn build(source: &Source<'_>) -> Result<Self> {
        let blocks = source.packed()?;
        blocks.check_type::<B>()?;
        // SAFETY: the bytes are those of blocks of this type.
        let slice = unsafe {
            let placed = source.place(|placer| placer.upload_bytes(&blocks.bytes, DType::U8));
            placed.unwrap_or_else(|| {
                Ok(window::open(gpu::get()?.upload(&blocks.bytes)?, 0, blocks.count()))
            })?
        };
        let poison = source.is_out.then(|| blocks.bytes.clone());
        source.place(|placer| placer.holds_blocks(size_of::<B>(), poison));
        Ok(Self { packing: blocks.packing, shape: blocks.shape, slice })
    }

    fn restore(&mut self, original: &Self) -> Result<()> {
        self.with_bytes(|to| original.with_bytes(|from| gpu::get()?.copy(from, to)))
    }

    fn buffer(&self) -> Option<(usize, usize)> {
        Some((address(&self.slice), self.slice.num_bytes()))
    }
}

impl<B> Output for GpuBlocks<B> {
    fn to_data(&self) -> Result<Data> {
        let bytes = self.with_bytes(|bytes| gpu::get()?.download(bytes))?;
        // Only unsafe code can have written anything else than blocks there.
        Blocks { packing: self.packing, shape: self.shape.clone(), bytes: bytes[..].into() }
            .to_data()
    }
}

macro_rules! packed {
    ($($type:ty => $at:ty, $form:expr, |$slot:ident| $take:expr;)+) => {$(
        impl<B: 'static> Arg for Packed<$type> {
            const FORM: Form = Form { holds_blocks: true, ..$form };
            type At<'a> = $at;

            fn take($slot: Slot<'_>) -> Result<Self::At<'_>> {
                $take
            }
        }
    )+};
}

packed! {
    &[B] => &'a [B], Form::shared::<Blocks>(0), |slot| slot.shared::<Blocks>().as_slice();
    &mut [B] => &'a mut [B], Form::exclusive::<Blocks>(), |slot| slot.exclusive::<Blocks>().as_mut_slice();
    &CudaSlice<B> => &'a CudaSlice<B>, Form::shared::<GpuBlocks<B>>(0), |slot| Ok(&slot.shared::<GpuBlocks<B>>().slice);
    &mut CudaSlice<B> => &'a mut CudaSlice<B>, Form::exclusive::<GpuBlocks<B>>(), |slot| Ok(&mut slot.exclusive::<GpuBlocks<B>>().slice);
}

impl Form {
    /// For blocks, and for values that are rounded as if they had been packed.
    pub const fn with_packing(self, packing: Packing) -> Self {
        let dtype = if self.holds_blocks { Some(packing.dtype) } else { self.dtype };
        Self { packing: Some(packing), dtype, ..self }
    }
}
