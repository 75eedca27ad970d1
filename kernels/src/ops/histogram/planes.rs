//! Counting a few bins in vectors, at a speed that does not depend on the values.
//!
//! Values are narrowed to bytes. A *plane* is 8 bins: in it, a value becomes a byte with its bin's bit
//! set, or with none. These bytes are summed bit by bit with carry-save adders, so a vector at *level* k
//! holds bit k of a count for each lane and bin. Only at the end are the lanes added up.

use super::Bin;
use super::lanes::{self, Lanes};
use crate::Scalar;
use crate::simd::{LINE, Simd, SimdLevel, prefetch};

/// Vectors are summed in groups of `1 << GROUP_LEVELS`.
const GROUP_LEVELS: usize = 4;
const GROUP: usize = 1 << GROUP_LEVELS;
/// What a value outside `0..=255` is narrowed to. It lies past every bin that is counted here.
const STRAY: usize = 255;
/// With fewer values, adding up the lanes costs more than the vectors save.
const LEAST_VALUES_PER_BIN: usize = 48;
const LEAST_VALUES: usize = 1024;

/// For each pair of planes, a table with one byte set, at the pair's index.
const PAIR_SELECTORS: [u128; 8] = {
    let mut tables = [0xff; 8];
    let mut pair = 0;
    while pair < tables.len() {
        tables[pair] <<= 8 * pair;
        pair += 1;
    }
    tables
};

/// Adds the histogram of `x` to `counts` and returns true, unless a table would be faster.
pub(super) fn accumulate_if_faster<T: Bin>(simd: Simd, x: &[T], counts: &mut [u32]) -> bool {
    if x.len() < LEAST_VALUES.max(LEAST_VALUES_PER_BIN.saturating_mul(counts.len())) {
        return false;
    }
    // Each plane costs the same, so past some number of them a table wins.
    match (simd.level(), counts.len()) {
        #[cfg(target_arch = "x86_64")]
        (SimdLevel::Avx512, 1..=128) => simd.run(
            // SAFETY: `simd` proves that the CPU has AVX-512.
            #[inline(always)]
            || accumulate(unsafe { lanes::avx512::Avx512::zero() }, x, counts),
        ),
        #[cfg(target_arch = "x86_64")]
        (SimdLevel::Avx2, 1..=64) => simd.at_most_avx2().run(
            // SAFETY: `simd` proves that the CPU has AVX2.
            #[inline(always)]
            || accumulate(unsafe { lanes::avx2::Avx2::zero() }, x, counts),
        ),
        // SAFETY: `simd` proves that the CPU has NEON.
        #[cfg(target_arch = "aarch64")]
        (SimdLevel::Neon, 1..=32) => accumulate(unsafe { lanes::neon::Neon::zero() }, x, counts),
        _ => return false,
    }
    true
}

#[inline(always)]
fn accumulate<V: Lanes, T: Bin>(zero: V, x: &[T], counts: &mut [u32]) {
    let group_len = GROUP * size_of::<V>();
    let mut sums = Sums::new(zero, counts.len().div_ceil(8), x.len().div_ceil(group_len));
    let mut padded;
    for mut group in x.chunks(group_len) {
        if group.len() < group_len {
            padded = vec![T::from_scalar(Scalar::Int(STRAY as i128)); group_len];
            padded[..group.len()].copy_from_slice(group);
            group = &padded;
        }
        sums.add_group(group);
    }
    for (plane, counts) in counts.chunks_mut(8).enumerate() {
        sums.finish(plane, counts);
    }
}

/// The running sums of every plane.
struct Sums<V> {
    zero: V,
    planes: usize,
    levels: usize,
    groups: usize,
    /// For each plane, a sum for each level, then a carry for each level from `GROUP_LEVELS` on. That
    /// carry waits for a second one, and counts only if the level's bit of `groups` is set.
    vectors: Vec<V>,
    /// The present group: its bytes in the even and the odd plane of a pair, and each value's pair.
    bits: [[V; GROUP]; 2],
    pairs: [V; GROUP],
}

impl<V: Lanes> Sums<V> {
    #[inline(always)]
    fn new(zero: V, planes: usize, all_groups: usize) -> Self {
        let levels = GROUP_LEVELS + all_groups.ilog2() as usize + 1;
        let vectors = vec![zero; planes * (2 * levels - GROUP_LEVELS)];
        Self {
            zero,
            planes,
            levels,
            groups: 0,
            vectors,
            bits: [[zero; GROUP]; 2],
            pairs: [zero; GROUP],
        }
    }

