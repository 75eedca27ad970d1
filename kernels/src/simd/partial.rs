//! Vectors at the end of a list, which is too short to fill them.

use crate::Element;

/// Loads the `N` elements from `start` on. Past the list's end come zeros.
#[inline(always)]
pub(crate) fn load_padded<const N: usize, T: Element, V>(
    list: &[T],
    start: usize,
    load: impl Fn(&[T; N]) -> V,
) -> V {
    #[cold]
    fn padded<const N: usize, T: Element>(end: &[T]) -> [T; N] {
        std::array::from_fn(|lane| end.get(lane).copied().unwrap_or(T::ZERO))
    }
    // This takes one comparison, where a slice would take two.
    if start < list.len().saturating_sub(N - 1) {
        // SAFETY: the last of the elements is in the list.
        load(unsafe { &*list.as_ptr().add(start).cast() })
    } else {
        load(&padded(&list[start..]))
    }
}

/// Stores as many of the lanes as `out` has room for.
#[inline(always)]
pub(crate) fn store_cut<const N: usize, T: Copy>(lanes: [T; N], out: &mut [T]) {
    match out.first_chunk_mut() {
        Some(out) => *out = lanes,
        // Copying a slice would be a call.
        None => (0..N).take(out.len()).for_each(|at| out[at] = lanes[at]),
    }
}
