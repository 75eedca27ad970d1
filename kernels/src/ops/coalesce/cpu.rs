use std::borrow::Cow;
use std::cmp::Ordering::{Equal, Less};

use smallvec::SmallVec;

use crate::allocation::announce_bytes;
use crate::arithmetic::add_to;
use crate::parallel::take;
use crate::simd::{Simd, prefetch_run};
use crate::sparse::sort::{Bucket, Duplicates, Sorted, low_bits, sort, total_len};
use crate::sparse::{Coo, Csr, Index};
use crate::{Buffer, Element, parallel};

const VALUES_PER_THREAD: usize = 1 << 15;
/// How many entries ahead a block is prefetched.
const AHEAD: usize = 8;

pub(crate) fn coalesce<T: Element, I: Index>(simd: Simd, x: &Coo<T, I>) -> Cow<'_, Coo<T, I>> {
    if x.coalesced {
        return Cow::Borrowed(x);
    }
    if let Some(Ok(coo)) = by_rows_alone(x).as_ref().map(Csr::to_coo) {
        return Cow::Owned(coo);
    }
    let block = x.block();
    Cow::Owned(if block != 1 || x.key_bits() > 64 {
        sum_blocks(simd, x, |entry| &x.values[entry * block..][..block])
    } else if has_short_keys(simd, x) {
        from_sorted(simd, x, sort_entries::<u32, _, _, _>(simd, x, &x.values, Duplicates::Sum))
    } else {
        from_sorted(simd, x, sort_entries::<u64, _, _, _>(simd, x, &x.values, Duplicates::Sum))
    })
}

/// Whether the sort can store the keys of `x` in 32 bits.
pub(crate) fn has_short_keys<T: Element, I: Index>(simd: Simd, x: &Coo<T, I>) -> bool {
    low_bits(simd.caches, x.nnz, x.key_bits()) <= u32::BITS
}

/// The coalesced matrix, if grouping by row is all that it takes.
///
/// That is so for most matrices from files, which run down the columns. It is only tried if a
/// sample of entries mostly step along a column or a row. In a symmetric matrix each entry is
/// followed by its mirror image, so the step may lead to the next entry but one.
pub(crate) fn by_rows_alone<T: Element, I: Index>(x: &Coo<T, I>) -> Option<Csr<T, I>> {
    if (x.shape.len(), x.sparse_dim) != (2, 2) || x.nnz < x.shape[0].max(3) {
        return None;
    }
    let (rows, cols) = (x.indices_of(0), x.indices_of(1));
    let is_step = |sample: &usize| {
        // Even spacing could land on the end of a column every time.
        let fraction = (*sample as u32).wrapping_mul(2_654_435_761);
        let at = ((u128::from(fraction) * (x.nnz - 2) as u128) >> 32) as usize;
        [at + 1, at + 2].into_iter().any(|next| {
            let steps = [rows, cols].map(|indices| indices[at].cmp(&indices[next]));
            matches!(steps, [Less, Equal] | [Equal, Less])
        })
    };
    // Gives up unless half of the samples are steps.
    let samples = (x.nnz / 32).clamp(4, 32);
    (0..samples).filter(is_step).nth(samples / 2 - 1)?;
    announce_bytes(x.nnz * size_of::<([I; 2], T)>());
    x.to_csr().ok().filter(Csr::is_coalesced)
}

/// Sorts one value for each entry of `x` by the first 64 bits of the entry's key.
pub(crate) fn sort_entries<K: Index, V: Element, T: Element, I: Index>(
    simd: Simd,
    x: &Coo<T, I>,
    values: &[V],
    duplicates: Duplicates,
) -> Sorted<K, V::Accumulator> {
    announce_bytes(x.nnz * size_of::<(K, V, V::Accumulator)>() + size_of_val(x.indices()));
    sort(simd, x, values, duplicates)
}

/// A tensor shaped like `like` from distinct, whole keys.
fn from_sorted<K: Index, T: Element, I: Index>(
    simd: Simd,
    like: &Coo<T, I>,
    sorted: Sorted<K, T::Accumulator>,
) -> Coo<T, I> {
    let nnz = total_len(&sorted.buckets);
    let sparse_dim = like.sparse_dim;
    let mut indices = Buffer::unwritten(sparse_dim * nnz);
    let mut values = Buffer::unwritten(nnz);
    let mut other_dims = SmallVec::<[_; 4]>::from_iter(indices.chunks_mut(nnz.max(1)));
    let mut other_values = &mut values[..];
    let parts = sorted.shares().map(move |buckets| {
        let len = total_len(buckets);
        let dims = SmallVec::<[_; 4]>::from_iter(other_dims.iter_mut().map(|dim| take(dim, len)));
        (buckets, dims, take(&mut other_values, len))
    });
    parallel::for_each(parts, |(buckets, mut dims, mut values)| {
        simd.run(
            #[inline(always)]
            || {
                for Bucket { high, entries } in buckets {
                    let entries = &sorted.entries[entries.clone()];
                    for (dim, indices) in dims.iter_mut().enumerate() {
                        let keys = entries.iter().map(|entry| entry.key);
                        like.field(dim).unpack(*high, keys, take(indices, entries.len()));
                    }
                    for (value, entry) in take(&mut values, entries.len()).iter_mut().zip(entries) {
                        value.write(entry.value.cast());
                    }
                }
            },
        );
    });
    // SAFETY: the parts cover both buffers, and each has been filled.
    let (indices, values) =
        unsafe { (indices.into_written(sparse_dim * nnz), values.into_written(nnz)) };
    Coo { shape: like.shape.clone(), sparse_dim, nnz, indices, values, coalesced: true }
}