    #[inline(always)]
    fn add_group<T: Bin>(&mut self, values: &[T]) {
        // A value's low nibble picks one of two planes and the bit; its high nibble picks the pair.
        const BITS: u128 = 0x8040_2010_0804_0201;
        let (even_bits, odd_bits) = (self.zero.table(&BITS), self.zero.table(&(BITS << 64)));
        let values = &values[..GROUP * size_of::<V>()];
        for (i, values) in values.chunks_exact(size_of::<V>()).enumerate() {
            let (low, high) = narrow(self.zero, values).nibbles();
            (self.bits[0][i], self.bits[1][i]) = (even_bits.look_up(low), odd_bits.look_up(low));
            self.pairs[i] = high;
        }

        let ripples = self.groups.trailing_ones() as usize;
        let plane_len = 2 * self.levels - GROUP_LEVELS;
        let mut vectors = &mut self.vectors[..];
        for (pair, selector) in PAIR_SELECTORS[..self.planes.div_ceil(2)].iter().enumerate() {
            let selector = self.zero.table(selector);
            let mut masks = self.pairs;
            for mask in &mut masks {
                *mask = selector.look_up(*mask);
            }
            for bits in self.bits.iter().take(self.planes - 2 * pair) {
                let plane;
                (plane, vectors) = vectors.split_at_mut(plane_len);
                let (sums, waiting) = plane.split_at_mut(self.levels);
                let (low, high) = sums.split_first_chunk_mut().expect("there are enough levels");
                let mut carry = add_masked(low, bits, &masks);
                for level in 0..ripples {
                    carry = high[level].add(waiting[level], carry);
                }
                waiting[ripples] = carry;
            }
        }
        self.groups += 1;
    }

    /// Adds a plane's sums to the counts of its bins.
    #[inline(always)]
    fn finish(&mut self, plane: usize, counts: &mut [u32]) {
        let plane_len = 2 * self.levels - GROUP_LEVELS;
        let (sums, waiting) = self.vectors[plane * plane_len..].split_at_mut(self.levels);
        let mut carry = self.zero;
        for (level, sum) in sums[GROUP_LEVELS..].iter_mut().enumerate() {
            carry = sum
                .add(if self.groups >> level & 1 == 1 { waiting[level] } else { self.zero }, carry);
        }
        for (bit, count) in counts.iter_mut().enumerate() {
            let mut total = 0_u32;
            for sum in sums.iter().rev() {
                total = 2 * total + sum.count_bit(bit);
            }
            *count += total;
        }
    }
}

/// Adds each `bits[i] & masks[i]` to the levels, and returns the carry out of the highest.
#[inline(always)]
fn add_masked<V: Lanes>(
    levels: &mut [V; GROUP_LEVELS],
    bits: &[V; GROUP],
    masks: &[V; GROUP],
) -> V {
    let [mut ones, mut twos, mut fours, mut eights] = *levels;
    let mut carries = [ones; GROUP / 2];
    for (i, carry) in carries.iter_mut().enumerate() {
        let middle = ones.xor_and(bits[2 * i], masks[2 * i]);
        let last = middle.xor_and(bits[2 * i + 1], masks[2 * i + 1]);
        (*carry, ones) = (ones.falls(middle, last), last);
    }
    let [a, b, c, d, e, f, g, h] = carries;
    let [a, b, c, d] = [twos.add(a, b), twos.add(c, d), twos.add(e, f), twos.add(g, h)];
    let carry = eights.add(fours.add(a, b), fours.add(c, d));
    *levels = [ones, twos, fours, eights];
    carry
}

/// One vector of bytes from the start of `values`, in some order, with `STRAY` for what does not fit.
#[inline(always)]
fn narrow<V: Lanes, T: Bin>(proof: V, values: &[T]) -> V {
    const PREFETCH_BYTES: usize = 4096;
    let start = values[..size_of::<V>()].as_ptr().cast::<u8>();
    let mut parts = [proof; 8];
    for (i, part) in parts[..size_of::<T>()].iter_mut().enumerate() {
        let offset = i * size_of::<V>();
        if offset.is_multiple_of(LINE) {
            prefetch(start.wrapping_add(offset + PREFETCH_BYTES));
        }
        // SAFETY: `proof` vouches for the CPU, and as many values as lanes fill `size_of::<T>()` vectors.
        *part = unsafe { V::load(start.add(offset)) };
    }
    let [a, b, c, d, e, f, g, h] = parts;
    // Packing the halves of an `i64` gives an `i32` that is equal if small, and else out of range too.
    match size_of::<T>() {
        1 => a,
        2 => a.pack_to_bytes(b),
        4 => a.pack_to_words(b).pack_to_bytes(c.pack_to_words(d)),
        _ => {
            let first = a.pack_to_words(b).pack_to_words(c.pack_to_words(d));
            first.pack_to_bytes(e.pack_to_words(f).pack_to_words(g.pack_to_words(h)))
        }
    }
}
