//! Stable sorting that is compiled once. The standard library's is compiled again for each comparison,
//! and that took a tenth of this crate's build time. Hot loops over numbers still use it.

use std::cmp::Ordering;

pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = sorting_swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (at, other) in swaps.into_iter().enumerate() {
        items.swap(at, other);
    }
}

pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

/// For each position in turn, the position to swap it with.
#[inline(never)]
fn sorting_swaps(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources = Vec::from_iter(0..len);
    sources.sort_by(|&a, &b| compare(a, b));
    for at in 0..len {
        // An earlier swap may have moved the item that belongs here.
        while sources[at] < at {
            sources[at] = sources[sources[at]];
        }
    }
    sources
}

#[cfg(test)]
#[test]
fn it_agrees_with_the_standard_stable_sort() {
    for len in 0..100 {
        let mut ours = Vec::from_iter((0..len).map(|at| ((at * at + len) % 13, at)));
        let mut standard = ours.clone();
        sort_by_key(&mut ours, |(key, _)| *key);
        standard.sort_by_key(|(key, _)| *key);
        assert_eq!(ours, standard);
    }
}
