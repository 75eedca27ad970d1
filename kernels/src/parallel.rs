//! Splitting work over rayon's threads.

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How many parts to cut `work` into, so that each has at least `least` and a thread of its own.
#[inline]
pub(crate) fn part_count(work: usize, least: usize) -> usize {
    if work < 2 * least { 1 } else { (work / least).min(rayon::current_num_threads()) }
}

/// As [`part_count`], with several parts for each thread. One that starts late or runs slowly then takes fewer.
#[inline]
pub(crate) fn fine_part_count(work: usize, least: usize) -> usize {
    const PARTS_PER_THREAD: usize = 8;
    match part_count(work, least) {
        1 => 1,
        threads => (2 * work / least).min(threads * PARTS_PER_THREAD),
    }
}

/// Runs `work` on every part. The calling thread takes them from the front, and helpers from the back.
pub(crate) fn for_each<P: Send>(parts: impl IntoIterator<Item = P>, work: impl Fn(P) + Sync) {
    /// About as long as it takes to wake a thread that has gone to sleep.
    const PATIENCE: Duration = Duration::from_micros(100);
    let mut parts = parts.into_iter().peekable();
    let Some(first) = parts.next() else { return };
    if parts.peek().is_none() {
        return work(first);
    }
    let rest = VecDeque::from_iter(parts);
    let helpers = rest.len().min(rayon::current_num_threads() - 1);
    let (rest, busy) = (Mutex::new(rest), AtomicUsize::new(helpers));
    let drain = |next: fn(&mut VecDeque<P>) -> Option<P>| {
        iter::from_fn(|| next(&mut *rest.lock().ok()?)).for_each(&work);
    };
    rayon::in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                drain(VecDeque::pop_back);
                busy.fetch_sub(1, Relaxed);
            });
        }
        work(first);
        drain(VecDeque::pop_front);
        // At the scope's end, a thread outside the pool would sleep at once.
        if rayon::current_thread_index().is_none() {
            let start = Instant::now();
            while busy.load(Relaxed) > 0 && start.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        }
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

#[cfg(test)]
#[test]
fn each_part_is_run_once_with_any_number_of_threads() {
    for (threads, count) in [(1, 5), (2, 0), (2, 1), (2, 40), (4, 3)] {
        let mut runs = vec![0; count];
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| for_each(&mut runs, |runs| *runs += 1));
        for_each(&mut runs, |runs| *runs += 1);
        assert_eq!(runs, vec![2; count]);
    }
}
