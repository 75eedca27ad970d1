//! Splitting work over rayon's threads.

use std::ops::Range;

/// How many parts to cut `work` into, so that each has at least `least` and a thread of its own.
#[inline]
pub(crate) fn part_count(work: usize, least: usize) -> usize {
    if work < 2 * least { 1 } else { (work / least).min(rayon::current_num_threads()) }
}

/// Runs `work` on every part, the first on the calling thread.
pub(crate) fn for_each<P: Send>(parts: impl IntoIterator<Item = P>, work: impl Fn(P) + Sync) {
    let mut parts = parts.into_iter().peekable();
    let Some(first) = parts.next() else { return };
    if parts.peek().is_none() {
        return work(first);
    }
    let work = &work;
    rayon::in_place_scope(|scope| {
        for part in parts {
            scope.spawn(move |_| work(part));
        }
        work(first);
    });
}

/// Cuts `0..len` into at most `parts` ranges of nearly equal length, none of them empty.
pub(crate) fn ranges(len: usize, parts: usize) -> impl Iterator<Item = Range<usize>> {
    let share = len.div_ceil(parts).max(1);
    (0..len).step_by(share).map(move |start| start..len.min(start + share))
}

/// Cuts `0..len` into `count` ranges of about equal work, given the work before each position.
pub(crate) fn balanced_ranges(
    len: usize,
    count: usize,
    work_before: impl Fn(usize) -> usize,
) -> impl Iterator<Item = Range<usize>> {
    let share = work_before(len) / count;
    let mut end = 0;
    (1..=count).map(move |part| {
        let (start, mut high) = (end, len);
        while part < count && end < high {
            let middle = end.midpoint(high);
            if work_before(middle) < share * part { end = middle + 1 } else { high = middle }
        }
        end = high;
        start..end
    })
}

/// Takes the first `len` elements off a slice.
#[inline]
pub(crate) fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    rest.split_off_mut(..len).expect("the parts fit in the slice")
}

/// Moves the ascending ranges that threads have filled together at the start.
pub(crate) fn close_gaps<T: Copy>(elements: &mut [T], filled: &[Range<usize>]) {
    let mut len = 0;
    for range in filled {
        if range.start != len {
            elements.copy_within(range.clone(), len);
        }
        len += range.len();
    }
}
