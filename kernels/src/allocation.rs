//! Allocating the results and the scratch space of ops.

use crate::error::ensure;
use crate::{Buffer, Element, Result, element_count};

/// An allocator serves this many elements from memory that it keeps.
const SMALL: usize = 1 << 14;

/// Zeros for the shape made of `parts`. A sparse shape is often too large to fill, so that is an error.
pub(crate) fn zeros<T: Element>(parts: &[&[usize]]) -> Result<Buffer<T>> {
    if let [&[count @ ..SMALL]] = *parts {
        return Ok(Buffer::zeros(count));
    }
    let shape = parts.concat();
    let count = element_count(&shape)?;
    ensure!(can_allocate::<T>(count), "there is no memory for {} of shape {shape:?}", T::DTYPE);
    Ok(Buffer::zeros(count))
}

/// Takes and frees an untouched block.
fn can_allocate<T>(len: usize) -> bool {
    std::hint::black_box(&mut Vec::<T>::new()).try_reserve_exact(len).is_ok()
}

/// Shows the allocator the total size of the buffers that an op is about to make.
///
/// glibc returns free memory to the system beyond twice the largest block that it has seen freed.
/// An op with several equal buffers would fault all their pages in again at every call.
#[inline]
pub(crate) fn announce_bytes(total: usize) {
    if total >= SMALL {
        can_allocate::<u8>(total);
    }
}
