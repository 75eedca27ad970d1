//! Copies a tile into a buffer, turning it so that its first axis becomes contiguous.

#[cfg_attr(target_arch = "x86_64", path = "avx2.rs")]
#[cfg_attr(target_arch = "aarch64", path = "neon.rs")]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod native;

use std::ops::Range;

use crate::simd::{LINE, Simd, prefetch};

/// The side of the squares that are turned at once.
const SIDE: usize = 8;

/// Moves element `(i, j)` from `source + i * source_steps[0] + j * source_steps[1]` to place `i` of the
/// target's row `j`. Steps and the pitch are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Transposition {
    pub(super) source: *const u8,
    pub(super) source_steps: [isize; 2],
    pub(super) target: *mut u8,
    pub(super) target_pitch: usize,
    pub(super) lens: [usize; 2],
}

impl Transposition {
    /// # Safety
    /// The elements, of `size` bytes, are readable in the source and writable in the target.
    #[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(unused_variables))]
    pub(super) unsafe fn run(self, simd: Simd, size: usize) {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if simd.level() > crate::SimdLevel::Portable && self.source_steps[1] == size as isize {
            // SAFETY: `simd` proves that the CPU has AVX2 or NEON, and the source's rows are contiguous.
            unsafe {
                match size {
                    4 => return native::turn_words(self),
                    8 => return native::turn_double_words(self),
                    _ => {}
                }
            }
        }
        // SAFETY: the caller's promise is passed on.
        unsafe {
            match size {
                1 => self.turn_plainly::<1>(),
                2 => self.turn_plainly::<2>(),
                4 => self.turn_plainly::<4>(),
                8 => self.turn_plainly::<8>(),
                16 => self.turn_plainly::<16>(),
                _ => unreachable!("no element type has {size} bytes"),
            }
        }
    }

    unsafe fn turn_plainly<const SIZE: usize>(self) {
        // SAFETY: `by_squares` gives the corners of squares that lie in the tile.
        unsafe { self.by_squares::<SIZE>(|i, j| self.one_by_one::<SIZE>(i..i + SIDE, j..j + SIDE)) }
    }

    /// Covers the tile with calls of `square`. The last squares overlap their neighbours.
    #[inline(always)]
    unsafe fn by_squares<const SIZE: usize>(self, square: impl Fn(usize, usize)) {
        let [rows, columns] = self.lens;
        if rows < SIDE || columns < SIDE {
            // SAFETY: this is the whole tile.
            return unsafe { self.one_by_one::<SIZE>(0..rows, 0..columns) };
        }
        let columns_per_line = (LINE / self.source_steps[1].unsigned_abs()).clamp(1, SIDE);
        for i in (0..rows).step_by(SIDE) {
            for j in (0..columns).step_by(SIDE) {
                // The source's rows are too short for the hardware to learn from.
                for row in i + 2 * SIDE..i + 3 * SIDE {
                    prefetch(self.source_at(row, j));
                    if columns_per_line < SIDE {
                        prefetch(self.source_at(row, j + SIDE / 2));
                    }
                }
                square(i.min(rows - SIDE), j.min(columns - SIDE));
            }
        }
    }

    #[inline(always)]
    unsafe fn one_by_one<const SIZE: usize>(self, rows: Range<usize>, columns: Range<usize>) {
        for j in columns {
            for i in rows.clone() {
                // SAFETY: the caller's ranges lie in the tile.
                unsafe {
                    self.target_at(i * SIZE, j).copy_from_nonoverlapping(self.source_at(i, j), SIZE)
                };
            }
        }
    }

    #[inline(always)]
    fn source_at(self, i: usize, j: usize) -> *const u8 {
        let [row_step, column_step] = self.source_steps;
        self.source
            .wrapping_offset(row_step.wrapping_mul(i as isize))
            .wrapping_offset(column_step.wrapping_mul(j as isize))
    }

    #[inline(always)]
    fn target_at(self, byte: usize, j: usize) -> *mut u8 {
        self.target.wrapping_add(j * self.target_pitch + byte)
    }
}
