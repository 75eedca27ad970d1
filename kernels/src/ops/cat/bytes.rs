//! Copies of short runs, which inline and prefetch both sides.

use crate::simd::{LINE, prefetch};

/// How many bytes ahead of a copy its lines are asked for.
pub(super) const AHEAD: usize = 1024;
/// From this length on, the C library's copy is worth its call. It knows the best way for each CPU.
const LONG: usize = 512;

/// Copies `len` bytes.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
#[inline(always)]
pub(super) unsafe fn copy(source: *const u8, target: *mut u8, len: usize) {
    // SAFETY: every move lies within `len` bytes.
    unsafe {
        if len <= LINE {
            prefetch(source.wrapping_add(AHEAD));
            prefetch(target.wrapping_add(AHEAD));
            return spread_short(source, target, len, 1, 0);
        }
        if len >= LONG {
            return target.copy_from_nonoverlapping(source, len);
        }
        let mut offset = 0;
        while offset < len - LINE {
            copy_line(source, target, offset);
            offset += LINE;
        }
        copy_line(source, target, len - LINE);
    }
}

/// Copies `count` runs of `len` bytes that follow each other to places `pitch` bytes apart.
///
/// # Safety
/// The runs are readable, their places are writable, and the two do not overlap.
#[inline(always)]
pub(super) unsafe fn spread(
    source: *const u8,
    target: *mut u8,
    len: usize,
    count: usize,
    pitch: usize,
) {
    // SAFETY: these are the caller's runs.
    unsafe {
        match len {
            1 => move_ends::<1>(source, target, 1, count, pitch),
            2 => move_ends::<2>(source, target, 2, count, pitch),
            4 => move_ends::<4>(source, target, 4, count, pitch),
            8 => move_ends::<8>(source, target, 8, count, pitch),
            16 => move_ends::<16>(source, target, 16, count, pitch),
            ..=LINE => spread_short(source, target, len, count, pitch),
            _ => (0..count).for_each(|i| copy(source.add(i * len), target.add(i * pitch), len)),
        }
    }
}

/// Copies `count` words from each source, taking turns. The compiler does that with shuffles.
///
/// # Safety
/// The words are readable, their places are writable, and the two do not overlap.
#[inline(always)]
pub(super) unsafe fn interleave<Word>(sources: [*const u8; 2], target: *mut u8, count: usize) {
    for i in 0..count {
        for (turn, source) in sources.into_iter().enumerate() {
            // SAFETY: as the caller promises.
            unsafe {
                let word = source.cast::<Word>().add(i).read_unaligned();
                target.cast::<Word>().add(2 * i + turn).write_unaligned(word);
            }
        }
    }
}

/// [`spread`] for runs of at most a line.
#[inline(always)]
unsafe fn spread_short(source: *const u8, target: *mut u8, len: usize, count: usize, pitch: usize) {
    // SAFETY: each arm's moves are at least half as long as the run, and no longer.
    unsafe {
        match len {
            32.. => move_ends::<32>(source, target, len, count, pitch),
            16.. => move_ends::<16>(source, target, len, count, pitch),
            8.. => move_ends::<8>(source, target, len, count, pitch),
            4.. => move_ends::<4>(source, target, len, count, pitch),
            2.. => move_ends::<2>(source, target, len, count, pitch),
            1 => move_ends::<1>(source, target, len, count, pitch),
            0 => {}
        }
    }
}

/// [`spread`] for runs of `N..=2 * N` bytes, as their first `N` and their last `N`.
#[inline(always)]
unsafe fn move_ends<const N: usize>(
    source: *const u8,
    target: *mut u8,
    len: usize,
    count: usize,
    pitch: usize,
) {
    // SAFETY: both moves lie within run `i`.
    let move_run = |i: usize| unsafe {
        let (source, target) = (source.add(i * len), target.add(i * pitch));
        target.copy_from_nonoverlapping(source, N);
        if len > N {
            target.add(len - N).copy_from_nonoverlapping(source.add(len - N), N);
        }
    };
    for first in (0..count / 4).map(|four| 4 * four) {
        move_run(first);
        move_run(first + 1);
        move_run(first + 2);
        move_run(first + 3);
    }
    (count / 4 * 4..count).for_each(move_run);
}

#[inline(always)]
unsafe fn copy_line(source: *const u8, target: *mut u8, offset: usize) {
    prefetch(source.wrapping_add(offset + AHEAD));
    prefetch(target.wrapping_add(offset + AHEAD));
    // SAFETY: the caller has a line's worth of bytes at `offset`.
    unsafe { target.add(offset).copy_from_nonoverlapping(source.add(offset), LINE) }
}
