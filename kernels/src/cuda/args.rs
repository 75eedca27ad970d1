//! Kernel arguments.

use bytemuck::NoUninit;
use cudarc::driver::{CudaSlice, CudaView, CudaViewMut};

use super::{CudaTensor, Gpu};
use crate::{Element, Result};

/// The most arguments that a launch takes.
pub(super) const MAX_ARGS: usize = 16;

mod sealed {
    /// An argument as the driver takes it.
    pub enum Raw<'a> {
        Slice(crate::cuda::loan::Loan<'a>),
        Value(&'a [u8]),
    }
}
pub(super) use sealed::Raw;

impl Raw<'_> {
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Slice(loan) => bytemuck::bytes_of(&loan.address),
            Self::Value(bytes) => bytes,
        }
    }
}

/// One argument of a kernel: an [`Element`] or a [`ByValue`], or for a pointer, a reference to a
/// device slice, view or tensor.
pub trait KernelArg {
    #[doc(hidden)]
    fn raw<'a>(&'a mut self, gpu: &'a Gpu) -> Result<Raw<'a>>;
}

/// Passes a slice's elements by value, as one struct parameter of the same layout.
#[derive(Debug, Clone, Copy)]
pub struct ByValue<'a, T: NoUninit>(pub &'a [T]);

impl<T: NoUninit> KernelArg for ByValue<'_, T> {
    fn raw<'a>(&'a mut self, _: &'a Gpu) -> Result<Raw<'a>> {
        Ok(Raw::Value(bytemuck::cast_slice(self.0)))
    }
}

impl<T: Element> KernelArg for T {
    fn raw<'a>(&'a mut self, _: &'a Gpu) -> Result<Raw<'a>> {
        Ok(Raw::Value(bytemuck::bytes_of(self)))
    }
}

macro_rules! pointers {
    ($bound:ident: $($type:ty => |$gpu:ident, $this:ident| $loan:expr;)+) => {$(
        impl<T: $bound> KernelArg for $type {
            fn raw<'a>(&'a mut self, $gpu: &'a Gpu) -> Result<Raw<'a>> {
                let $this = self;
                $loan.map(Raw::Slice)
            }
        }
    )+};
}
pointers! {
    Copy:
    &CudaSlice<T> => |gpu, slice| gpu.read(*slice);
    &mut CudaSlice<T> => |gpu, slice| gpu.write(*slice);
    &CudaView<'_, T> => |gpu, view| gpu.read(*view);
    &mut CudaView<'_, T> => |gpu, view| gpu.read(*view);
    &CudaViewMut<'_, T> => |gpu, view| gpu.read(*view);
    &mut CudaViewMut<'_, T> => |gpu, view| gpu.write(*view);
}
pointers! {
    Element:
    &CudaTensor<T> => |gpu, tensor| gpu.read(tensor.data());
    &mut CudaTensor<T> => |gpu, tensor| gpu.write(tensor.data_mut());
}

/// All arguments of a kernel: a tuple of up to 16 [`KernelArg`]s.
pub trait KernelArgs {
    #[doc(hidden)]
    fn raw<'a>(&'a mut self, gpu: &'a Gpu) -> Result<impl AsRef<[Raw<'a>]>>;
}

impl KernelArgs for () {
    fn raw<'a>(&'a mut self, _: &'a Gpu) -> Result<impl AsRef<[Raw<'a>]>> {
        Ok([])
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: KernelArg, $($rest: KernelArg),*> KernelArgs for ($first, $($rest,)*) {
            #[expect(non_snake_case, reason = "each value is named after its type")]
            fn raw<'a>(&'a mut self, gpu: &'a Gpu) -> Result<impl AsRef<[Raw<'a>]>> {
                let ($first, $($rest,)*) = self;
                Ok([$first.raw(gpu)?, $($rest.raw(gpu)?),*])
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H I J K L M N O P);
