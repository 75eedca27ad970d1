//! Joins row-major inputs. Each gives one run of bytes to every row of the output.

use std::ops::Range;
use std::slice;

use super::bytes::{self, AHEAD};
use crate::parallel;
use crate::simd::{LINE, Simd, Stream, prefetch};

/// Up to this many bytes and runs, prefetching and choosing a method cost more than they save.
const SMALL_BYTES: usize = 8 << 10;
const SMALL_RUN_COUNT: usize = 16;
/// The least output, in bytes, that is worth a thread.
const BYTES_PER_THREAD: usize = 128 << 10;
/// Runs shorter than this on average are copied several rows at a time.
const SHORT_RUN: usize = 48;
/// How much output such a band of rows covers.
const BAND_BYTES: usize = 4096;
/// Runs of this length on average are copied input by input, or else streamed.
const LONG_RUN: usize = 4096;

/// An input: rows of `len` bytes, which go to `column` in the rows of the output.
pub(super) struct Run {
    pub(super) source: *const u8,
    pub(super) column: usize,
    pub(super) len: usize,
}

/// An output of `rows` rows of `width` bytes, and its runs from left to right.
pub(super) struct Join<'a> {
    pub(super) target: *mut u8,
    pub(super) rows: usize,
    pub(super) width: usize,
    pub(super) runs: &'a [Run],
}

// SAFETY: threads only read the sources, and write separate parts of the target.
unsafe impl Sync for Join<'_> {}

