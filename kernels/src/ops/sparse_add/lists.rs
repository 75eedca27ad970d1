//! What a merge reads, and where it writes.

use std::mem::MaybeUninit;

/// A merge may overwrite this many places past those that its entries could need.
pub(super) const SLACK: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct List<'a, K, T> {
    pub(super) keys: &'a [K],
    pub(super) values: &'a [T],
}

pub(super) struct Room<'a, K, T> {
    pub(super) keys: &'a mut [MaybeUninit<K>],
    pub(super) values: &'a mut [MaybeUninit<T>],
}

/// Two lists, each made of runs whose keys rise and stay below `K::LIMIT`.
#[derive(Clone, Copy)]
pub(super) struct Merge<'a, K, T> {
    pub(super) a: List<'a, K, T>,
    pub(super) b: List<'a, K, T>,
}
