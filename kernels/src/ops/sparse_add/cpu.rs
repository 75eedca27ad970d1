//! Each thread merges its share into room for the worst case, and the gaps are closed afterwards.

use std::borrow::Cow;
use std::hint::{black_box, select_unpredictable};

use crate::allocation::announce_bytes;
#[cfg(target_arch = "x86_64")]
use crate::arithmetic::downcast_mut;
use crate::ops::coalesce::cpu::{coalesce, from_sorted, sum_blocks};
use crate::ops::coo_to_csr::cpu::coo_to_csr;
use crate::parallel::{balanced_ranges, close_gaps, take};
use crate::simd::Simd;
use crate::sparse::sort::Sorted;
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
    let (a, b) = (coalesce_csr(simd, a)?, coalesce_csr(simd, b)?);
    let (a, b) = (a.view(), b.view());
    let room_before = |row: usize| a.indptr[row].index() + b.indptr[row].index();
    let count = parallel::part_count(room + a.rows(), ENTRIES_PER_THREAD);
    let shares = Vec::from_iter(balanced_ranges(a.rows(), count, |row| room_before(row) + row));

    announce_bytes(room * size_of::<(I, T)>() + size_of_val(a.indptr));
    let mut indptr = Buffer::<I>::zeros(a.rows() + 1);
    let (mut indices, mut values) = (Buffer::zeros(room), Buffer::zeros(room));
    let mut rest = (&mut indptr[1..], &mut indices[..], &mut values[..]);
    let parts = shares.iter().map(|rows| {
        let room = room_before(rows.end) - room_before(rows.start);
        (rows, take(&mut rest.0, rows.len()), take(&mut rest.1, room), take(&mut rest.2, room))
    });
    parallel::for_each(parts, |(rows, ends, indices, values)| {
        let mut len = 0;
        for ((in_a, in_b), end) in a.each_row(rows.clone()).zip(b.each_row(rows.clone())).zip(ends)
        {
            len += merge(
                simd,
                (&a.indices[in_a.clone()], &a.values[in_a]),
                (&b.indices[in_b.clone()], &b.values[in_b]),
                (&mut indices[len..], &mut values[len..]),
            );
            *end = I::from_index(len);
        }
    });

    let mut filled = Vec::new();
    for rows in shares.into_iter().filter(|rows| !rows.is_empty()) {
        let (start, before) = (room_before(rows.start), indptr[rows.start]);
        filled.push(start..start + indptr[rows.end].index());
        indptr[1..][rows].iter_mut().for_each(|end| *end = end.plus(before));
    }
    close_gaps(&mut indices, &filled);
    close_gaps(&mut values, &filled);
    Ok(Csr { shape, indptr, indices, values, coalesced: true })
}

fn coalesce_csr<T: Element, I: Index>(simd: Simd, x: &Csr<T, I>) -> Result<Cow<'_, Csr<T, I>>> {
    Ok(if x.coalesced {
        Cow::Borrowed(x)
    } else {
        Cow::Owned(coo_to_csr(simd, &x.to_coo()?, x.shape)?)
    })
}

pub(super) fn coo<T: Element, I: Index>(simd: Simd, a: &Coo<T, I>, b: &Coo<T, I>) -> Coo<T, I> {
    if a.block() != 1 || a.key_bits() >= 64 {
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
                    x.pack_keys(first, x.key_bits(), keys);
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

    let room = long.nnz + short.nnz;
    let (mut keys, mut values) = (Buffer::zeros(room), Buffer::zeros(room));
    let mut filled = vec![0..0; parallel::part_count(room, ENTRIES_PER_THREAD)];
    let mut rest = (&mut keys[..], &mut values[..]);
    let parts =
        parallel::ranges(long.nnz, filled.len()).zip(&mut filled).map(|(in_long, filled)| {
            let in_short = short_before(in_long.start)..short_before(in_long.end);
            let room = in_long.len() + in_short.len();
            (in_long, in_short, (take(&mut rest.0, room), take(&mut rest.1, room)), filled)
        });
    parallel::for_each(parts, |(in_long, in_short, out, filled)| {
        let start = in_long.start + in_short.start;
        let long = (&long_keys[in_long.clone()], &long.values[in_long]);
        let short = (&short_keys[in_short.clone()], &short.values[in_short]);
        *filled = start..start + merge(simd, long, short, out);
    });
    close_gaps(&mut keys, &filled);
    close_gaps(&mut values, &filled);
    from_sorted(simd, long, Sorted { buckets: vec![(0, 0..keys.len())], lows: keys, values })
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

/// Merges two lists with rising keys below `K::LIMIT` and returns the length of their union.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn merge<K: Index, T: Element>(
    simd: Simd,
    a: (&[K], &[T]),
    b: (&[K], &[T]),
    out: (&mut [K], &mut [T]),
) -> usize {
    #[cfg(target_arch = "x86_64")]
    if simd.level() == crate::SimdLevel::Avx512
        && a.0.len() + b.0.len() >= super::avx512::LEAST_ENTRIES
        && let (Some(keys), Some(values)) = (downcast_mut(out.0), downcast_mut(out.1))
    {
        use bytemuck::checked::cast_slice;
        let (a, b) = ((cast_slice(a.0), cast_slice(a.1)), (cast_slice(b.0), cast_slice(b.1)));
        // SAFETY: `simd` proves the level.
        return unsafe { super::avx512::merge(a, b, (keys, values)) };
    }
    scalar_merge(a, b, out)
}

/// Which list goes next is a coin toss, so no branch depends on it.
#[inline(always)]
fn scalar_merge<K: Index, T: Element>(
    (a_keys, a_values): (&[K], &[T]),
    (b_keys, b_values): (&[K], &[T]),
    (keys, values): (&mut [K], &mut [T]),
) -> usize {
    let (a_values, b_values) = (&a_values[..a_keys.len()], &b_values[..b_keys.len()]);
    let values = &mut values[..keys.len()];
    let (mut i, mut j, mut len) = (0, 0, 0);
    // Hiding the zero keeps the choice one of addresses. A choice of floats would compile to a branch.
    let zero = T::ZERO;
    let zero = black_box(&zero);
    while i < a_keys.len() && j < b_keys.len() {
        let (from_a, from_b) = (a_keys[i] <= b_keys[j], b_keys[j] <= a_keys[i]);
        let a = select_unpredictable(from_a, &a_values[i], zero);
        let b = select_unpredictable(from_b, &b_values[j], zero);
        (keys[len], values[len]) = (a_keys[i].min(b_keys[j]), a.plus(*b));
        (i, j, len) = (i + usize::from(from_a), j + usize::from(from_b), len + 1);
    }
    let (a, b) = ((&a_keys[i..], &a_values[i..]), (&b_keys[j..], &b_values[j..]));
    let (rest_keys, rest_values) = select_unpredictable(i < a_keys.len(), a, b);
    for (&key, &value) in rest_keys.iter().zip(rest_values) {
        (keys[len], values[len]) = (key, value);
        len += 1;
    }
    len
}
