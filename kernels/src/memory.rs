//! Where a sparse tensor's buffers live.

use crate::{Buffer, Element};

/// The memory of the [`Host`] or of a [`Gpu`](crate::cuda::Gpu).
pub trait Memory: sealed::Sealed {
    /// A run of elements: `[T]` or `CudaSlice<T>`.
    type Elements<T: Element>: ?Sized;
    /// The type that owns one.
    type Buffer<T: Element>;

    #[doc(hidden)]
    fn len<T: Element>(buffer: &Self::Buffer<T>) -> usize;
    #[doc(hidden)]
    fn elements<T: Element>(buffer: &Self::Buffer<T>) -> &Self::Elements<T>;
    #[doc(hidden)]
    fn elements_mut<T: Element>(buffer: &mut Self::Buffer<T>) -> &mut Self::Elements<T>;
}

pub(crate) mod sealed {
    pub trait Sealed {}
}

/// The CPU and its memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Host;

impl sealed::Sealed for Host {}

impl Memory for Host {
    type Elements<T: Element> = [T];
    type Buffer<T: Element> = Buffer<T>;

    #[inline]
    fn len<T: Element>(buffer: &Buffer<T>) -> usize {
        buffer.len()
    }

    #[inline]
    fn elements<T: Element>(buffer: &Buffer<T>) -> &[T] {
        buffer
    }

    #[inline]
    fn elements_mut<T: Element>(buffer: &mut Buffer<T>) -> &mut [T] {
        buffer
    }
}
