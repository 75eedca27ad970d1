//! Counting by incrementing in memory, which suits any number of bins.

use super::Bin;
use crate::simd::{LANES, LINE, Simd, indices, prefetch_run};

/// An increment waits for the last one of the same counter, so repeated values take turns among copies.
const COPIES: usize = 4;
/// Values whose range is checked at once.
const CHUNK: usize = 64;
const PREFETCH_BYTES: usize = 2048;

/// Adds the histogram of `x` to `counts`.
pub(super) fn accumulate<T: Bin>(simd: Simd, x: &[T], counts: &mut [u32]) {
    // Copies need enough values to pay for adding them up, and room in the first-level cache.
    let simd = simd.at_most_avx2();
    match counts.len() {
        ..=256 if x.len() >= 1024 => simd.run(
            #[inline(always)]
            || in_copies::<256, T>(x, counts),
        ),
        ..=1024 if x.len() >= 16 * 1024 => {
            simd.run(
                #[inline(always)]
                || in_copies::<1024, T>(x, counts),
            );
        }
        _ => simd.run(
            #[inline(always)]
            || in_place(x, counts, simd.caches.is_last_slow),
        ),
    }
}

#[inline(always)]
pub(super) fn plainly<T: Bin>(x: &[T], counts: &mut [u32]) {
    x.iter().for_each(|&value| count_if_in_range(value, counts));
}

#[inline(always)]
fn in_place<T: Bin>(x: &[T], counts: &mut [u32], prefetches: bool) {
    let (chunks, rest) = x.as_chunks::<CHUNK>();
    for chunk in chunks {
        if prefetches {
            prefetch_run(chunk, PREFETCH_BYTES / size_of::<T>(), CHUNK);
        }
        let bins = counts.len() as i64;
        if !chunk.iter().fold(true, |all, &value| all & (0..bins).contains(&value.into())) {
            plainly(chunk, counts);
            continue;
        }
        for values in chunk.as_chunks::<LANES>().0 {
            for bin in indices(values) {
                // SAFETY: every value of the chunk names a bin.
                unsafe { *counts.get_unchecked_mut(bin) += 1 };
            }
        }
    }
    plainly(rest, counts);
}

#[inline(always)]
fn count_if_in_range<T: Bin>(value: T, counts: &mut [u32]) {
    // A negative value wraps to one past any table.
    let bin = usize::try_from(value.into() as u64).unwrap_or(usize::MAX);
    if let Some(count) = counts.get_mut(bin) {
        *count += 1;
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Table<const BINS: usize> {
    counts: [u32; BINS],
    /// Keeps a bin's copies from lying a multiple of 4 KiB apart, which would stall loads.
    gap: [u8; LINE],
}

/// Counts in tables of `BINS`, a power of two, and keeps the bins that `counts` has.
#[inline(always)]
fn in_copies<const BINS: usize, T: Bin>(x: &[T], counts: &mut [u32]) {
    let mut tables = [Table { counts: [0; BINS], gap: [0; LINE] }; COPIES];
    let (chunks, rest) = x.as_chunks::<CHUNK>();
    for chunk in chunks {
        prefetch_run(chunk, PREFETCH_BYTES / size_of::<T>(), CHUNK);
        if !are_all_below::<BINS, T>(chunk) {
            for values in chunk.as_chunks::<COPIES>().0 {
                for (&value, table) in values.iter().zip(&mut tables) {
                    count_if_in_range(value, &mut table.counts);
                }
            }
            continue;
        }
        for values in chunk.as_chunks::<LANES>().0 {
            for (turn, bin) in indices(values).into_iter().enumerate() {
                // SAFETY: every value of the chunk is below `BINS`.
                unsafe { *tables[turn % COPIES].counts.get_unchecked_mut(bin) += 1 };
            }
        }
    }
    plainly(rest, counts);
    for table in &tables {
        counts.iter_mut().zip(&table.counts).for_each(|(count, more)| *count += more);
    }
}

/// Whether no value is negative or has a bit from `BINS` up.
#[inline(always)]
fn are_all_below<const BINS: usize, T: Bin>(values: &[T; CHUNK]) -> bool {
    let (words, _) = bytemuck::cast_slice::<T, u8>(values).as_chunks();
    let bits = words.iter().fold(0, |bits, word| bits | u64::from_ne_bytes(*word));
    let lane = u64::MAX >> (64 - 8 * size_of::<T>());
    let allowed = (u64::MAX / lane) * ((BINS as u64 - 1) & lane);
    bits & !allowed == 0
}
