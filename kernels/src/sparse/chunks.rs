//! Visiting the offsets of any format's entries, a chunk of them at a time.

use std::ops::Range;

use super::Entries;
use crate::simd::Simd;

/// The most entries that are located at once.
pub(crate) const CHUNK: usize = 256;

/// Calls `visit` with the first entry of each chunk of `entries`, and its offsets under each of `strides`.
pub(crate) fn for_located_chunks<const N: usize>(
    simd: Simd,
    x: &impl Entries,
    strides: [&[usize]; N],
    entries: Range<usize>,
    mut visit: impl FnMut(usize, [&[usize]; N]),
) {
    let mut offsets = [[0; CHUNK]; N];
    for first in entries.clone().step_by(CHUNK) {
        let len = CHUNK.min(entries.end - first);
        for (offsets, strides) in offsets.iter_mut().zip(strides) {
            locate(simd, x, first, strides, &mut offsets[..len]);
        }
        simd.run(
            #[inline(always)]
            || visit(first, offsets.each_ref().map(|offsets| &offsets[..len])),
        );
    }
}

fn locate(simd: Simd, x: &impl Entries, first: usize, strides: &[usize], offsets: &mut [usize]) {
    simd.run(
        #[inline(always)]
        || x.locate(first, strides, offsets),
    );
}
