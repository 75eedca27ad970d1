//! Allocation and copies. These use the raw calls, as cudarc's own do not take every element type.

use cudarc::driver::sys::{self, CUdeviceptr, CUmemPool_attribute as PoolAttribute, CUresult};
use cudarc::driver::{CudaContext, CudaSlice, DriverError, result};

use super::{Gpu, failed};
use crate::error::ensure;
use crate::{Buffer, Element, Error, Result};

impl Gpu {
    /// The bytes of device memory that can still be allocated.
    pub fn free_memory(&self) -> Result<usize> {
        let (free, _) = self.context().mem_get_info()?;
        let [reserved, used] = self.pooled_memory()?;
        Ok(free + reserved.saturating_sub(used))
    }

    /// The bytes of this process's live slices, or 0 on a card with no memory pool.
    #[doc(hidden)]
    pub fn used_memory(&self) -> Result<usize> {
        self.synchronize()?;
        Ok(self.pooled_memory()?[1])
    }

    /// Waits for all queued work, and gives the memory of dropped slices back to the card.
    ///
    /// Until then it is kept for later slices, and no other process can have it.
    pub fn release_memory(&self) -> Result<()> {
        self.synchronize()?;
        let Some(pool) = pool(self.context())? else { return Ok(()) };
        // SAFETY: the pool is live, and keeps what is in use.
        Ok(unsafe { sys::cuMemPoolTrimTo(pool, 0) }.result()?)
    }

