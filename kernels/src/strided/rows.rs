//! The innermost two loops.

use super::plan::{Axis, Pointers};
use crate::Caches;
use crate::simd::{LINE, Simd, prefetch};

/// Elements are computed this many at a time, which is whole vectors for most types.
const CHUNK: usize = 16;
/// How many bytes ahead of the output its lines are asked for. The inputs keep pace.
const AHEAD: usize = 1024;

/// `down.len` rows of `along.len` elements.
pub(super) struct Plane {
    pub(super) starts: Pointers,
    pub(super) along: Axis,
    pub(super) down: Axis,
}

impl Plane {
    /// Sets the output to `f` of the inputs.
    ///
    /// # Safety
    /// The inputs hold a `T` at each element, and the output is writable and overlaps neither.
    pub(super) unsafe fn compute<T: Copy>(&self, simd: Simd, f: impl Fn(T, T) -> T + Copy) {
        let unit = size_of::<T>() as isize;
        let is_dense =
            [[unit, unit, unit], [unit, unit, 0], [unit, 0, unit]].contains(&self.along.steps);
        if !is_dense || self.along.len < CHUNK {
            // SAFETY: the caller's promise is passed on. Outside `simd.run`, the loop is spared the
            // gather instructions, which are slower than plain loads.
            return unsafe { self.one_by_one(self.along.steps, f) };
        }
        // Except on Xeons, a row that overflows the first level gains nothing from wide vectors or prefetching.
        let Caches { first, is_last_slow, .. } = *simd.caches;
        if !is_last_slow && size_of::<T>() >= 4 && self.along.len * size_of::<T>() > first {
            // SAFETY: each arm has the plane's own steps. As constants, they let the loop vectorise.
            return unsafe {
                match self.along.steps {
                    [_, _, 0] => self.one_by_one([unit, unit, 0], f),
                    [_, 0, _] => self.one_by_one([unit, 0, unit], f),
                    _ => self.one_by_one([unit; 3], f),
                }
            };
        }
        simd.run(
            // SAFETY: the rows are long enough, and each arm has the plane's own steps.
            #[inline(always)]
            || unsafe {
                match self.along.steps {
                    [_, _, 0] => self.by_chunks::<T, 1, 0>(f),
                    [_, 0, _] => self.by_chunks::<T, 0, 1>(f),
                    _ => self.by_chunks::<T, 1, 1>(f),
                }
            },
        );
    }

    /// Computes rows of a contiguous output from inputs that step by `A` and `B` elements. The last
    /// chunk of a row overlaps the one before.
    #[inline(always)]
    unsafe fn by_chunks<T: Copy, const A: isize, const B: isize>(&self, f: impl Fn(T, T) -> T) {
        let (a_step, b_step) = (A * size_of::<T>() as isize, B * size_of::<T>() as isize);
        let along = Axis { len: self.along.len, steps: [size_of::<T>() as isize, a_step, b_step] };
        let (starts, down, last) = (self.starts, self.down, along.len - CHUNK);
        // Where rows are short, what comes next is in a later row.
        let elements_ahead = AHEAD / size_of::<T>();
        let (leap, count) = if along.len > 4 * elements_ahead || down.len == 1 {
            (along, elements_ahead)
        } else {
            (down, elements_ahead.div_ceil(along.len))
        };
        let ahead = leap.steps.map(|step| step.wrapping_mul(count as isize));
        for row in 0..down.len {
            let row = down.advance(starts, row);
            let mut first = 0;
            while first < along.len {
                let [out, a, b] = along.advance(row, first.min(last));
                prefetch_chunk(out.wrapping_offset(ahead[0]), along.steps[0]);
                prefetch_chunk(a.wrapping_offset(ahead[1]), a_step);
                prefetch_chunk(b.wrapping_offset(ahead[2]), b_step);
                // SAFETY: the chunk lies in the row.
                unsafe {
                    let mut results = [read(a, 0, 0); CHUNK];
                    for (i, result) in results.iter_mut().enumerate() {
                        *result = f(read(a, i, a_step), read(b, i, b_step));
                    }
                    out.cast::<[T; CHUNK]>().write_unaligned(results);
                }
                first += CHUNK;
            }
        }
    }

    #[inline(always)]
    unsafe fn one_by_one<T: Copy>(&self, steps: [isize; 3], f: impl Fn(T, T) -> T) {
        let Self { starts, along: Axis { len, .. }, down } = *self;
        for row in 0..down.len {
            let [out, a, b] = down.advance(starts, row);
            for i in 0..len {
                // SAFETY: these are elements of the plane.
                unsafe {
                    let result = f(read(a, i, steps[1]), read(b, i, steps[2]));
                    out.offset(i as isize * steps[0]).cast::<T>().write_unaligned(result);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn read<T>(row: *const u8, index: usize, step: isize) -> T {
    // SAFETY: the caller has this element.
    unsafe { row.offset(index as isize * step).cast::<T>().read_unaligned() }
}

#[inline(always)]
fn prefetch_chunk(start: *const u8, step: isize) {
    for offset in (0..CHUNK * step as usize).step_by(LINE) {
        prefetch(start.wrapping_add(offset));
    }
}
