//! Two ways to write a stretch of zeros with a few values in it, each in one pass over memory.

use crate::arithmetic::add_to;
use crate::simd::{LINE, Simd, Stream, prefetch_run};
use crate::{Buffer, Element};

pub(super) const BYTES_PER_THREAD: usize = 1 << 18;
/// How much is cleared or streamed at once.
const STEP_BYTES: usize = 2048;

/// Overwrites a stretch of the output with the sums of the values at each position.
pub(super) trait Writer<S> {
    /// Positions outside the stretch are ignored. They are another thread's, or padding.
    fn add(&mut self, at: usize, value: S);
    fn finish(self);
}

/// Clears only as far as the entries have come. If they are sorted, each lands in the cache.
pub(super) struct InPlace<'a, S> {
    simd: Simd,
    out: &'a mut [S],
    cleared: usize,
}

impl<'a, S: Element> InPlace<'a, S> {
    pub(super) fn new(simd: Simd, out: &'a mut [S]) -> Self {
        Self { simd, out, cleared: 0 }
    }

    /// Clears everything first. The C library does that fastest in one call, past the caches.
    pub(super) fn clear_at_once(&mut self) {
        bytemuck::fill_zeroes(self.out);
        self.cleared = self.out.len();
    }

    /// Adds a block that lies wholly inside the stretch or wholly outside.
    #[inline(always)]
    pub(super) fn add_block<T: Element>(&mut self, at: usize, values: &[T]) {
        if at < self.out.len() {
            if at + values.len() > self.cleared {
                self.cleared = clear_past(self.simd, self.out, self.cleared, at + values.len());
            }
            add_to(&mut self.out[at..], values);
        }
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, at: usize) {
        prefetch_run(self.out, if at < self.out.len() { at } else { 0 }, 1);
    }
}

impl<S: Element> Writer<S> for InPlace<'_, S> {
    #[inline(always)]
    fn add(&mut self, at: usize, value: S) {
        if at < self.out.len() {
            if at >= self.cleared {
                self.cleared = clear_past(self.simd, self.out, self.cleared, at);
            }
            self.out[at] = self.out[at].plus(value);
        }
    }

    fn finish(self) {
        clear(self.simd, &mut self.out[self.cleared..]);
    }
}

/// Clears from `cleared` to somewhat past `at`, and returns where it stopped.
#[cold]
fn clear_past<S: Element>(simd: Simd, out: &mut [S], cleared: usize, at: usize) -> usize {
    let step = simd.caches.first / 4 / size_of::<S>();
    let end = (at + 1).next_multiple_of(step).min(out.len());
    clear(simd, &mut out[cleared..end]);
    end
}

/// Writes zeros.
fn clear<S: Element>(simd: Simd, mut out: &mut [S]) {
    // On the x86 CPUs where streaming is slow, `memset` is slower than prefetched stores too.
    if cfg!(target_arch = "x86_64") && !simd.caches.streaming_pays {
        let mut lines = out.chunks_exact_mut(LINE / size_of::<S>());
        for line in &mut lines {
            prefetch_run(line, STEP_BYTES / size_of::<S>(), 1);
            line.fill(S::ZERO);
        }
        out = lines.into_remainder();
    }
    bytemuck::fill_zeroes(out);
}

/// Adds values in a window that moves along the stretch, and streams each window past the caches.
///
/// No position may come after one from a later window.
pub(super) struct Streamed<'a, S> {
    stream: Stream<'a, S>,
    window: Buffer<S>,
    /// The window's position in the stretch.
    start: usize,
    len: usize,
}

impl<'a, S: Element> Streamed<'a, S> {
    pub(super) fn new(out: &'a mut [S], window: usize) -> Self {
        Self { len: out.len(), stream: Stream::new(out), window: Buffer::zeros(window), start: 0 }
    }

    #[inline(never)]
    fn move_on(&mut self) {
        let len = self.window.len().min(self.len - self.start);
        // Short pieces let the clearing overlap with the stores.
        for piece in self.window[..len].chunks_mut(STEP_BYTES / size_of::<S>()) {
            self.stream.write(piece);
            bytemuck::fill_zeroes(piece);
        }
        self.start += len;
    }
}

impl<S: Element> Writer<S> for Streamed<'_, S> {
    #[inline(always)]
    fn add(&mut self, at: usize, value: S) {
        if at < self.len {
            while at >= self.start + self.window.len() {
                self.move_on();
            }
            let sum = &mut self.window[at - self.start];
            *sum = sum.plus(value);
        }
    }

    fn finish(mut self) {
        while self.start < self.len {
            self.move_on();
        }
    }
}
