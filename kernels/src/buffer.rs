//! Aligned storage.

use std::alloc::{self, Layout};
use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

use crate::Element;

const CACHE_LINE: usize = 64;
/// From this size on, huge pages are asked for, as NumPy does.
#[cfg(target_os = "linux")]
const HUGE_PAGES_FROM: usize = 4 << 20;

/// A fixed-length slice on the heap that starts on a 64-byte boundary, or at a chosen offset from one.
pub struct Buffer<T> {
    start: NonNull<T>,
    len: usize,
    offset: usize,
    allocation: Owner,
}

enum Owner {
    Sole(#[expect(dead_code, reason = "it is held to be dropped")] Allocation),
    Joint(#[expect(dead_code, reason = "it is held to be dropped")] Arc<dyn Send + Sync>),
}

struct Allocation(NonNull<u8>, Layout);

// SAFETY: all that it does is to free its memory, which any thread may do.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the pointer came from the global allocator with this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}

// SAFETY: a buffer owns its elements, as a `Box<[T]>` does.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T: Element> Buffer<T> {
    /// `len` zeros.
    pub fn zeros(len: usize) -> Self {
        Self::zeros_at(0, len)
    }

    /// `len` zeros that start `offset` elements past a 64-byte boundary.
    pub fn zeros_at(offset: usize, len: usize) -> Self {
        // SAFETY: zero bytes are a valid element.
        unsafe { Self::allocate(offset, len, alloc::alloc_zeroed) }
    }

    /// `len` copies of a value. Zeros may be written by the allocator, before huge pages can be asked for.
    /// These never are.
    #[doc(hidden)]
    pub fn filled(len: usize, value: T) -> Self {
        // SAFETY: every element is written here.
        unsafe {
            let buffer = Self::allocate(0, len, alloc::alloc);
            (0..len).for_each(|at| buffer.start.add(at).write(value));
            buffer
        }
    }

    fn copy_at(offset: usize, source: &[T]) -> Self {
        // SAFETY: the new buffer is distinct from `source`, as long, and wholly written here.
        unsafe {
            let buffer = Self::allocate(offset, source.len(), alloc::alloc);
            buffer.start.as_ptr().copy_from_nonoverlapping(source.as_ptr(), source.len());
            buffer
        }
    }

    /// Keeps the first `len` elements. The memory is not given back.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Narrows the buffer to a range. The elements around it stay allocated until the buffer is dropped.
    #[doc(hidden)]
    pub fn into_window(self, range: std::ops::Range<usize>) -> Self {
        let len = self[range.clone()].len();
        // SAFETY: the line above has checked that the range lies in the buffer.
        let start = unsafe { self.start.add(range.start) };
        Self { start, len, offset: start.addr().get() % CACHE_LINE / size_of::<T>(), ..self }
    }

    /// Also returns a handle that keeps the memory allocated, whatever becomes of the buffer.
    #[doc(hidden)]
    pub fn with_keepalive(self) -> (Self, Arc<dyn Send + Sync>) {
        let keepalive: Arc<dyn Send + Sync> = Arc::new(self.allocation);
        (Self { allocation: Owner::Joint(keepalive.clone()), ..self }, keepalive)
    }

    /// The same memory as another element type, or `None` if its length, alignment or bits do not fit.
    #[doc(hidden)]
    pub fn reinterpret<U: Element>(self) -> Option<Buffer<U>> {
        let bytes: &[u8] = bytemuck::cast_slice(&self);
        let len = bytemuck::checked::try_cast_slice::<u8, U>(bytes).ok()?.len();
        let offset = self.offset * size_of::<T>() / size_of::<U>();
        Some(Buffer { start: self.start.cast(), len, offset, allocation: self.allocation })
    }
}

impl<T: Copy> Buffer<T> {
    /// # Safety
    /// The caller writes each element before it is read, unless `allocator` does.
    unsafe fn allocate(offset: usize, len: usize, allocator: unsafe fn(Layout) -> *mut u8) -> Self {
        // Aligning by hand lets zeroed memory come from calloc, which need not touch fresh pages.
        let layout = offset
            .checked_add(len)
            .and_then(|count| count.checked_mul(size_of::<T>())?.checked_add(CACHE_LINE))
            .and_then(|bytes| Layout::array::<u8>(bytes).ok())
            .expect("the buffer's size overflows");
        // SAFETY: the layout has at least `CACHE_LINE` bytes.
        let base = NonNull::new(unsafe { allocator(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        #[cfg(target_os = "linux")]
        if layout.size() >= HUGE_PAGES_FROM {
            let skip = base.align_offset(4096);
            // SAFETY: the range lies in the allocation, and this advice never changes its contents.
            unsafe {
                libc::madvise(
                    base.add(skip).as_ptr().cast(),
                    layout.size() - skip,
                    libc::MADV_HUGEPAGE,
                );
            }
        }
        // SAFETY: the layout has room for the padding, the offset and the elements.
        let start = unsafe { base.add(base.align_offset(CACHE_LINE)).cast::<T>().add(offset) };
        Self { start, len, offset, allocation: Owner::Sole(Allocation(base, layout)) }
    }
}

impl<T: Copy> Buffer<MaybeUninit<T>> {
    /// Room for `len` elements. Clearing it first would cost a pass over memory.
    pub(crate) fn unwritten(len: usize) -> Self {
        // SAFETY: a `MaybeUninit` may hold anything.
        unsafe { Self::allocate(0, len, alloc::alloc) }
    }

    /// The first `len` elements. The memory of the rest is not given back.
    ///
    /// # Safety
    /// They have all been written.
    pub(crate) unsafe fn into_written(self, len: usize) -> Buffer<T> {
        assert!(len <= self.len);
        Buffer { start: self.start.cast(), len, offset: self.offset, allocation: self.allocation }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: `start` points to `len` initialised elements that this buffer owns.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T: Element> Clone for Buffer<T> {
    fn clone(&self) -> Self {
        Self::copy_at(self.offset, self)
    }

    fn clone_from(&mut self, source: &Self) {
        if (self.offset, self.len) == (source.offset, source.len) {
            self.copy_from_slice(source);
        } else {
            *self = source.clone();
        }
    }
}

impl<T: Element> From<&[T]> for Buffer<T> {
    fn from(source: &[T]) -> Self {
        Self::copy_at(0, source)
    }
}

impl<T: Element> From<Vec<T>> for Buffer<T> {
    fn from(source: Vec<T>) -> Self {
        Self::copy_at(0, &source)
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Buffer<T> {
    fn from(source: [T; N]) -> Self {
        Self::copy_at(0, &source)
    }
}

impl<T: Element> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}

impl<T: PartialEq> PartialEq for Buffer<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_keep_their_offset_from_a_cache_line() {
        for offset in [0, 1, 5] {
            let buffer = Buffer::<f32>::zeros_at(offset, 100);
            assert_eq!(buffer.as_ptr().addr() % 64, 4 * offset);
            assert_eq!(buffer.clone().as_ptr().addr() % 64, 4 * offset);
        }
    }

    #[test]
    fn reinterpreting_checks_bits_and_length() {
        assert_eq!(*Buffer::from([1_u8, 0]).reinterpret::<bool>().unwrap(), [true, false]);
        assert!(Buffer::from([2_u8]).reinterpret::<bool>().is_none());
        assert!(Buffer::from([0_u8; 5]).reinterpret::<f32>().is_none());
    }
}
