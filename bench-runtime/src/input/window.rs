//! Device slices that start inside a larger allocation, so that they can have a margin in front, or be misaligned.
//!
//! A slice frees the address at which it starts, and the driver refuses that for a window. So a window is [closed](close)
//! and never dropped. If a function drops one all the same, its allocation stays until the process ends.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use opbench_kernels::cuda::CudaSlice;
use opbench_kernels::cuda::cudarc::driver::DevicePtr;

pub(super) fn address<T>(slice: &CudaSlice<T>) -> usize {
    slice.device_ptr(slice.stream()).0 as usize
}

/// The allocation of each window, by the window's address.
fn allocations() -> MutexGuard<'static, BTreeMap<usize, CudaSlice<u8>>> {
    static ALL: Mutex<BTreeMap<usize, CudaSlice<u8>>> = Mutex::new(BTreeMap::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The slice of `len` elements that starts `offset` bytes into `whole`. With an offset of 0 it owns all that, and is no window.
///
/// # Safety
/// Valid elements lie there.
pub(super) unsafe fn open<T>(whole: CudaSlice<u8>, offset: usize, len: usize) -> CudaSlice<T> {
    let (start, stream) = (address(&whole) + offset, whole.stream().clone());
    if offset == 0 {
        whole.leak();
    } else {
        allocations().insert(start, whole);
    }
    // SAFETY: the caller's promise. The memory stays until the slice is closed.
    unsafe { stream.upgrade_device_ptr(start as u64, len) }
}

/// Frees any slice.
pub(super) fn close<T>(slice: CudaSlice<T>) {
    if let Some(whole) = allocations().remove(&address(&slice)) {
        // This orders the work on other streams before the free.
        slice.leak();
        drop(whole);
    }
}
