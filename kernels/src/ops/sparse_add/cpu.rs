//! Each thread merges its share into room for the worst case, and the gaps are closed afterwards.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::lists::{List, Merge, Room, SLACK};
use crate::allocation::announce_bytes;
use crate::ops::coalesce::cpu::{coalesce, sum_blocks};
use crate::ops::coo_to_csr::cpu::coo_to_csr;
use crate::parallel::{balanced_ranges, close_gaps, take};
use crate::simd::Simd;
use crate::sparse::deal::Keys;
use crate::sparse::{Coo, Csr, Index, index};
use crate::{Buffer, Element, Result, parallel};

const ENTRIES_PER_THREAD: usize = 8192;
/// Keys that are packed at once, within the cache.
const KEY_CHUNK: usize = 1024;

pub(super) fn csr<T: Element, I: Index>(
    simd: Simd,
    a: &Csr<T, I>,
    b: &Csr<T, I>,
) -> Result<Csr<T, I>> {
    let (shape, room) = (a.shape, a.nnz() + b.nnz());
    index::check_fits::<I>(&[room])?;
    if would_round_twice::<T>([a.coalesced, b.coalesced]) {
        return sum_of_blocks(simd, &a.to_coo()?, &b.to_coo()?).to_csr();
    }
    let (a, b) = (coalesce_csr(simd, a)?, coalesce_csr(simd, b)?);
    let (a, b) = (a.view(), b.view());
    let room_before = |row: usize| a.indptr[row].index() + b.indptr[row].index();
    let count = parallel::part_count(room + a.rows(), ENTRIES_PER_THREAD);
    let shares = SmallVec::<[_; 2]>::from_iter(balanced_ranges(a.rows(), count, |row| {
        room_before(row) + row
    }));

    announce_bytes(room * size_of::<(I, T)>() + size_of_val(a.indptr));
    let mut indptr = Buffer::<I>::zeros(a.rows() + 1);
    let merge = Merge {
        a: List { keys: a.indices, values: a.values },
        b: List { keys: b.indices, values: b.values },
    };
    let mut other_ends = &mut indptr[1..];
    let parts = shares.iter().map(|rows| {
        let room = room_before(rows.end) - room_before(rows.start);
        ((rows.clone(), take(&mut other_ends, rows.len())), room)
    });
    let (indices, values) = merge_parts(parts.collect(), |(rows, ends), room| {
        let runs = a.each_row(rows.clone()).zip(b.each_row(rows)).map(<[_; 2]>::from);
        let mut ends = ends.iter_mut();
        merge.runs(simd, runs, room, |end| {
            *ends.next().expect("each row has an end") = I::from_index(end);
        })
    });
    for rows in shares.into_iter().skip(1) {
        let before = indptr[rows.start];
        indptr[1..][rows].iter_mut().for_each(|end| *end = end.plus(before));
    }
    Ok(Csr { shape, indptr, indices, values, coalesced: true })
}

/// Runs `merge` on each part with the room that it asks for, and joins what they write.
///
/// `merge` returns the result of [`Merge::runs`].
fn merge_parts<P: Send, K: Index, T: Element>(
    parts: SmallVec<[(P, usize); 2]>,
    merge: impl Fn(P, Room<K, T>) -> usize + Sync,
) -> (Buffer<K>, Buffer<T>) {
    let total = parts.iter().map(|(_, room)| room + SLACK).sum();
    let mut keys = Buffer::unwritten(total);
    let mut values = Buffer::unwritten(total);
    let mut filled = SmallVec::<[Range<usize>; 2]>::from_elem(0..0, parts.len());
    let mut rest = Room { keys: &mut keys, values: &mut values };
    let parts = parts.into_iter().zip(&mut filled).map(|((part, room), filled)| {
        filled.start = total - rest.keys.len();
        let keys = take(&mut rest.keys, room + SLACK);
        (part, Room { keys, values: take(&mut rest.values, room + SLACK) }, filled)
    });
    parallel::for_each(parts, |(part, room, filled)| filled.end = filled.start + merge(part, room));
    if filled.len() > 1 {
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| close_gaps(&mut keys, &filled));
            close_gaps(&mut values, &filled);
        });
    }
    let len = filled.iter().map(Range::len).sum();
    // SAFETY: each merge has written its range, and the ranges now lie together at the start.
    unsafe { (keys.into_written(len), values.into_written(len)) }
}

/// Whether coalescing each input first would round partial sums to a narrow type.
fn would_round_twice<T: Element>(are_coalesced: [bool; 2]) -> bool {
    T::DTYPE != T::Accumulator::DTYPE && are_coalesced != [true; 2]
}