    /// The bytes that the pool has, and those of them that are in use.
    fn pooled_memory(&self) -> Result<[usize; 2]> {
        let Some(pool) = pool(self.context())? else { return Ok([0; 2]) };
        let bytes = |attribute| {
            let mut bytes = 0_u64;
            // SAFETY: both attributes are 64-bit counts.
            unsafe { sys::cuMemPoolGetAttribute(pool, attribute, (&raw mut bytes).cast()) }
                .result()
                .map(|()| bytes as usize)
        };
        let reserved = bytes(PoolAttribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?;
        Ok([reserved, bytes(PoolAttribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?])
    }

    /// `len` zeros on the device.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<CudaSlice<T>> {
        let mut slice = self.allocate(len)?;
        self.fill_zeros(&mut slice)?;
        Ok(slice)
    }

    /// Queues setting every element to zero.
    pub fn fill_zeros<T: Element>(&self, slice: &mut CudaSlice<T>) -> Result<()> {
        let bytes = slice.num_bytes();
        let target = self.write(slice)?;
        if bytes > 0 {
            // SAFETY: the range is the slice, and zero bytes are a valid element.
            unsafe { result::memset_d8_async(target.address, 0, bytes, self.bind()?) }?;
        }
        Ok(())
    }

    /// A copy of `source` on the device.
    pub fn upload<T: Element>(&self, source: &[T]) -> Result<CudaSlice<T>> {
        let mut slice = self.allocate(source.len())?;
        self.upload_into(source, &mut slice)?;
        Ok(slice)
    }

    /// Overwrites a device slice of the same length, and waits until that is done.
    pub fn upload_into<T: Element>(&self, source: &[T], target: &mut CudaSlice<T>) -> Result<()> {
        check_lengths(source.len(), target.len())?;
        let target = self.write(target)?;
        if !source.is_empty() {
            // SAFETY: the lengths are equal, and `source` outlives the wait below.
            unsafe { result::memcpy_htod_async(target.address, source, self.bind()?) }?;
        }
        self.synchronize()
    }

    /// Waits for all queued work, and copies a device slice to the host.
    ///
    /// # Errors
    /// If that work failed, or a kernel left a `bool` that is neither 0 nor 1.
    pub fn download<T: Element>(&self, source: &CudaSlice<T>) -> Result<Buffer<T>> {
        let loan = self.read(source)?;
        let mut bytes = Buffer::<u8>::zeros(source.num_bytes());
        self.synchronize()?;
        if !source.is_empty() {
            // SAFETY: the sizes are equal, and `bytes` outlives the wait.
            unsafe { result::memcpy_dtoh_async(&mut bytes, loan.address, self.bind()?) }?;
            self.synchronize()?;
        }
        bytes.reinterpret().ok_or_else(|| {
            Error::Invalid(format!("device memory holds bytes that are no valid {}", T::DTYPE))
        })
    }

    /// Queues a copy between device slices of the same length.
    pub fn copy<T: Element>(&self, source: &CudaSlice<T>, target: &mut CudaSlice<T>) -> Result<()> {
        check_lengths(source.len(), target.len())?;
        let (from, to, bytes) = (self.read(source)?, self.write(target)?, source.num_bytes());
        if bytes > 0 {
            // SAFETY: the slices are distinct and equally long.
            unsafe { result::memcpy_dtod_async(to.address, from.address, bytes, self.bind()?) }?;
        }
        Ok(())
    }

    /// Waits for our stream, and reads the first element of a slice that a kernel has counted into.
    pub(crate) fn read_count(&self, counter: &CudaSlice<u32>) -> Result<usize> {
        assert!(!counter.is_empty());
        let (loan, mut count) = (self.read(counter)?, [0_u32]);
        // SAFETY: the slice has an element, and `count` outlives the wait.
        unsafe { result::memcpy_dtoh_async(&mut count, loan.address, self.bind()?) }?;
        self.stream().synchronize().map_err(|error| failed("work on the GPU failed", error))?;
        Ok(count[0] as usize)
    }

    /// The first `len` elements of a slice from [`allocate`](Self::allocate). It keeps all its memory.
    pub(crate) fn truncate<T>(&self, slice: CudaSlice<T>, len: usize) -> CudaSlice<T> {
        assert!(len <= slice.len());
        // SAFETY: the allocation starts with these elements, and has no other owner.
        unsafe { self.stream().upgrade_device_ptr(slice.leak(), len) }
    }

    /// A slice with arbitrary contents, which is safe as `download` checks what it reads.
    pub(crate) fn allocate<T: Element>(&self, len: usize) -> Result<CudaSlice<T>> {
        let address = self.allocate_bytes(len as u128 * size_of::<T>() as u128)?;
        // SAFETY: the allocation has room for `len` elements, and no other owner.
        Ok(unsafe { self.stream().upgrade_device_ptr(address, len) })
    }

    fn allocate_bytes(&self, bytes: u128) -> Result<CUdeviceptr> {
        let out_of_memory = || {
            let free = self.free_memory().map(|free| format!(", with {free} free"));
            Error::Cuda(format!(
                "out of memory on cuda:{}: cannot allocate {bytes} bytes{}",
                self.ordinal(),
                free.unwrap_or_default()
            ))
        };
        // The driver refuses a size of 0.
        let size = isize::try_from(bytes.max(1)).map_err(|_| out_of_memory())?.unsigned_abs();
        // SAFETY: the memory is taken as plain bytes.
        match unsafe { self.stream().alloc::<u8>(size) } {
            Ok(slice) => Ok(slice.leak()),
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Err(out_of_memory()),
            Err(error) => Err(failed(format_args!("cannot allocate {bytes} bytes"), error)),
        }
    }

    /// Makes the device current on this thread, as raw calls need, and returns the raw stream.
    pub(crate) fn bind(&self) -> Result<sys::CUstream> {
        self.context().bind_to_thread()?;
        Ok(self.stream().cu_stream())
    }
}

fn check_lengths(source: usize, target: usize) -> Result<()> {
    ensure!(source == target, "cannot copy {source} elements into {target}");
    Ok(())
}

fn pool(context: &CudaContext) -> Result<Option<sys::CUmemoryPool>, DriverError> {
    if !context.has_async_alloc() {
        return Ok(None);
    }
    let mut pool = std::ptr::null_mut();
    // SAFETY: the device is open and has pools.
    unsafe { sys::cuDeviceGetDefaultMemPool(&mut pool, context.cu_device()) }.result()?;
    Ok(Some(pool))
}

/// By default the pool gives its memory back at every wait, so each timed allocation would map pages.
pub(super) fn keep_freed_memory(context: &CudaContext) -> Result<(), DriverError> {
    let Some(pool) = pool(context)? else { return Ok(()) };
    let (attribute, mut bytes) = (PoolAttribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
    // SAFETY: the attribute is a 64-bit count.
    unsafe { sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut bytes).cast()) }.result()
}