/// Coalesces the indices of `x` with the values `block_of(entry)`, for any block and any length of key.
///
/// It sorts the entries' positions, so that each block moves only once.
pub(crate) fn sum_blocks<'a, T: Element, I: Index>(
    simd: Simd,
    x: &Coo<T, I>,
    block_of: impl Fn(usize) -> &'a [T] + Sync,
) -> Coo<T, I> {
    let (order, starts) = group_duplicates(simd, x);
    let (nnz, sparse_dim, block) = (starts.len() - 1, x.sparse_dim, x.block());
    let mut indices = Buffer::zeros(sparse_dim * nnz);
    for (dim, indices) in indices.chunks_mut(nnz.max(1)).enumerate() {
        let source = x.indices_of(dim);
        indices.iter_mut().zip(&starts).for_each(|(index, &at)| *index = source[order[at].index()]);
    }

    let mut values = Buffer::<T>::zeros(nnz * block);
    let mut rest = &mut values[..];
    let parts = parallel::ranges(nnz, parallel::part_count(x.nnz * block, VALUES_PER_THREAD))
        .map(|groups| (&starts[groups.start..=groups.end], take(&mut rest, groups.len() * block)));
    parallel::for_each(parts, |(starts, values)| {
        simd.run(
            #[inline(always)]
            || {
                let mut sums = Vec::<T::Accumulator>::new();
                let next_block = |at: usize| {
                    if let Some(ahead) = order.get(at + AHEAD) {
                        prefetch_run(block_of(ahead.index()), 0, block.min(64));
                    }
                    block_of(order[at].index())
                };
                for (ends, out) in starts.windows(2).zip(values.chunks_mut(block.max(1))) {
                    let first = next_block(ends[0]);
                    if ends[1] - ends[0] == 1 {
                        out.copy_from_slice(first);
                        continue;
                    }
                    sums.clear();
                    sums.extend(first.iter().map(|value| value.cast::<T::Accumulator>()));
                    for at in ends[0] + 1..ends[1] {
                        add_to(&mut sums, next_block(at));
                    }
                    out.iter_mut().zip(&sums).for_each(|(out, sum)| *out = sum.cast());
                }
            },
        );
    });
    Coo { shape: x.shape.clone(), sparse_dim, nnz, indices, values, coalesced: true }
}

/// The entries in stable sorted order, and the bounds of the runs with equal coordinates.
fn group_duplicates<T: Element, I: Index>(simd: Simd, x: &Coo<T, I>) -> (Vec<u64>, Vec<usize>) {
    /// Comparing this many entries takes less time than setting up the sort.
    const FEW: usize = 16;
    let mut positions = Vec::from_iter(0..x.nnz as u64);
    let compare = |a: &u64, b: &u64| x.coordinates(a.index()).cmp(x.coordinates(b.index()));
    let mut starts = Vec::with_capacity(x.nnz + 1);
    starts.push(0);
    let mut add_group = |len: usize| starts.push(starts[starts.len() - 1] + len);
    if x.nnz <= FEW {
        positions.sort_by(compare);
        positions.chunk_by(|a, b| compare(a, b).is_eq()).for_each(|group| add_group(group.len()));
        return (positions, starts);
    }
    let Sorted::<u64, u64> { mut entries, buckets } =
        sort_entries(simd, x, &positions, Duplicates::Keep);
    let keys_are_cut = x.key_bits() > 64;
    for bucket in buckets {
        for run in entries[bucket.entries].chunk_by_mut(|a, b| a.key == b.key) {
            if keys_are_cut {
                run.sort_by(|a, b| compare(&a.value, &b.value));
                let groups = run.chunk_by(|a, b| compare(&a.value, &b.value).is_eq());
                groups.for_each(|group| add_group(group.len()));
            } else {
                add_group(run.len());
            }
        }
    }
    positions.iter_mut().zip(&*entries).for_each(|(position, entry)| *position = entry.value);
    (positions, starts)
}