impl Join<'_> {
    /// # Safety
    /// Each source is readable, and the target is writable and overlaps none of them.
    #[inline]
    pub(super) unsafe fn copy(&self, simd: Simd) {
        let (bytes, run_count) = (self.rows * self.width, self.rows * self.runs.len());
        if bytes > SMALL_BYTES || run_count > SMALL_RUN_COUNT {
            // SAFETY: the caller's promise is passed on.
            return unsafe { self.copy_large(simd) };
        }
        for run in self.runs {
            for row in 0..self.rows {
                // SAFETY: the row exists in the output and in every input.
                unsafe {
                    let target = self.target.add(row * self.width + run.column);
                    target.copy_from_nonoverlapping(run.source.add(row * run.len), run.len);
                }
            }
        }
    }

    unsafe fn copy_large(&self, simd: Simd) {
        let parts = parallel::part_count(self.rows * self.width, BYTES_PER_THREAD);
        // A copy that stays partly in the last level beats a stream, and more so on several threads.
        let bytes = self.rows * self.width * if parts == 1 { 3 } else { 2 } / 2;
        // A stream writes every byte, so all inputs must be runs.
        let streams = simd.caches.favours_streaming(bytes)
            && self.width >= LONG_RUN * self.runs.len()
            && self.runs.iter().map(|run| run.len).sum::<usize>() == self.width;
        let method = if streams { Self::stream_part } else { Self::copy_part };
        // SAFETY: the parts lie inside the output and do not overlap.
        let copy = |rows, columns| unsafe { method(self, simd, rows, columns) };
        if parts == 1 {
            copy(0..self.rows, 0..self.width);
        } else if self.rows >= 8 * parts {
            parallel::for_each(parallel::ranges(self.rows, parts), |rows| {
                copy(rows, 0..self.width)
            });
        } else {
            let parts = parallel::ranges(self.width, parts);
            parallel::for_each(parts, |columns| copy(0..self.rows, columns));
        }
    }

    unsafe fn copy_part(&self, simd: Simd, rows: Range<usize>, columns: Range<usize>) {
        // Wider vectors move memory no faster, and lower the clock of some CPUs.
        simd.at_most_avx2().run(
            // SAFETY: the caller's promise is passed on.
            #[inline(always)]
            || unsafe {
                if self.rows == 1 || columns.len() < self.width {
                    for row in rows {
                        let target = self.target.add(row * self.width);
                        self.for_pieces(
                            row,
                            &columns,
                            #[inline(always)]
                            |column, piece| {
                                bytes::copy(piece.as_ptr(), target.add(column), piece.len());
                            },
                        );
                    }
                } else if let [left, right] = self.runs
                    && [left.len, right.len] == [self.width / 2; 2]
                    && matches!(self.width, 8 | 16)
                {
                    let sources = [left, right].map(|run| run.source.add(rows.start * run.len));
                    let target = self.target.add(rows.start * self.width);
                    match self.width {
                        8 => bytes::interleave::<u32>(sources, target, rows.len()),
                        _ => bytes::interleave::<u64>(sources, target, rows.len()),
                    }
                } else if self.width < SHORT_RUN * self.runs.len() {
                    self.copy_bands(rows);
                } else if self.width >= LONG_RUN * self.runs.len() {
                    self.copy_inputs(rows);
                } else {
                    self.copy_rows(rows);
                }
            },
        );
    }

    /// Writes a part past the caches.
    unsafe fn stream_part(&self, _: Simd, rows: Range<usize>, columns: Range<usize>) {
        let rows_at_once = if columns.len() == self.width { rows.len() } else { 1 };
        for first in rows.step_by(rows_at_once) {
            // SAFETY: these bytes are this thread's part of the output, and every input has the rows.
            unsafe {
                let start = self.target.add(first * self.width + columns.start);
                let mut stream =
                    Stream::new(slice::from_raw_parts_mut(start, rows_at_once * columns.len()));
                for row in first..first + rows_at_once {
                    self.for_pieces(row, &columns, |_, piece| stream.write(piece));
                }
            }
        }
    }

    /// Calls `visit` with the column and the bytes of each input in a part of one row.
    #[inline(always)]
    unsafe fn for_pieces(
        &self,
        row: usize,
        columns: &Range<usize>,
        mut visit: impl FnMut(usize, &[u8]),
    ) {
        let first = match columns.start {
            0 => 0,
            start => self.runs.partition_point(|run| run.column + run.len <= start),
        };
        for (index, run) in self.runs.iter().enumerate().skip(first) {
            if run.column >= columns.end {
                break;
            }
            // The hardware cannot guess where a later input starts.
            if let Some(later) = self.runs.get(index + 2) {
                (0..4).for_each(|line| prefetch(later.source.wrapping_add(line * LINE)));
            }
            let start = run.column.max(columns.start);
            let len = columns.end.min(run.column + run.len) - start;
            // SAFETY: this is the part of the run's row that lies in `columns`.
            let piece = unsafe {
                slice::from_raw_parts(run.source.add(row * run.len + start - run.column), len)
            };
            visit(start, piece);
        }
    }

    /// Reads each input in order.
    #[inline(always)]
    unsafe fn copy_inputs(&self, rows: Range<usize>) {
        for run in self.runs {
            // SAFETY: the rows exist in the output and in every input.
            unsafe {
                let target = self.target.add(rows.start * self.width + run.column);
                let source = run.source.add(rows.start * run.len);
                bytes::spread(source, target, run.len, rows.len(), self.width);
            }
        }
    }

    /// Writes whole rows in order.
    #[inline(always)]
    unsafe fn copy_rows(&self, rows: Range<usize>) {
        for row in rows {
            // SAFETY: the row exists in the output and in every input.
            unsafe {
                let target = self.target.add(row * self.width);
                for run in self.runs {
                    bytes::copy(run.source.add(row * run.len), target.add(run.column), run.len);
                }
            }
        }
    }

    /// Fills a band of rows input by input, so that the way to copy a run is chosen once for many.
    #[inline(always)]
    unsafe fn copy_bands(&self, rows: Range<usize>) {
        let band = (BAND_BYTES / self.width).max(16);
        for row in rows.clone().step_by(band) {
            let count = band.min(rows.end - row);
            // SAFETY: the band's rows exist in the output and in every input.
            unsafe {
                let target = self.target.add(row * self.width);
                let mut ahead = target.wrapping_add(AHEAD.max(band * self.width));
                for run in self.runs {
                    let source = run.source.add(row * run.len);
                    for offset in (0..count * run.len).step_by(LINE) {
                        prefetch(source.wrapping_add(offset + AHEAD));
                        prefetch(ahead.wrapping_add(offset));
                    }
                    ahead = ahead.wrapping_add(count * run.len);
                    bytes::spread(source, target.add(run.column), run.len, count, self.width);
                }
            }
        }
    }
}