fn coalesce_csr<T: Element, I: Index>(simd: Simd, x: &Csr<T, I>) -> Result<Cow<'_, Csr<T, I>>> {
    Ok(if x.coalesced {
        Cow::Borrowed(x)
    } else {
        Cow::Owned(coo_to_csr(simd, &x.to_coo()?, x.shape)?)
    })
}

pub(super) fn coo<T: Element, I: Index>(simd: Simd, a: &Coo<T, I>, b: &Coo<T, I>) -> Coo<T, I> {
    if a.block() != 1 || a.key_bits() >= 64 || would_round_twice::<T>([a.coalesced, b.coalesced]) {
        return sum_of_blocks(simd, a, b);
    }
    let (a, b) = (coalesce(simd, a), coalesce(simd, b));
    let (long, short) = if a.nnz >= b.nnz { (&a, &b) } else { (&b, &a) };
    let merge = if a.key_bits() < 32 { merge_coo::<u32, T, I> } else { merge_coo::<u64, T, I> };
    merge(simd, long, short)
}

/// Merges coalesced tensors by their whole keys. The longer one decides the threads' shares.
fn merge_coo<K: Index, T: Element, I: Index>(
    simd: Simd,
    long: &Coo<T, I>,
    short: &Coo<T, I>,
) -> Coo<T, I> {
    announce_bytes((long.nnz + short.nnz) * size_of::<([K; 2], I, T)>());
    let [long_keys, short_keys] = [long, short].map(|x| {
        let mut keys = Buffer::<K>::zeros(x.nnz);
        simd.run(
            #[inline(always)]
            || {
                for (first, keys) in (0..).step_by(KEY_CHUNK).zip(keys.chunks_mut(KEY_CHUNK)) {
                    x.write(first, 0, keys);
                }
            },
        );
        keys
    });
    let short_before = |at: usize| match long_keys.get(at) {
        Some(_) if at == 0 => 0,
        Some(key) => short_keys.partition_point(|other| other < key),
        None => short.nnz,
    };

    let merge = Merge {
        a: List { keys: &long_keys, values: &long.values },
        b: List { keys: &short_keys, values: &short.values },
    };
    let count = parallel::part_count(long.nnz + short.nnz, ENTRIES_PER_THREAD);
    let parts = parallel::ranges(long.nnz, count).map(|in_long| {
        let in_short = short_before(in_long.start)..short_before(in_long.end);
        let room = in_long.len() + in_short.len();
        ([in_long, in_short], room)
    });
    let (keys, values) =
        merge_parts(parts.collect(), |run, room| merge.runs(simd, [run].into_iter(), room, drop));
    let indices = unpack_keys(simd, long, &keys);
    let Coo { sparse_dim, .. } = *long;
    Coo { shape: long.shape.clone(), sparse_dim, nnz: keys.len(), indices, values, coalesced: true }
}

/// The indices in whole keys of a tensor shaped like `like`.
fn unpack_keys<K: Index, T: Element, I: Index>(
    simd: Simd,
    like: &Coo<T, I>,
    keys: &[K],
) -> Buffer<I> {
    let len = like.sparse_dim * keys.len();
    let mut indices = Buffer::unwritten(len);
    let unpack = |(dim, indices)| {
        simd.run(
            #[inline(always)]
            || like.field(dim).unpack(0, keys.iter().copied(), indices),
        );
    };
    let dims = indices.chunks_mut(keys.len().max(1)).enumerate();
    if parallel::part_count(keys.len(), 4 * ENTRIES_PER_THREAD) > 1 {
        parallel::for_each(dims, unpack);
    } else {
        dims.for_each(unpack);
    }
    // SAFETY: each dimension has been filled.
    unsafe { indices.into_written(len) }
}

/// Coalesces the two lists of entries as one, leaving their blocks where they are until then.
fn sum_of_blocks<T: Element, I: Index>(simd: Simd, a: &Coo<T, I>, b: &Coo<T, I>) -> Coo<T, I> {
    let dims = (0..a.sparse_dim).flat_map(|dim| [a.indices_of(dim), b.indices_of(dim)]);
    let pattern = Coo {
        shape: a.shape.clone(),
        sparse_dim: a.sparse_dim,
        nnz: a.nnz + b.nnz,
        indices: Vec::from_iter(dims).concat().into(),
        values: Buffer::zeros(0),
        coalesced: false,
    };
    let block = a.block();
    sum_blocks(simd, &pattern, |entry| {
        let (x, entry) = if entry < a.nnz { (a, entry) } else { (b, entry - a.nnz) };
        &x.values[entry * block..][..block]
    })
}
