//! Writing a large output from start to end with stores that bypass the caches.

use std::marker::PhantomData;

use super::{LINE, prefetch};
use crate::Element;

const PREFETCH_BYTES: usize = 1024;

/// Such stores are fast only for whole lines, so the ends of pieces are gathered in a stage first.
///
/// The output is complete when the stream is dropped.
pub(crate) struct Stream<'a, T> {
    stage: [u8; LINE],
    /// Where the stage belongs. This is the start of a line.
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
    pub(crate) fn new(out: &'a mut [T]) -> Self {
        let skipped = out.as_ptr().addr() % LINE;
        Self {
            stage: [0; LINE],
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
        let mut bytes: &[u8] = bytemuck::cast_slice(elements);
        self.left = self.left.checked_sub(bytes.len()).expect("the output has room");
        if self.staged > 0 {
            let head;
            (head, bytes) = bytes.split_at(bytes.len().min(LINE - self.staged));
            self.stage[self.staged..][..head.len()].copy_from_slice(head);
            self.staged += head.len();
            if self.staged < LINE {
                return;
            }
            // SAFETY: all staged bytes but the skipped ones lie in the output, as checked above.
            unsafe {
                match self.skipped {
                    0 => store_lines(&[self.stage], self.line),
                    skipped => store_bytes(&self.stage[skipped..], self.line.wrapping_add(skipped)),
                }
            }
            self.line = self.line.wrapping_add(LINE);
            self.skipped = 0;
        }
        let (lines, tail) = bytes.as_chunks();
        // SAFETY: the stage is empty, and the output has these lines.
        unsafe { store_lines(lines, self.line) };
        self.line = self.line.wrapping_add(size_of_val(lines));
        self.staged = tail.len();
        if !tail.is_empty() {
            self.stage[..tail.len()].copy_from_slice(tail);
        }
    }
}

impl<T> Drop for Stream<'_, T> {
    fn drop(&mut self) {
        let rest = &self.stage[self.skipped..self.staged];
        // SAFETY: as in `write`.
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
