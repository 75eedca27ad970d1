//! Using a slice on a [`Gpu`]'s stream, whichever stream it belongs to.
//!
//! A slice is freed on its own stream, and cudarc orders its uses by events on that stream. So work on ours
//! must start after what that stream has queued, and that stream must then wait for the work.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};

use super::Gpu;
use crate::Result;
use crate::error::ensure;

/// Where a slice starts. Work on the slice must be queued before this is dropped.
pub struct Loan<'a> {
    pub(crate) address: CUdeviceptr,
    // The fields are dropped in this order, so cudarc's event comes after the work.
    _detour: Option<Detour<'a>>,
    _guard: SyncOnDrop<'a>,
}

/// Puts what is queued on `ours` while this lives into the order of `theirs`.
pub(crate) struct Detour<'a> {
    ours: &'a CudaStream,
    theirs: &'a CudaStream,
}

impl Drop for Detour<'_> {
    fn drop(&mut self) {
        // If this fails, waiting here is the only other way to keep the slice from being freed too soon.
        if self.theirs.join(self.ours).is_err() {
            let _ = self.ours.synchronize();
        }
    }
}

impl Gpu {
    /// Lends a slice to work that only reads it.
    pub(crate) fn read<'a, T>(&'a self, slice: &'a impl DevicePtr<T>) -> Result<Loan<'a>> {
        let stream = slice.stream();
        self.check_owner(stream)?;
        let (address, _guard) = slice.device_ptr(stream);
        Ok(Loan { address, _detour: self.detour(stream)?, _guard })
    }

    /// Lends a slice to work that may write it.
    pub(crate) fn write<'a, T>(&'a self, slice: &'a mut impl DevicePtrMut<T>) -> Result<Loan<'a>> {
        // SAFETY: the slice keeps its stream alive, and `device_ptr_mut` does not replace it.
        let stream = unsafe { &*Arc::as_ptr(slice.stream()) };
        self.check_owner(stream)?;
        let (address, _guard) = slice.device_ptr_mut(stream);
        Ok(Loan { address, _detour: self.detour(stream)?, _guard })
    }

    /// `None` for our own stream.
    pub(crate) fn detour<'a>(&'a self, theirs: &'a CudaStream) -> Result<Option<Detour<'a>>> {
        let ours = &**self.stream();
        if theirs.cu_stream() == ours.cu_stream() {
            return Ok(None);
        }
        ours.join(theirs)?;
        Ok(Some(Detour { ours, theirs }))
    }

    fn check_owner(&self, stream: &CudaStream) -> Result<()> {
        let (owner, ordinal) = (stream.context().ordinal(), self.ordinal());
        ensure!(owner == ordinal, "a slice on cuda:{owner} was passed to cuda:{ordinal}");
        let is_primary = stream.context().cu_ctx() == self.context().cu_ctx();
        ensure!(is_primary, "a slice is not in the primary context of cuda:{ordinal}");
        Ok(())
    }
}

/// Where a slice starts, for choosing a kernel by its alignment. Work needs a [`Loan`].
pub(crate) fn address_of<T>(slice: &impl DevicePtr<T>) -> CUdeviceptr {
    slice.device_ptr(slice.stream()).0
}
