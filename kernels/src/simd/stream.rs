//! Writing a large output from start to end with stores that bypass the caches.

use std::marker::PhantomData;

use super::{LINE, prefetch};
use crate::Element;

/// The most bytes that [`Stream::room`] gives at once.
const ROOM: usize = 2048;
/// From this length on, a piece goes from its source to memory without a stop in the stage.
const DIRECT_FROM: usize = 512;
const PREFETCH_BYTES: usize = 1024;

#[repr(align(64))]
struct Stage([u8; LINE + 2 * ROOM]);

/// Such stores are fast only for whole lines, so short pieces are gathered in a stage first.
///
/// The output is complete when the stream is dropped.
pub(crate) struct Stream<'a, T> {
    stage: Stage,
    /// Where the stage's first byte belongs. This is the start of a line.
    line: *mut u8,
    /// The bytes of the first line that lie before the output.
    skipped: usize,
    /// The bytes of the stage that are taken, with the skipped ones.
    staged: usize,
    /// The bytes of the output that are still to come.
    left: usize,
    out: PhantomData<&'a mut [T]>,
}

impl<'a, T: Element> Stream<'a, T> {
    pub(crate) const ROOM: usize = ROOM / size_of::<T>();

    pub(crate) fn new(out: &'a mut [T]) -> Self {
        let skipped = out.as_ptr().addr() % LINE;
        Self {
            stage: Stage([0; _]),
            left: size_of_val(out),
            line: out.as_mut_ptr().cast::<u8>().wrapping_sub(skipped),
            skipped,
            staged: skipped,
            out: PhantomData,
        }
    }

    /// Writes the next elements of the output.
    #[inline(always)]
    pub(crate) fn write(&mut self, elements: &[T]) {
        let bytes = bytemuck::cast_slice(elements);
        if bytes.len() < DIRECT_FROM {
            return self.stage(bytes.len()).copy_from_slice(bytes);
        }
        let (head, rest) = bytes.split_at(LINE - self.staged % LINE);
        let (lines, tail) = rest.as_chunks();
        self.stage(head.len()).copy_from_slice(head);
        self.flush();
        self.take(size_of_val(lines));
        // SAFETY: the stage is empty, and `take` has checked that the output has these lines.
        unsafe { store_lines(lines, self.line) };
        self.line = self.line.wrapping_add(size_of_val(lines));
        self.stage(tail.len()).copy_from_slice(tail);
    }

    /// Counts bytes as written.
    #[inline(always)]
    fn take(&mut self, len: usize) {
        self.left = self.left.checked_sub(len).expect("the output has room");
    }

    /// The place for the next `len` bytes, at most `ROOM`.
    #[inline(always)]
    fn stage(&mut self, len: usize) -> &mut [u8] {
        self.take(len);
        if self.staged > ROOM / 2 {
            self.flush();
        }
        self.staged += len;
        &mut self.stage.0[self.staged - len..self.staged]
    }

    /// Writes out the whole lines of the stage.
    #[inline]
    fn flush(&mut self) {
        let (lines, _) = self.stage.0[..self.staged].as_chunks::<LINE>();
        let Some((first, others)) = lines.split_first() else { return };
        // SAFETY: `take` has checked that all staged bytes but the skipped ones lie in the output.
        unsafe {
            if self.skipped > 0 {
                store_bytes(&first[self.skipped..], self.line.wrapping_add(self.skipped));
                store_lines(others, self.line.wrapping_add(LINE));
            } else {
                store_lines(lines, self.line);
            }
        }
        let written = size_of_val(lines);
        self.stage.0.copy_within(written..written + LINE, 0);
        self.line = self.line.wrapping_add(written);
        self.staged -= written;
        self.skipped = 0;
    }
}

impl Stream<'_, u8> {
    /// The next `len` bytes of the output, at most [`Self::ROOM`], for the caller to fill.
    #[inline(always)]
    pub(crate) fn room(&mut self, len: usize) -> &mut [u8] {
        self.stage(len)
    }
}

impl<T> Drop for Stream<'_, T> {
    fn drop(&mut self) {
        let rest = &self.stage.0[self.skipped..self.staged];
        // SAFETY: as in `flush`.
        unsafe { store_bytes(rest, self.line.wrapping_add(self.skipped)) };
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 has SSE. Without the fence, later accesses could pass the stores.
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}

/// # Safety
/// As many bytes are writable at `target`.
#[inline(always)]
unsafe fn store_bytes(bytes: &[u8], target: *mut u8) {
    // SAFETY: as the caller promises.
    unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
}

/// # Safety
/// As many bytes are writable at `target`, which is the start of a line.
#[inline(always)]
unsafe fn store_lines(lines: &[[u8; LINE]], target: *mut u8) {
    for (at, line) in lines.iter().enumerate() {
        prefetch(line.as_ptr().wrapping_add(PREFETCH_BYTES));
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as the caller promises, and every x86-64 has SSE2.
        unsafe {
            use std::arch::x86_64::{__m128i, _mm_stream_si128};
            let quarters: [__m128i; 4] = bytemuck::cast(*line);
            for (quarter, bytes) in quarters.into_iter().enumerate() {
                _mm_stream_si128(target.add(at * LINE + 16 * quarter).cast(), bytes);
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        // SAFETY: as the caller promises.
        unsafe {
            store_bytes(line, target.add(at * LINE));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Buffer;

    #[test]
    fn pieces_of_any_length_land_in_place_at_any_alignment() {
        let source = Vec::from_iter((0..9000).map(|at| (at % 251 + 1) as u8));
        for start in [0, 1, 63] {
            for piece in [1, 63, 64, 511, 512, 3001] {
                for len in [0, 5, 64, 700, 9000] {
                    let mut out = Buffer::<u8>::zeros(9200);
                    let mut stream = Stream::new(&mut out[start..][..len]);
                    source[..len].chunks(piece).for_each(|piece| stream.write(piece));
                    drop(stream);
                    let mut expected = vec![0; out.len()];
                    expected[start..][..len].copy_from_slice(&source[..len]);
                    assert!(*out == *expected, "{len} bytes at {start} in pieces of {piece}");
                }
            }
        }
    }

    #[test]
    #[should_panic = "the output has room"]
    fn nothing_is_written_past_the_output() {
        Stream::new(&mut [0_u8; 600]).write(&[1; 700]);
    }
}
